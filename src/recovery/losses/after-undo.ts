/** What follows once `undo` has taken a loss back. */
import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { corePath, subPath } from '../../client/paths.ts';
import { patchMetadata } from '../../cluster/objects.ts';
import type { Progress } from '../../util/progress.ts';
import { lacksAnything, planLosses, type RecoveryOptions } from '../plan.ts';
import { UNDONE_ANNOTATION } from '../snapshots/format.ts';
import type { StoredSnapshot } from '../snapshots/list.ts';
import type { ChosenLosses } from './recorded.ts';

/** So that `status` and `audit` stop reporting the loss. Nothing else depends on it, so the right to patch is optional. */
export async function markUndone(api: Api, snapshots: StoredSnapshot[]): Promise<void> {
  const annotations = { [UNDONE_ANNOTATION]: new Date().toISOString() };
  for (const { namespace, secrets } of snapshots.filter(({ undoneAt }) => !undoneAt)) {
    await patchMetadata(api, subPath(corePath(namespace, 'secrets'), ...secrets.slice(-1)), { annotations }).catch(
      (error: unknown) => hasCode(error, 403, 404) || Promise.reject(error),
    );
  }
}

/** The CRD's newest other loss that holds something now missing, or of which that cannot be ruled out. */
export async function nextToUndo(
  api: Api,
  { others }: ChosenLosses,
  crd: string,
  options: RecoveryOptions,
  progress: Progress,
): Promise<StoredSnapshot | undefined> {
  for (const open of others.get(crd) ?? []) {
    const loss = await open();
    if (loss.sources.length === 0) continue;
    if ((await planLosses(api, [loss], options, progress)).some(lacksAnything)) return loss.snapshots[0];
  }
  return undefined;
}
