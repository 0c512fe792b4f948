import type { Api } from '../../client/api.ts';
import { requireCrd } from '../../cluster/crds.ts';
import { findVersion } from '../../kube/crd.ts';
import { jsonEqual } from '../../kube/json.ts';
import type { Progress } from '../../util/progress.ts';
import { loosenSchema, mayLoosen, tightenSchema } from '../restore/loosen.ts';
import { type RestoreOptions, restore } from '../restore/restore.ts';
import type { Restored } from '../restore/result.ts';
import type { UndoPlan } from './plan.ts';
import { restoreStoredVersions, rollBack } from './roll-back.ts';
import { withoutTransitionRules } from './transition-rules.ts';
import { type LossyUpdate, type ReturnedValues, returnValues, writeVersion } from './values.ts';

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
  if (plan.leftLoosened && !dryRun) await tightenSchema(api, saved);
  if (live && rollback) await rollBack(api, live, rollback);
  if (update?.trimmed.length && !dryRun) await restoreStoredVersions(api, snapshot.crd, update.trimmed);
  if (plan.restore) [undone.restored] = await restore(api, [copy], options);
  if (update && !dryRun) {
    const now = await requireCrd(api, snapshot.crd);
    undone.values = await returnAllValues({ api, copy, saved, requested: update.requested, live: now }, progress);
  }
  return undone;
}

async function returnAllValues(update: LossyUpdate, progress: Progress): Promise<ReturnedValues> {
  const { api, saved, live, copy } = update;
  const first = await returnValues(update, progress);
  const version = findVersion(saved, writeVersion(live, copy));
  if (first.failures.length === 0 || !version || jsonEqual(version, withoutTransitionRules(version))) return first;
  if (!mayLoosen(live, saved, version.name)) return first;
  try {
    await loosenSchema(api, saved, version.name, withoutTransitionRules);
    const { written, failures, notes } = await returnValues(update, progress);
    if (written > 0)
      notes.push('the rules that use oldSelf were lifted for a moment, because they refused some values');
    return { written: first.written + written, intact: first.intact, failures, notes };
  } finally {
    await tightenSchema(api, saved);
  }
}
