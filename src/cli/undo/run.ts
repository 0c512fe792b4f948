import { type Api, connect } from '../../client/api.ts';
import { command } from '../../kube/text.ts';
import { completeOnes, findSnapshots, incompleteNote, type SnapshotFlags } from '../../recovery/snapshots/find.ts';
import { listSnapshots, type StoredSnapshot } from '../../recovery/snapshots/list.ts';
import { choosePlan, firstHoldingMore } from '../../recovery/undo/choose.ts';
import { undo } from '../../recovery/undo/undo.ts';
import { EXIT } from '../../util/exit.ts';
import { restoreExitCode } from '../restore/output.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { boundHeap } from '../shared/heap.ts';
import { dryRunLines, finish, noteLines, writeLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { snapshotJson } from '../snapshots/run.ts';
import { planJson, planLines, undoneLines } from './output.ts';

const KIND = 'UndoResult';

type UndoFlags = WriteFlags & SnapshotFlags & { overwrite?: boolean; createNamespace?: boolean };

export async function runUndo(crd: string, flags: UndoFlags): Promise<void> {
  const { overwrite = false, dryRun = false, createNamespace: createNamespaces } = flags;
  boundHeap();
  const api = connect(flags);
  const found = await findSnapshots(api, crd, flags);
  const plan = await withProgress((progress) => choosePlan(api, completeOnes(found, crd), { overwrite, progress }));
  const passedOver = found.snapshots.slice(0, plan && found.snapshots.indexOf(plan.snapshot));
  const notes = passedOver.filter(({ contents }) => !contents).map(incompleteNote);
  if (!plan) {
    const which = flags.snapshot ? 'the snapshot holds nothing' : 'no snapshot holds anything';
    const lines = [`${crd}: nothing to undo: ${which} that is now missing`, ...noteLines(notes)];
    return finish(flags, { kind: KIND, data: { dryRun, crd, notes }, lines, exitCode: EXIT.ok });
  }

  writeLines(flags.output === 'json' ? process.stderr : process.stdout, [...planLines(plan), ...noteLines(notes)]);
  await confirm(flags, api, overwrite ? ['Objects that exist with other content will be overwritten.'] : []);
  const undone = await withProgress((progress) => undo(api, plan, { overwrite, dryRun, createNamespaces, progress }));
  const exitCode = undone.values?.failures.length
    ? EXIT.error
    : restoreExitCode(undone.restored ? [undone.restored] : []);
  const next = dryRun || exitCode !== EXIT.ok ? undefined : await nextToUndo(api, plan.snapshot);
  const more = next ? [moreNote(next, flags)] : [];
  const about = { dryRun, crd, snapshot: snapshotJson(plan.snapshot), plan: planJson(plan) };
  finish(flags, {
    kind: KIND,
    data: { ...about, ...undone, next: next?.id, notes: [...notes, ...more] },
    lines: [...undoneLines(plan, undone, flags), ...noteLines(more), ...dryRunLines(flags)],
    exitCode,
  });
}

/** Several losses in a row have a snapshot each, and undoing one must not look like the end of it. */
async function nextToUndo(api: Api, used: StoredSnapshot): Promise<StoredSnapshot | undefined> {
  const others = (await listSnapshots(api, used.namespace)).filter(
    ({ id, crd, contents }) => crd === used.crd && id !== used.id && contents,
  );
  return withProgress((progress) => firstHoldingMore(api, others, progress));
}

function moreNote({ id, crd, reason, operation, createdAt }: StoredSnapshot, { namespace }: UndoFlags): string {
  const undoIt = command('crd-keeper', 'undo', crd, '--snapshot', id, ...(namespace ? ['-n', namespace] : []));
  return `the snapshot of the ${reason} ${operation} at ${createdAt} may hold more that is missing: ${undoIt}`;
}
