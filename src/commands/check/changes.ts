import pMap from 'p-map';
import type { Api } from '../../cluster/api.ts';
import type { Manifest } from '../../kube/documents/manifest.ts';
import { messageOf } from '../../util/errors.ts';
import { parsePolicy } from '../../verdict/policy/parse.ts';
import { withProgress } from '../shared/progress.ts';
import type { ChosenPolicy } from './baselines.ts';
import type { ChangeFlags } from './change-flags.ts';
import { chartManifests } from './chart-manifests.ts';
import { type Baseline, type Checked, checkDelete, checkManifest } from './check.ts';
import { readManifests } from './manifests.ts';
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

export async function checkAll(
  flags: ChangeFlags,
  { files }: Request,
  baseline: Baseline,
  api?: Api,
): Promise<Checked[]> {
  const manifests = flags.chart ? await chartManifests(flags.chart, flags, baseline, api) : files;
  return withProgress((progress) => {
    const options = { strict: flags.strict, progress };
    return pMap(
      [...manifests, ...new Set(flags.delete)],
      (one) => (typeof one === 'string' ? checkDelete(baseline, one, options) : checkManifest(baseline, one, options)),
      { concurrency: CHECKS_AT_ONCE },
    );
  });
}
