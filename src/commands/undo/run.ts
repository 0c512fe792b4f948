import { openSnapshot } from '../../backup/snapshots/open.ts';
import { hasWork, planUndo, type UndoPlan } from '../../backup/snapshots/undo/plan.ts';
import { undo } from '../../backup/snapshots/undo/undo.ts';
import { type Api, connect } from '../../cluster/api.ts';
import type { Progress } from '../../util/progress.ts';
import { restoreExitCode } from '../restore/output.ts';
import { confirm } from '../shared/confirm.ts';
import { EXIT } from '../shared/exit.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { boundHeap } from '../shared/heap.ts';
import { dryRunLines, finish, noteLines, writeLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import {
  completeOnes,
  type FoundSnapshots,
  findSnapshots,
  incompleteNote,
  type SnapshotFlags,
} from '../snapshots/find.ts';
import { snapshotJson } from '../snapshots/run.ts';
import { planJson, planLines, undoneLines } from './output.ts';

const KIND = 'UndoResult';

type UndoFlags = WriteFlags & SnapshotFlags & { overwrite?: boolean };

export async function runUndo(crd: string, flags: UndoFlags): Promise<void> {
  const { overwrite = false, dryRun = false } = flags;
  boundHeap();
  const api = connect(flags);
  const found = await findSnapshots(api, crd, flags);
  const plan = await withProgress((progress) => choosePlan(api, crd, found, { overwrite, progress }));
  const passedOver = found.snapshots.slice(0, plan && found.snapshots.indexOf(plan.snapshot));
  const notes = passedOver.filter(({ contents }) => !contents).map(incompleteNote);
  if (!plan) {
    const which = flags.snapshot ? 'the snapshot holds nothing' : 'no snapshot holds anything';
    const lines = [`${crd}: nothing to undo: ${which} that is now missing`, ...noteLines(notes)];
    return finish(flags, { kind: KIND, data: { dryRun, crd, notes }, lines, exitCode: EXIT.ok });
  }

  writeLines(flags.output === 'json' ? process.stderr : process.stdout, [...planLines(plan), ...noteLines(notes)]);
  await confirm(flags, api.server, overwrite ? ['Objects that exist with other content will be overwritten.'] : []);
  const undone = await withProgress((progress) => undo(api, plan, { overwrite, dryRun, progress }));
  finish(flags, {
    kind: KIND,
    data: { dryRun, crd, snapshot: snapshotJson(plan.snapshot), plan: planJson(plan), ...undone, notes },
    lines: [...undoneLines(plan, undone, flags), ...dryRunLines(flags)],
    exitCode: undone.values?.failures.length ? EXIT.error : restoreExitCode(undone.restored ? [undone.restored] : []),
  });
}

/** The plan for the newest snapshot that holds something now missing. */
async function choosePlan(
  api: Api,
  crd: string,
  found: FoundSnapshots,
  { overwrite, progress }: { overwrite: boolean; progress: Progress },
): Promise<UndoPlan | undefined> {
  let newest: UndoPlan | undefined;
  for (const snapshot of completeOnes(found, crd)) {
    const plan = await planUndo(api, snapshot, await openSnapshot(api, snapshot), progress);
    if (hasWork(plan) || (overwrite && plan.restore)) return plan;
    newest ??= plan;
  }
  // Every object of a re-created CRD is there, but a restore also links dependents, and says which objects differ.
  return newest?.live?.metadata.uid === newest?.saved.metadata.uid ? undefined : newest;
}
