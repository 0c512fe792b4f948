import type { Api } from '../../cluster/api.ts';
import { refusalOf } from '../../cluster/failures.ts';
import { ownerFinder } from '../../cluster/owners.ts';
import { waitUntilServed } from '../../cluster/serving.ts';
import { messageOf } from '../../util/errors.ts';
import type { Progress } from '../../util/progress.ts';
import type { Copy } from '../read.ts';
import { finishCrd, restoreCrd, THE_CRD } from './crd.ts';
import { type Job, restoreObjects } from './passes.ts';
import type { Restored } from './result.ts';

export interface RestoreOptions {
  overwrite: boolean;
  dryRun: boolean;
  progress: Progress;
}

export async function restore(api: Api, copies: Copy[], options: RestoreOptions): Promise<Restored[]> {
  const { overwrite, dryRun, progress } = options;
  const results: Restored[] = [];
  const jobs: Job[] = [];
  for (const copy of copies) {
    const { crd: name, version } = copy.manifest;
    const counts = { restored: 0, unchanged: 0, kept: [], failures: [] };
    const result: Restored = { crd: name, path: copy.path, crdCreated: false, ...counts, notes: [...copy.notes] };
    results.push(result);
    try {
      const { crd, created, notes } = await restoreCrd(api, copy, dryRun);
      result.crdCreated = created;
      result.notes.push(...notes);
      jobs.push({ copy, target: { api, crd, version, overwrite, dryRun }, result });
    } catch (error) {
      giveUp(result, refusalOf(error));
    }
  }
  const served: Job[] = [];
  for (const job of jobs) {
    const { copy, result } = job;
    // A dry run leaves a missing CRD missing, so the API server cannot be asked about its objects.
    if (dryRun && result.crdCreated) result.restored = copy.manifest.objects;
    else {
      await waitUntilServed(api, [result.crd]).then(
        () => served.push(job),
        (error) => giveUp(result, messageOf(error)),
      );
    }
  }
  const find = ownerFinder(api);
  await restoreObjects(served, find, progress);
  for (const job of jobs) await finishCrd(job, find);
  return results;
}

function giveUp({ failures }: Restored, cause: string): void {
  failures.push({ object: THE_CRD, cause: `${cause}; none of its objects is restored` });
}
