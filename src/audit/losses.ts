import { hasCode } from '../client/errors.ts';
import { command } from '../kube/command.ts';
import { timestamp } from '../kube/time.ts';
import type { Change } from '../kube/types.ts';
import { lossesOf, type Traces } from '../recovery/losses/incidents.ts';
import { listSnapshots, type StoredSnapshot } from '../recovery/snapshots/list.ts';
import type { Advice } from '../rules/rule.ts';
import { groupBy } from '../util/group.ts';
import type { Cluster } from './check.ts';
import type { RecordEntry } from './record/format.ts';

export interface RecentLoss {
  crd: string;
  operation: Change['type'];
  user: string;
  createdAt: string;
  /** How many objects its largest snapshot holds. The others may hold more, or the same ones. */
  objects?: number;
  /** Absent if none was saved. */
  snapshot?: string;
  /** Takes it back, if it has a snapshot. */
  command?: string;
  /** The CRD has no later snapshot, so `undo` finds this loss by the CRD's name. */
  latest?: boolean;
  /** From the record of decisions, if that has it. */
  rules?: string[];
  message?: string;
}

/**
 * The losses that have not been taken back, the latest first. Snapshots show most of them. The record adds those that
 * have no whole one, and stands in for them where Secrets may not be listed.
 */
export async function recentLosses(entries: RecordEntry[], cluster: Cluster): Promise<RecentLoss[]> {
  const recorded = entries.filter(({ loss }) => loss);
  const snapshots = await snapshotsIn(cluster);
  const ofCrds = groupBy(snapshots?.filter(({ crd }) => cluster.selects(crd)) ?? [], ({ crd }) => crd);
  const saved = ofCrds.flatMap((own) =>
    lossesOf(own.filter(showsLoss)).map((loss) => ({ ...savedLoss(loss, recorded), latest: loss.includes(own[0]) })),
  );
  const incomplete = (snapshots ?? []).filter(({ contents }) => !contents).map(({ id }) => id);
  const others = recorded
    .filter(({ loss }) => !snapshots || !loss?.snapshot || incomplete.includes(loss.snapshot))
    .map(({ crd, operation, user, lastAt, loss, rules, message }): RecentLoss => {
      return { crd, operation, user, createdAt: timestamp(lastAt), snapshot: loss?.snapshot, rules, message };
    });
  return [...saved, ...others]
    .map((loss) => ({
      ...loss,
      command: loss.snapshot && command('crd-keeper', 'undo', loss.crd, '--snapshot', loss.snapshot),
    }))
    .sort((a, b) => b.createdAt.localeCompare(a.createdAt));
}

/** The next step after an incident. */
export function wayBack(incident: RecentLoss[]): Advice {
  const saved = groupBy(
    incident.filter(({ snapshot }) => snapshot),
    ({ crd }) => crd,
  ).map(([last]) => last);
  if (saved.length === 0) return { text: 'There is no snapshot of it, so only a backup brings it back' };
  const isTogether = saved.length > 1 && saved.every(({ latest }) => latest);
  const isWhole = incident.length === (isTogether ? saved.length : 1);
  return {
    text: isWhole ? 'To take it back' : 'To take back a part of it, after which this shows the rest',
    command: isTogether ? undoLatest(saved.map(({ crd }) => crd)) : saved[0]?.command,
  };
}

export function undoLatest(crds: string[]): string {
  return command('crd-keeper', 'undo', ...crds.toSorted());
}

function showsLoss({ contents, precaution, undoneAt, reason, uid }: StoredSnapshot): boolean {
  // Release 0.2.0, which recorded no uid, also copied the living objects when it denied a delete.
  const isCopyOfLiving = reason === 'denied' && uid === undefined;
  return Boolean(contents?.objects) && !precaution && !undoneAt && !isCopyOfLiving;
}

function savedLoss(snapshots: Traces<StoredSnapshot>, recorded: RecordEntry[]): RecentLoss {
  const [{ id, crd, operation, user, createdAt }] = snapshots;
  const { rules, message } = recorded.find(({ loss }) => snapshots.some((one) => one.id === loss?.snapshot)) ?? {};
  const objects = Math.max(...snapshots.map(({ contents }) => contents?.objects ?? 0));
  return { crd, operation, user, createdAt: timestamp(Date.parse(createdAt)), objects, snapshot: id, rules, message };
}

/** Undefined if they may not be listed. */
function snapshotsIn({ api, guard, note }: Cluster): Promise<StoredSnapshot[] | undefined> {
  return listSnapshots(api, guard.namespace).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    note('snapshots may not be listed, so some losses may be missing, or have been taken back already');
    return undefined;
  });
}
