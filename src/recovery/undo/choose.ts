import type { Api } from '../../client/api.ts';
import type { Progress } from '../../util/progress.ts';
import type { StoredSnapshot } from '../snapshots/list.ts';
import { openSnapshot } from '../snapshots/open.ts';
import { hasWork, planUndo, type UndoPlan } from './plan.ts';

/** The plan for the first of `snapshots` that holds something now missing. */
export async function choosePlan(
  api: Api,
  snapshots: StoredSnapshot[],
  { overwrite, progress }: { overwrite: boolean; progress: Progress },
): Promise<UndoPlan | undefined> {
  let first: UndoPlan | undefined;
  for (const snapshot of snapshots) {
    const plan = await planUndo(api, snapshot, await openSnapshot(api, snapshot), progress);
    if (hasWork(plan) || (overwrite && plan.restore)) return plan;
    first ??= plan;
  }
  // Every object of a re-created CRD is there, but a restore also links dependents, and says which objects differ.
  const isRecreated = first?.live?.metadata.uid !== first?.saved.metadata.uid;
  return isRecreated ? first : undefined;
}

/** The first of `snapshots` that holds something now missing, or of which that cannot be ruled out. */
export async function firstHoldingMore(
  api: Api,
  snapshots: StoredSnapshot[],
  progress: Progress,
): Promise<StoredSnapshot | undefined> {
  for (const snapshot of snapshots) {
    const planning = openSnapshot(api, snapshot).then((open) => planUndo(api, snapshot, open, progress));
    if (await planning.then(hasWork, () => true)) return snapshot;
  }
  return undefined;
}
