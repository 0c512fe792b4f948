import pMap from 'p-map';
import { refusalOf } from '../../cluster/failures.ts';
import type { OwnerFinder } from '../../cluster/owners.ts';
import { objectName } from '../../kube/crd.ts';
import { parseExact } from '../../kube/documents/exact-json.ts';
import type { KubeObject } from '../../kube/types.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { type Copy, readObjects } from '../read.ts';
import { restoreObject, type Target } from './object.ts';
import { ownerName, resolveOwners, unknownOwnerCause } from './owners.ts';
import type { Restored } from './result.ts';

export interface Job {
  copy: Copy;
  target: Target;
  result: Restored;
}

/** The sets hold saved uids. */
interface Run {
  find: OwnerFinder;
  failed: Set<string | undefined>;
  /** Created, but still without a reference to an owner that did not exist yet. */
  waiting: Set<string | undefined>;
}

/** Three passes over the files take the place of sorting objects by ownership, and cope with cycles. */
export async function restoreObjects(jobs: Job[], find: OwnerFinder, progress: Progress): Promise<void> {
  const run: Run = { find, failed: new Set(), waiting: new Set() };
  const total = jobs.reduce((sum, { copy }) => sum + copy.manifest.objects, 0);
  let done = 0;
  const pass = async (wanted: (object: KubeObject) => boolean, last: boolean): Promise<void> => {
    for (const job of jobs) {
      const step = async (saved: KubeObject): Promise<void> => {
        if (await visit(run, job, saved, last)) progress(`restoring ${job.result.crd}`, ++done, total);
      };
      if (done === total) return;
      for await (const page of readObjects(job.copy, parseExact)) {
        await pMap(page.filter(wanted), step, { concurrency: CONCURRENCY });
      }
    }
  };
  await pass(({ metadata }) => !metadata.ownerReferences?.length, false);
  await pass(({ metadata }) => Boolean(metadata.ownerReferences?.length), false);
  await pass(({ metadata }) => run.waiting.has(metadata.uid), true);
}

/** False if the object has to be visited again. */
async function visit(run: Run, { target, result }: Job, saved: KubeObject, last: boolean): Promise<boolean> {
  const { uid, deletionTimestamp } = saved.metadata;
  const object = objectName(saved.metadata);
  try {
    const owners = await resolveOwners(run.find, saved.metadata);
    const failedOwner = owners.absent.find((owner) => run.failed.has(owner.uid));
    const finish = owners.unknown.length === 0 && (last ? !failedOwner : owners.absent.length === 0);
    const outcome = await restoreObject(target, saved, owners, finish);
    if (outcome === 'unchanged') result.unchanged++;
    else if (outcome === 'kept') result.kept.push(object);
    else if (target.dryRun) result.restored++;
    else if (finish) {
      result.restored++;
      result.notes.push(...remarks(object, owners.absent.map(ownerName), Boolean(deletionTimestamp)));
    } else if (last && failedOwner) {
      result.failures.push({ object, cause: `is created, but its owner ${ownerName(failedOwner)} is not` });
    } else if (last) {
      result.failures.push({ object, cause: unknownOwnerCause(owners) });
    } else {
      run.waiting.add(uid);
      return false;
    }
  } catch (error) {
    result.failures.push({ object, cause: refusalOf(error) });
    run.failed.add(uid);
  }
  return true;
}

function remarks(object: string, absentOwners: string[], wasTerminating: boolean): string[] {
  return [
    ...absentOwners.map((owner) => `${object}: its owner ${owner} is gone, so that reference is left out`),
    ...(wasTerminating ? [`${object}: it was being deleted when it was saved, and is now an ordinary object`] : []),
  ];
}
