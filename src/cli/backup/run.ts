import { connect } from '../../client/api.ts';
import { expandCrdPatterns, listCrdNames } from '../../cluster/crd-names.ts';
import { type BackupRun, backUp, backUpEach } from '../../recovery/backup.ts';
import { dependentsSentences, sumDependents } from '../../recovery/dependents.ts';
import { EXIT } from '../../util/exit.ts';
import { boundHeap } from '../../util/heap.ts';
import type { ClusterFlags } from '../shared/flags.ts';
import { finish, type Line, noteLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { type SavedJson, savedJson, savedLines } from './output.ts';

interface BackupResult {
  crds: SavedJson[];
  failures: { crd: string; cause: string }[];
}

export async function runBackup(names: string[], flags: ClusterFlags & { to: string; all?: boolean }): Promise<void> {
  if (flags.all && names.length > 0) throw new Error('name CRDs or pass --all, not both');
  if (!flags.all && names.length === 0) throw new Error('name the CRDs to save, or pass --all');
  boundHeap();
  const api = connect(flags);
  const { saved, failures } = await withProgress(async (progress): Promise<BackupRun> => {
    if (flags.all) return backUpEach(api, await listCrdNames(api), flags.to, progress);
    return { saved: await backUp(api, await expandCrdPatterns(api, names), flags.to, progress), failures: [] };
  });
  const lines: Line[] = [
    ...saved.flatMap((one) => savedLines({ ...one, dependents: undefined })),
    ...noteLines(dependentsSentences(sumDependents(saved.map(({ dependents }) => dependents)))),
    ...failures.map(({ crd, cause }): Line => ({ text: `${crd}: not saved: ${cause}`, tone: 'bad' })),
  ];
  const data: BackupResult = { crds: saved.map(savedJson), failures };
  finish(flags, {
    kind: 'BackupResult',
    data,
    lines: lines.length > 0 ? lines : ['The cluster has no CRDs.'],
    exitCode: failures.length > 0 ? EXIT.error : EXIT.ok,
  });
}
