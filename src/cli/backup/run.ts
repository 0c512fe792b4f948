import { connect } from '../../client/api.ts';
import { CRDS } from '../../client/paths.ts';
import { listMetadata } from '../../cluster/objects.ts';
import { type BackupRun, backUp, backUpEach, type Saved, type SavedCopy } from '../../recovery/backup.ts';
import { dependentsSentences, unlistedSentences } from '../../recovery/dependents.ts';
import { EXIT } from '../../util/exit.ts';
import type { ClusterFlags } from '../shared/flags.ts';
import { boundHeap } from '../shared/heap.ts';
import { count, finish, type Line, noteLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';

export async function runBackup(names: string[], flags: ClusterFlags & { to: string; all?: boolean }): Promise<void> {
  if (flags.all && names.length > 0) throw new Error('name CRDs or pass --all, not both');
  if (!flags.all && names.length === 0) throw new Error('name the CRDs to save, or pass --all');
  boundHeap();
  const api = connect(flags);
  const { saved, failures } = await withProgress(async (progress): Promise<BackupRun> => {
    if (!flags.all) return { saved: await backUp(api, names, flags.to, progress), failures: [] };
    return backUpEach(api, await listMetadata(api, CRDS, ({ name }) => name), flags.to, progress);
  });
  // What could not be listed is the same for every CRD, so it is said once.
  const lines: Line[] = [
    ...saved.flatMap((one) => savedLines({ ...one, dependents: { ...one.dependents, unlisted: [] } })),
    ...noteLines(unlistedSentences(saved[0]?.dependents.unlisted ?? [])),
    ...failures.map(({ crd, cause }): Line => ({ text: `${crd}: not saved: ${cause}`, tone: 'bad' })),
  ];
  finish(flags, {
    kind: 'BackupResult',
    data: { crds: saved, failures },
    lines: lines.length > 0 ? lines : ['The cluster has no CRDs.'],
    exitCode: failures.length > 0 ? EXIT.error : EXIT.ok,
  });
}

/** A snapshot that is written out has no count of dependents. */
export function savedLines({ dependents, ...saved }: SavedCopy & Partial<Saved>): Line[] {
  return [savedLine(saved), ...noteLines([...saved.notes, ...(dependents ? dependentsSentences(dependents) : [])])];
}

export function savedLine({ crd, objects, path }: Pick<Saved, 'crd' | 'objects' | 'path'>): string {
  return `${crd}: saved with ${count(objects, 'object')} in ${path}`;
}
