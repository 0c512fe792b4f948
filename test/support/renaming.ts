import { startConverter } from './converter.ts';
import { object, version, widgets } from './crds.ts';

const TEXT = { type: 'string' };
const V1 = object({ size: { type: 'integer' }, disk: TEXT, timeout: TEXT });
const V2 = object({ replicas: { type: 'integer' }, storageClass: TEXT, timeout: TEXT });

export const renamingVersions = (storage) => [
  version('v1', V1, { storage: storage === 'v1' }),
  version('v2', V2, { storage: storage === 'v2' }),
];

/**
 * A conversion webhook for which v1's `size` and `disk` are v2's `replicas` and `storageClass`. It spells an hour as Go
 * does, and forgets a disk that is named `forgotten` for as long as `forgets` is set.
 */
export async function startRenamer() {
  const renamer = await startConverter((spec, to) => {
    const timeout = spec.timeout?.replace(/^1h$/, '1h0m0s');
    if (to === 'v1') return { size: spec.replicas, disk: spec.storageClass, timeout };
    const isForgotten = renamer.forgets && spec.disk === 'forgotten';
    return { replicas: spec.size, storageClass: isForgotten ? undefined : spec.disk, timeout };
  });
  renamer.forgets = true;
  renamer.crd = (spec = {}) => widgets(renamingVersions('v1'), { conversion: renamer.conversion, ...spec });
  return renamer;
}
