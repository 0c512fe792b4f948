import type { Api } from '../../../cluster/api.ts';
import { requireCrd } from '../../../cluster/crds.ts';
import { type RestoreOptions, restore } from '../../restore/restore.ts';
import type { Restored } from '../../restore/result.ts';
import type { UndoPlan } from './plan.ts';
import { restoreStoredVersions, rollBack } from './roll-back.ts';
import { type ReturnedValues, returnValues } from './values.ts';

export interface Undone {
  restored?: Restored;
  values?: ReturnedValues;
}

/** Carries out a plan. Each step goes by what the cluster then has, so a new plan can take over from a killed run. */
export async function undo(api: Api, plan: UndoPlan, options: RestoreOptions): Promise<Undone> {
  const { snapshot, copy, saved, live, update, rollback } = plan;
  const { dryRun, progress } = options;
  const undone: Undone = {};
  // A dry run leaves the schema as it is, so the API server cannot be asked about what depends on it.
  if (dryRun && rollback) return undone;
  if (live && rollback) await rollBack(api, live, rollback, progress);
  if (update?.trimmed.length && !dryRun) await restoreStoredVersions(api, snapshot.crd, update.trimmed);
  if (plan.restore) [undone.restored] = await restore(api, [copy], options);
  if (update && !dryRun) {
    const now = await requireCrd(api, snapshot.crd);
    undone.values = await returnValues({ api, copy, saved, requested: update.requested, live: now }, progress);
  }
  return undone;
}
