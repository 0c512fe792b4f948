import type { Api } from '../../client/api.ts';
import { ApiError } from '../../client/errors.ts';
import { collectionPath } from '../../client/paths.ts';
import { refusalOf } from '../../cluster/failures.ts';
import { listMetadata } from '../../cluster/objects.ts';
import { listOwned, type Owned } from '../../cluster/owned.ts';
import { ownerFinder } from '../../cluster/owners.ts';
import { waitUntilServed } from '../../cluster/serving.ts';
import { objectName } from '../../kube/crd.ts';
import { parseExact } from '../../kube/documents/exact-json.ts';
import { countOf } from '../../kube/text.ts';
import { messageOf } from '../../util/errors.ts';
import { type Copy, readCrd, readObjects } from '../copy/open.ts';
import { unlistedSentences } from '../dependents.ts';
import { finishCrd, restoreCrd, UnfitCrd } from './crd.ts';
import { isLoosened, LOOSENINGS, loosenSchema, mayLoosen, tightenSchema } from './loosen.ts';
import type { ObjectOutcome } from './object.ts';
import { Passes } from './passes.ts';
import { relinkDependents, relinkOwnObjects, shieldDependents } from './relink.ts';
import { emptyResult, giveUp, type Restored, THE_CRD } from './result.ts';
import type { RestoreOptions, RestoreTask } from './task.ts';

export type { RestoreOptions } from './task.ts';

/** Creates the CRDs and objects of `copies`. Every step goes by what the cluster holds, so it can be run again. */
export async function restore(api: Api, copies: Copy[], options: RestoreOptions): Promise<Restored[]> {
  const all: RestoreTask[] = [];
  for (const copy of copies) {
    const savedCrd = await readCrd(copy, parseExact);
    const result = emptyResult({ crd: copy.manifest.crd, path: copy.path, notes: copy.notes });
    all.push({ ...options, api, copy, savedCrd, crd: savedCrd, wanted: await selectObjects(copy, options), result });
  }
  const owned = await listOwned(api, options.progress);
  const shielded = new Map<RestoreTask, Owned[]>();
  for (const task of all) shielded.set(task, await shieldDependents(task, owned.objects));

  const tasks = await keepThoseThat(all, restoreCrd);
  // A dry run leaves a missing CRD missing, so the API server cannot be asked about its objects.
  const imagined = tasks.filter(({ dryRun, result }) => dryRun && result.crdCreated);
  for (const { result, wanted } of imagined) result.restored = wanted.size;
  const real = tasks.filter((task) => !imagined.includes(task));
  const served = await keepThoseThat(real, ({ result }) =>
    waitUntilServed(api, [result.crd]).catch((error) => Promise.reject(new UnfitCrd(messageOf(error)))),
  );

  const find = ownerFinder(api);
  const passes = new Passes(served, find);
  try {
    await passes.writeAll();
    if (!options.dryRun) await writeRatcheted(served, passes);
    await passes.conclude();
  } finally {
    if (!options.dryRun) for (const task of served) await putSchemaBack(task);
  }
  for (const task of tasks) await finishCrd(task, find);
  for (const task of all) await relinkDependents(task, [...owned.detached, ...(shielded.get(task) ?? [])], tasks);
  for (const task of served) await relinkOwnObjects(task, find);
  // Every CRD would get the same note.
  all.find(({ result }) => result.restored > 0)?.result.notes.push(...unlistedSentences(owned.unlisted));
  if (!options.dryRun) for (const [task, present] of passes.present) await confirmPresent(task, present);
  return all.map(({ result }) => result);
}

/** The saved uid of each object that `select` lets through, by its name. */
export async function selectObjects(
  copy: Copy,
  { select }: Pick<RestoreOptions, 'select'>,
): Promise<RestoreTask['wanted']> {
  const wanted: RestoreTask['wanted'] = new Map();
  for await (const page of readObjects(copy, JSON.parse)) {
    for (const { metadata } of page) if (!select || select(metadata)) wanted.set(objectName(metadata), metadata.uid);
  }
  return wanted;
}

/** One CRD that fails a step does not hold up the others. */
async function keepThoseThat(tasks: RestoreTask[], step: (task: RestoreTask) => Promise<void>): Promise<RestoreTask[]> {
  const kept: RestoreTask[] = [];
  for (const task of tasks) {
    try {
      await step(task);
      kept.push(task);
    } catch (error) {
      giveUp(task.result, error instanceof UnfitCrd ? error.message : refusalOf(error));
    }
  }
  return kept;
}

/** Writes the objects that fail the very schema that they were saved under, by loosening it. */
async function writeRatcheted(tasks: RestoreTask[], passes: Passes): Promise<void> {
  const isRefusing = (task: RestoreTask): boolean => passes.count(task, ['schema']) > 0;
  let refusing = tasks.filter(
    (task) => isRefusing(task) && mayLoosen(task.crd, task.savedCrd, task.copy.manifest.version),
  );
  const before = new Map(refusing.map((task) => [task, passes.count(task, ['schema'])]));
  for (const loosening of LOOSENINGS) {
    const loosened: RestoreTask[] = [];
    for (const task of refusing) {
      try {
        await loosenSchema(task.api, task.savedCrd, task.copy.manifest.version, loosening);
        loosened.push(task);
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        task.result.notes.push(`the schema could not be loosened for the objects that fail it: ${error.message}`);
      }
    }
    if (loosened.length > 0) await passes.retry(['schema', 'passing']);
    refusing = loosened.filter(isRefusing);
  }
  for (const [task, refused] of before) {
    const written = refused - passes.count(task, ['schema']);
    if (written === 0) continue;
    task.result.notes.push(
      `the schema was loosened for a moment to let in ${countOf(task.crd, written)} that already failed it when saved`,
    );
  }
}

async function putSchemaBack({ api, savedCrd, result }: RestoreTask): Promise<void> {
  // A copy that was made while the schema was loose does not know the real one.
  if (isLoosened(savedCrd)) return;
  await tightenSchema(api, savedCrd).catch((error) => {
    const cause = `its schema may still be loosened, so run this again: ${messageOf(error)}`;
    result.failures.push({ object: THE_CRD, cause });
  });
}

/** The garbage collector or a controller may have deleted an object again while the others were written. */
async function confirmPresent(task: RestoreTask, present: Map<string, ObjectOutcome['state']>): Promise<void> {
  const { api, crd, copy, result } = task;
  const path = collectionPath(crd, copy.manifest.version);
  try {
    const live = new Set(await listMetadata(api, path, (found) => (found.deletionTimestamp ? '' : objectName(found))));
    for (const [object, state] of present) {
      if (live.has(object)) continue;
      if (state === 'kept') result.kept.splice(result.kept.indexOf(object), 1);
      else result[state]--;
      result.failures.push({ object, cause: 'was there, but something has deleted it again' });
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    result.notes.push(`the objects could not be listed to see that they are still there: ${error.message}`);
  }
}
