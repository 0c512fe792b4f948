import { findCopies } from '../../backup/read.ts';
import { findTarget } from '../../backup/restore/crd.ts';
import { restore } from '../../backup/restore/restore.ts';
import { connect } from '../../cluster/api.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { boundHeap } from '../shared/heap.ts';
import { count, dryRunLines, finish, type Line, noteLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { restoredLines, restoreExitCode } from './output.ts';

export async function runRestore(folder: string, flags: WriteFlags & { overwrite?: boolean }): Promise<void> {
  const { overwrite = false, dryRun = false } = flags;
  const copies = await findCopies(folder);
  if (copies.length === 0) throw new Error(`${folder} holds no backup`);
  boundHeap();
  const api = connect(flags);
  const plan: Line[] = [];
  for (const copy of copies) {
    const { crd, objects, createdAt } = copy.manifest;
    const what = `${(await findTarget(api, copy)) ? '' : 'the CRD and '}${count(objects, 'object')}`;
    plan.push(`${crd}: restore ${what}, saved at ${createdAt}`, ...noteLines(copy.notes));
  }
  await confirm(flags, api.server, [...plan, `Objects that exist will be ${overwrite ? 'overwritten' : 'kept'}.`]);

  const crds = await withProgress((progress) => restore(api, copies, { overwrite, dryRun, progress }));
  finish(flags, {
    kind: 'RestoreResult',
    data: { dryRun, crds },
    lines: [...crds.flatMap((result) => restoredLines(result, flags)), ...dryRunLines(flags)],
    exitCode: restoreExitCode(crds),
  });
}
