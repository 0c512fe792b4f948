import pMap from 'p-map';
import type { Api } from '../cluster/api.ts';
import { messageOf } from '../crd/errors.ts';
import type { Manifest } from '../documents/manifest.ts';
import { type Checked, checkDelete, checkManifest, type World } from '../operations/check/check.ts';
import type { ChosenPolicy } from '../operations/check/worlds.ts';
import { parsePolicy } from '../policy/parse.ts';
import type { ChangeFlags } from './change-flags.ts';
import { chartManifests } from './chart-manifests.ts';
import { readManifests } from './manifests.ts';
import { withProgress } from './progress.ts';
import { readFileText, readInputs } from './read-input.ts';

/** Each check may hold a page of objects and a compiled schema. */
const CHECKS_AT_ONCE = 4;

/** What can be read without a cluster, so that a fault in a file is reported first. */
export interface Request {
  files: Manifest[];
  policy?: ChosenPolicy;
}

export async function readRequest({ filename, chart, delete: deletes, policy }: ChangeFlags): Promise<Request> {
  if (!filename && !chart && !deletes) throw new Error('name the change, for example with -f FILE (see --help)');
  return {
    files: filename ? await readManifests(readInputs(filename), filename) : [],
    policy: policy === undefined ? undefined : await readPolicy(policy),
  };
}

async function readPolicy(file: string): Promise<ChosenPolicy> {
  const text = await readFileText(file);
  try {
    return { policy: parsePolicy(text), policySource: file };
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`);
  }
}

export async function checkAll(flags: ChangeFlags, { files }: Request, world: World, api?: Api): Promise<Checked[]> {
  const manifests = flags.chart ? await chartManifests(flags.chart, flags, world, api) : files;
  return withProgress((progress) => {
    const options = { strict: flags.strict, progress };
    return pMap(
      [...manifests, ...new Set(flags.delete)],
      (one) => (typeof one === 'string' ? checkDelete(world, one, options) : checkManifest(world, one, options)),
      { concurrency: CHECKS_AT_ONCE },
    );
  });
}
