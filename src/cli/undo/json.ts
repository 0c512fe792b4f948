import type { Failure } from '../../cluster/failures.ts';
import type { Loss } from '../../recovery/loss.ts';
import type { LossPlan } from '../../recovery/plan.ts';
import { countIn } from '../../recovery/restore/plan-objects.ts';
import type { StoredSnapshot } from '../../recovery/snapshots/list.ts';
import { type RestoredJson, restoredJson } from '../restore/output.ts';
import type { PlanAndResult } from '../restore/recovering.ts';
import { snapshotJson } from '../snapshots/run.ts';

/** With one loss, its fields also stand at the top. */
export interface UndoResult extends Partial<UndoneJson> {
  dryRun: boolean;
  crds: UndoneJson[];
  notes: string[];
}

/** One loss. If there was nothing to undo, it has only the first three fields and `next`. */
export interface UndoneJson {
  crd: string;
  failures: Failure[];
  notes: string[];
  /** The one that was named, or the newest of `snapshots`. */
  snapshot?: ReturnType<typeof snapshotJson>;
  snapshots?: ReturnType<typeof snapshotJson>[];
  plan?: PlanJson;
  restored?: RestoredJson;
  values?: { written: number; intact: number; failures: Failure[]; notes: string[] };
  /** The id of a snapshot of another loss, which may hold more that is missing. */
  next?: string;
  /** With --history: it reaches back at least to this time. */
  seenSince?: string;
}

interface PlanJson {
  createCrd: boolean;
  releaseObjects: number;
  restoreObjects: number;
  fillInObjects: number;
  schema?: { widened: boolean; warnings: string[] };
  storedVersions: string[];
  returnValues: { objects: number; paths: string[] };
}

export function undoneJson({ plan, result }: PlanAndResult<Loss>, used: StoredSnapshot[], named?: string): UndoneJson {
  const { crd, paths, failures, values, notes } = result;
  if (paths.length === 0) return { crd, failures, notes: [] };
  const snapshots = used.map(snapshotJson);
  return {
    crd,
    failures,
    notes: [],
    snapshot: snapshots[used.findIndex(({ id }) => id === named)] ?? snapshots[0],
    snapshots,
    plan: planJson(plan),
    restored: plan.harm && !plan.objects ? undefined : restoredJson(result),
    values: values && { ...values, failures, notes },
  };
}

function planJson({ saved, live, stuck, objects, harm, rollback }: LossPlan): PlanJson {
  return {
    createCrd: Boolean(saved && !live),
    releaseObjects: stuck?.objects.length ?? 0,
    restoreObjects: countIn(objects, 'missing'),
    fillInObjects: countIn(objects, 'recreated'),
    schema: rollback && { widened: rollback.widened, warnings: rollback.warnings },
    storedVersions: harm?.trimmed ?? [],
    returnValues: { objects: harm?.objects ?? 0, paths: harm?.paths ?? [] },
  };
}
