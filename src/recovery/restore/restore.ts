import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { ApiError } from '../../client/errors.ts';
import { collectionPath } from '../../client/paths.ts';
import { refusalOf } from '../../cluster/failures.ts';
import { listMetadata } from '../../cluster/objects.ts';
import { listOwned, type Owned, type OwnedObjects } from '../../cluster/owned.ts';
import { waitUntilServed } from '../../cluster/serving.ts';
import { objectName } from '../../kube/crd.ts';
import { countOf } from '../../kube/text.ts';
import { messageOf } from '../../util/errors.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { giveUp, THE_CRD } from '../result.ts';
import { finishCrd, restoreCrd } from './crd.ts';
import { isLoosened, LOOSENINGS, loosenSchema, mayLoosen, tightenSchema } from './loosen.ts';
import type { ObjectOutcome } from './object.ts';
import { finderFor } from './owners.ts';
import { Passes } from './passes.ts';
import { relinkDependents, shieldDependents } from './relink.ts';
import type { RestoreTask } from './task.ts';

/**
 * Creates the CRDs and objects of all the tasks together, and links them with their owners and dependents. Returns the
 * cluster's dependents as they were before.
 */
export async function restoreAll(api: Api, all: RestoreTask[], progress: Progress): Promise<OwnedObjects> {
  const owned = await listOwned(api, progress);
  const shielded = new Map<RestoreTask, Owned[]>();
  for (const task of all) shielded.set(task, await shieldDependents(task, owned.objects));

  const tasks = await keepThoseThat(all, restoreCrd, refusalOf);
  // A dry run leaves a missing CRD missing, so the API server cannot be asked about its objects.
  const imagined = tasks.filter(({ dryRun, result }) => dryRun && result.crdCreated);
  for (const { result, wanted } of imagined) result.restored = wanted.size;
  const real = tasks.filter((task) => !imagined.includes(task));
  const served = await keepThoseThat(real, ({ result }) => waitUntilServed(api, [result.crd]), messageOf);

  const find = finderFor(api, served);
  const passes = new Passes(served, find);
  const writing = served.filter(({ dryRun }) => !dryRun);
  try {
    await passes.writeAll();
    await writeRatcheted(writing, passes);
    await passes.conclude();
  } finally {
    for (const task of writing) await putSchemaBack(task);
  }
  await pMap(tasks, (task) => finishCrd(task, find), { concurrency: CONCURRENCY });
  for (const task of all) await relinkDependents(task, [...owned.detached, ...(shielded.get(task) ?? [])], tasks);
  await pMap(writing, (task) => confirmPresent(task, passes.present.get(task)), { concurrency: CONCURRENCY });
  return owned;
}

/** One CRD that fails a step does not hold up the others. */
async function keepThoseThat(
  tasks: RestoreTask[],
  step: (task: RestoreTask) => Promise<void>,
  causeOf: (error: unknown) => string,
): Promise<RestoreTask[]> {
  const attempt = async (task: RestoreTask): Promise<RestoreTask[]> => {
    try {
      await step(task);
      return [task];
    } catch (error) {
      giveUp(task.result, `${causeOf(error)}; none of its objects is restored`);
      return [];
    }
  };
  return (await pMap(tasks, attempt, { concurrency: CONCURRENCY })).flat();
}

/** Writes the objects that fail the very schema that they were saved under, by loosening it. */
async function writeRatcheted(tasks: RestoreTask[], passes: Passes): Promise<void> {
  const isRefusing = (task: RestoreTask): boolean => passes.count(task, ['schema']) > 0;
  let refusing = tasks.filter((task) => isRefusing(task) && mayLoosen(task.crd, task.savedCrd, task.version));
  const before = new Map(refusing.map((task) => [task, passes.count(task, ['schema'])]));
  for (const loosening of LOOSENINGS) {
    const loosened: RestoreTask[] = [];
    for (const task of refusing) {
      try {
        await loosenSchema(task.api, task.savedCrd, task.version, loosening);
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
async function confirmPresent(task: RestoreTask, present = new Map<string, ObjectOutcome['state']>()): Promise<void> {
  const { api, crd, version, result } = task;
  const path = collectionPath(crd, version);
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
