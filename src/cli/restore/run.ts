import { connect } from '../../client/api.ts';
import { objectName } from '../../kube/crd.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import { surveyCopies } from '../../recovery/copy/find.ts';
import type { Copy } from '../../recovery/copy/open.ts';
import { findTarget, UnfitCrd } from '../../recovery/restore/crd.ts';
import { restore, selectObjects } from '../../recovery/restore/restore.ts';
import { emptyResult, giveUp, type Restored } from '../../recovery/restore/result.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { boundHeap } from '../shared/heap.ts';
import { count, dryRunLines, finish, type Line, noteLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { restoredLines, restoreExitCode } from './output.ts';

interface RestoreFlags extends WriteFlags {
  overwrite?: boolean;
  createNamespace?: boolean;
  namespace?: string[];
  name?: string[];
}

export async function runRestore(folder: string, flags: RestoreFlags): Promise<void> {
  const { overwrite = false, dryRun = false, createNamespace: createNamespaces } = flags;
  const { copies, unusable } = await surveyCopies(folder);
  if (copies.length === 0) throw new Error(unusable[0]?.cause ?? `${folder} holds no backup`);
  boundHeap();
  const counts = await countSelected(copies, flags);
  const api = connect(flags);

  const failed: Restored[] = unusable.map((copy) => giveUp(emptyResult(copy), copy.cause));
  const plan: Line[] = [];
  const fit: Copy[] = [];
  for (const [copy, objects] of counts) {
    const { crd, createdAt } = copy.manifest;
    try {
      const what = `${(await findTarget(api, copy)) ? '' : 'the CRD and '}${count(objects, 'object')}`;
      plan.push(`${crd}: restore ${what}, saved at ${createdAt}`, ...noteLines(copy.notes));
      fit.push(copy);
    } catch (error) {
      if (!(error instanceof UnfitCrd) || counts.size === 1) throw error;
      failed.push(giveUp(emptyResult({ crd, path: copy.path }), error.message));
    }
  }
  for (const { crd, failures } of failed) plan.push({ text: `${crd}: ${failures[0]?.cause}`, tone: 'bad' });
  await confirm(flags, api, [...plan, `Objects that exist will be ${overwrite ? 'overwritten' : 'kept'}.`]);

  const options = {
    overwrite,
    dryRun,
    createNamespaces,
    select: (metadata: ObjectMeta) => isSelected(metadata, flags),
  };
  const crds = [...(await withProgress((progress) => restore(api, fit, { ...options, progress }))), ...failed];
  finish(flags, {
    kind: 'RestoreResult',
    data: { dryRun, crds },
    lines: [...crds.flatMap((result) => restoredLines(result, flags)), ...dryRunLines(flags)],
    exitCode: restoreExitCode(crds),
  });
}

function isSelected(metadata: ObjectMeta, { namespace, name }: RestoreFlags): boolean {
  if (namespace && !(metadata.namespace && namespace.includes(metadata.namespace))) return false;
  return !name || name.some((wanted) => hasName(metadata, wanted));
}

function hasName(metadata: ObjectMeta, name: string): boolean {
  return name === metadata.name || name === objectName(metadata);
}

/** The copies to restore, and how many objects of each. A namespace or a name that selects nothing is an error. */
async function countSelected(copies: Copy[], flags: RestoreFlags): Promise<Map<Copy, number>> {
  if (!flags.namespace && !flags.name) return new Map(copies.map((copy) => [copy, copy.manifest.objects]));
  const namespaces = new Set<string | undefined>(flags.namespace);
  const names = new Set(flags.name);
  const select = (metadata: ObjectMeta): boolean => {
    if (!isSelected(metadata, flags)) return false;
    namespaces.delete(metadata.namespace);
    names.delete(metadata.name);
    names.delete(objectName(metadata));
    return true;
  };
  const counts = new Map<Copy, number>();
  for (const copy of copies) {
    const { size } = await selectObjects(copy, { select });
    if (size > 0) counts.set(copy, size);
  }
  const unmatched = [...[...names].map((name) => `--name ${name}`), ...[...namespaces].map((name) => `-n ${name}`)];
  if (unmatched.length > 0) throw new Error(`no object in the backup matches ${unmatched.join(', ')}`);
  return counts;
}
