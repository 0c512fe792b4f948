import { backUp, type Saved } from '../../backup/backup.ts';
import { connect } from '../../cluster/api.ts';
import { EXIT } from '../shared/exit.ts';
import type { ClusterFlags } from '../shared/flags.ts';
import { boundHeap } from '../shared/heap.ts';
import { count, finish, type Line, noteLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';

export async function runBackup(names: string[], flags: ClusterFlags & { to: string }): Promise<void> {
  boundHeap();
  const api = connect(flags);
  const crds = await withProgress((progress) => backUp(api, names, flags.to, progress));
  finish(flags, { kind: 'BackupResult', data: { crds }, lines: crds.flatMap(savedLines), exitCode: EXIT.ok });
}

export function savedLines({ crd, objects, path, notes }: Saved): Line[] {
  return [`${crd}: saved with ${count(objects, 'object')} in ${path}`, ...noteLines(notes)];
}
