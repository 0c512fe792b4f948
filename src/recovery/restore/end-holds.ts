/** Once a hold ends, the garbage collector takes every dependent that still names a dead owner. So it ends last. */
import type { Api } from '../../client/api.ts';
import { lacksPermission } from '../../cluster/failures.ts';
import type { Owned, OwnedObjects } from '../../cluster/owned.ts';
import { command } from '../../kube/command.ts';
import { kindsText, leadsTo, mayHideDependents, tallyDependents, unlistedSentences } from '../dependents.ts';
import { keepsDependents } from '../holds/format.ts';
import { listHolds, releaseHolds } from '../holds/holds.ts';
import { withoutOwners } from '../links.ts';
import { THE_CRD } from '../result.ts';
import { installNamespace } from '../snapshots/find.ts';
import { finderFor } from './owners.ts';
import { linksOf } from './relink.ts';
import type { RestoreTask } from './task.ts';

/** `owned` is the cluster's dependents from before the restore. */
export async function endHolds(
  api: Api,
  tasks: RestoreTask[],
  owned: OwnedObjects,
  options: { namespace?: string; skipUnlisted?: boolean },
): Promise<void> {
  const namespace = options.namespace ?? (await installNamespace(api));
  const ending: RestoreTask[] = [];
  try {
    const held = (await listHolds(api, namespace)).filter(keepsDependents).map(({ crd }) => crd);
    const done = tasks.filter(({ result }) => result.failures.length === 0 && held.includes(result.crd));
    for (const task of done) if (await isSafeToEnd(task, owned, options)) ending.push(task);
    if (ending.length === 0) return;
    await releaseHolds(
      api,
      namespace,
      ending.map(({ result }) => result.crd),
      'dependents',
    );
    for (const { result } of ending) result.holdEnded = true;
  } catch (error) {
    if (!lacksPermission(error)) throw error;
    const note = `if there is a hold on the dependents, it stays: you may not list or patch ServiceAccounts in ${namespace}`;
    for (const { result } of ending.length > 0 ? ending : tasks.filter((task) => task.result.relinked > 0))
      result.notes.push(note);
  }
}

async function isSafeToEnd(
  task: RestoreTask,
  owned: OwnedObjects,
  { skipUnlisted }: { skipUnlisted?: boolean },
): Promise<boolean> {
  const { api, savedCrd, result } = task;
  const hiding = skipUnlisted ? [] : await mayHideDependents(api, owned.unlisted, [savedCrd]);
  if (hiding.length > 0) {
    const cause = `its hold stays: ${unlistedSentences(hiding).join('; ')} (--skip-unlisted ends it, and gives up any there)`;
    result.failures.push({ object: THE_CRD, cause });
    return false;
  }
  const orphans = await orphansOf(task, owned.objects);
  if (orphans.length === 0) return true;
  const release = command('crd-keeper', 'release', result.crd);
  const kinds = kindsText(tallyDependents(orphans));
  result.notes.push(`the hold stays for ${kinds} whose owners this run did not bring back; "${release}" lets them go`);
  return false;
}

/** The dependents of the CRD's other objects that are gone. */
async function orphansOf(task: RestoreTask, dependents: Owned[]): Promise<Owned[]> {
  const find = finderFor(task.api, [task]);
  const orphans: Owned[] = [];
  for (const dependent of dependents) {
    const references = dependent.ownerReferences.filter((reference) => leadsTo(task.savedCrd, reference, dependent));
    for (const reference of withoutOwners(references, linksOf(task, dependent))) {
      const owner = await find(reference, dependent.namespace);
      if (typeof owner === 'string' || owner.uid !== reference.uid) orphans.push(dependent);
    }
  }
  return [...new Set(orphans)];
}
