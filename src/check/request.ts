import { existsSync } from 'node:fs';
import { type Base, type BaseCrd, readBase } from '../input/base.ts';
import { fileManifests } from '../input/files.ts';
import type { ManifestSet } from '../input/manifests.ts';
import type { ChangeOptions } from '../input/options.ts';
import { readFileText, STDIN } from '../input/read-input.ts';
import { command } from '../kube/text.ts';
import { messageOf } from '../util/errors.ts';
import { parsePolicy } from '../verdict/policy/parse.ts';
import type { ChosenPolicy } from './baselines.ts';

/** What can be read without a cluster, so that a fault in a file is reported first. */
export interface CheckRequest {
  /** From `-f` and `-k`. */
  files: ManifestSet;
  base: Base;
  policy?: ChosenPolicy;
}

export async function readRequest(flags: ChangeOptions): Promise<CheckRequest> {
  const { filename = [], kustomize = [], chart, policy } = flags;
  const paths = [...filename, ...kustomize];
  if (paths.length === 0 && !chart && !flags.delete) {
    throw new Error('name the change, for example with -f FILE (see --help)');
  }
  if (paths.includes(STDIN) && flags.base?.includes(STDIN)) throw new Error('only one of -f and --base can read stdin');
  const url = filename.find(isUrl);
  if (url)
    throw new Error(`-f reads no URL: pipe it in, as with ${command('curl', '-fsSL', url)} | crd-keeper ... -f -`);
  // Git removes a folder along with its last file.
  const missing = flags.base ? paths.filter((path) => path !== STDIN && !isUrl(path) && !existsSync(path)) : [];
  const exists = (path: string): boolean => !missing.includes(path);
  const files = await fileManifests(filename.filter(exists), kustomize.filter(exists));
  const base = await readBase(flags);
  if (missing.length > 0 && removedCrds(base, files).length === 0) {
    throw new Error(`cannot read ${missing[0]}: it does not exist, and no CRD of --base has gone with it`);
  }
  files.notes.push(...missing.map((path) => `${path} does not exist, so what --base had there counts as removed`));
  if (paths.length > 0) requireCrds(flags, files, base, paths.join(', '));
  return { files, base, policy: policy === undefined ? undefined : await readPolicy(policy) };
}

function isUrl(path: string): boolean {
  return /^[a-z]+:\/\//.test(path);
}

/** Having nothing to check is an error, so that a wrong path cannot pass a check. */
export function requireCrds({ allowEmpty }: ChangeOptions, input: ManifestSet, base: Base, title: string): void {
  if (input.manifests.length === 0 && base.crds.length === 0 && !allowEmpty) throw noCrdError(title, input.notes);
}

export function noCrdError(title: string, notes: string[]): Error {
  return new Error(
    [`there is no CustomResourceDefinition in ${title} (--allow-empty accepts that)`, ...notes].join('; '),
  );
}

export function removedCrds({ crds }: Base, { manifests }: ManifestSet): BaseCrd[] {
  const names = new Set(manifests.map(({ crd }) => crd.metadata.name));
  return crds.filter(({ name }) => !names.has(name));
}

async function readPolicy(file: string): Promise<ChosenPolicy> {
  const text = await readFileText(file);
  try {
    return { policy: parsePolicy(text), policySource: file };
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`);
  }
}
