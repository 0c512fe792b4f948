import { waitFor } from '../scripts/control-plane/process.ts';
import { CRDS, collectionPath } from '../src/client/paths.ts';
import { findCrd } from '../src/cluster/crds.ts';
import { retryWhileChecking } from '../src/cluster/failures.ts';
import { DEFAULT_NAMESPACE } from '../src/kube/names.ts';
import { listSnapshots } from '../src/recovery/snapshots/list.ts';
import { byteSize } from '../src/recovery/snapshots/size.ts';
import { install, widgetCrd } from './fixtures.ts';
import { interleave, memoryOf, print, printRatio } from './measure.ts';
import { type Rig, setPolicy, settle } from './rig.ts';
import { download } from './scans.ts';

/** From a delete's being sent until it is admitted with its snapshot. */
export async function snapshotTime(rig: Rig, count: number, rounds: number): Promise<void> {
  const { api } = rig.plane;
  const definition = widgetCrd('guard');
  const { name } = definition.metadata;
  await setPolicy(rig, 'mode: warn\nsnapshots: required');
  const crd = await install(rig.plane, definition, count);
  // A delete of a collection leaves the objects in etcd, so they are back as soon as the CRD is.
  const snapshot = (): Promise<string> =>
    retryWhileChecking(() =>
      api.text({ method: 'DELETE', path: CRDS, query: { fieldSelector: `metadata.name=${name}` } }),
    );
  const before = async (): Promise<void> => {
    if (!(await findCrd(api, name))) await api.text({ method: 'POST', path: CRDS, body: definition });
    const query = { resourceVersion: 0, labelSelector: 'none' };
    await waitFor('the watch cache', () => api.text({ path: collectionPath(crd, 'v1'), query }));
    await settle();
  };
  const samples = await interleave({ snapshot, download: () => download(rig, crd) }, { rounds, before });
  const whole = (await listSnapshots(api, DEFAULT_NAMESPACE)).filter(({ contents }) => contents?.objects === count);
  if (whole.length !== rounds) throw new Error(`${rounds} deletes have ${whole.length} whole snapshots`);
  printRatio(`snapshot of ${count} objects / download`, samples.snapshot, samples.download);
  const size = byteSize(whole[0]?.contents?.bytes ?? 0);
  print('  its size, and the peak memory of the server', `${size}, ${memoryOf(rig.guard, 'VmHWM')} MiB`);
}
