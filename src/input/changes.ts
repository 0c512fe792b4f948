import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { distinctBy } from '../impact/check.ts';
import { quoted } from '../kube/command.ts';
import { stringifyExact } from '../kube/documents/exact-json.ts';
import { messageOf } from '../util/errors.ts';
import type { Progress } from '../util/progress.ts';
import { type Checkouts, findCheckouts } from './checkout.ts';
import { contentsOf, type InputContents, writtenMetadata } from './contents.ts';
import { type Effects, noEffects, type RemovedCrd } from './effects.ts';
import {
  type Gathered,
  gather,
  gatherEarlier,
  type InputOptions,
  unreadNotes,
  unrenderedNotes,
  without,
} from './gather.ts';
import { appliedCrds, effectsOf } from './gitops/compare.ts';
import { type Followed, follow } from './gitops/follow.ts';
import type { AskCapabilities } from './gitops/installer.ts';
import type { Inventory } from './gitops/inventory.ts';
import { installerNotes, mayHoldInstaller } from './gitops/kinds.ts';
import { manifestsOf, namesOf, type PlacedManifest } from './manifests.ts';
import { type Origins, originsIn } from './origin.ts';
import { STDIN } from './read-input.ts';

export interface ChangeInput extends InputOptions {
  /** The input as it was before the change. */
  base?: string[];
  allowEmpty?: boolean;
}

export interface ReadOptions {
  /** Without it, an object that has a controller install CRDs only gets a note. */
  capabilities?: AskCapabilities;
  progress: Progress;
}

/** What the files and kustomizations do to CRDs. With a chart, only the base is read, and all its CRDs are removals. */
export async function readChanges(input: ChangeInput, { capabilities, progress }: ReadOptions): Promise<Effects> {
  const { filename = [], kustomize = [] } = input;
  const paths = [...filename, ...kustomize];
  const missing = missingPaths(input, paths);
  const exists = (path: string): boolean => !missing.includes(path);
  const head = await gather(filename.filter(exists), kustomize.filter(exists));
  const base = await gatherEarlier(input.base ?? [], input, capabilities);
  const checkouts = checkoutsOf(input);
  const origins = originsIn(checkouts);
  const follows =
    capabilities && !input.chart && [...head.inputs, ...base.inputs].some(({ text }) => mayHoldInstaller(text));
  const followed = follows ? await follow(head.inputs, base.inputs, { checkouts, capabilities, progress }) : undefined;

  const unlisted = followed?.unlisted ?? new Set<string>();
  const own = readOwn(without(uncovered(head, followed?.head), unlisted), origins);
  const earlier = readEarlier(uncovered(base, followed?.base));
  const applied = new Set([...namesOf(own.crds), ...appliedCrds(followed?.head.installs)]);
  const installed = followed
    ? effectsOf(followed, { origins, hasBase: Boolean(input.base), own })
    : { ...noEffects(), notes: installerNotes(own.others) };
  const removals = [...removalsOf(earlier, applied, origins), ...installed.removals];

  if (missing.length > 0 && removals.length === 0 && !followed?.changes.some(({ after }) => !after)) {
    throw new Error(`cannot read ${missing[0]}: it does not exist, and no CRD of --base has gone with it`);
  }
  const notes = [
    ...own.notes,
    ...missing.map((path) => `${path} does not exist, so what --base had there counts as removed`),
    ...[...unlisted].map((file) => `no installer reads ${relative('.', file)} any more, so it counts as removed`),
    ...installed.notes,
  ];
  if (earlier.crds.length + installed.unrendered.length === 0 && !installsCrds(followed)) {
    if (paths.length > 0 && own.crds.length === 0 && !input.allowEmpty) throw noCrdError(paths.join(', '), notes);
    if (input.base) earlier.notes.push('it holds no CRD, so none counts as removed');
  }
  notes.push(...earlier.notes.map((note) => `--base: ${note}`));
  return { ...installed, manifests: distinctWrites([...own.manifests, ...installed.manifests]), removals, notes };
}

/** Two installers may write one CRD. If they differ, each is judged, since it is not known which comes last. */
function distinctWrites(manifests: PlacedManifest[]): PlacedManifest[] {
  return distinctBy(manifests, ({ crd, createOnly }) =>
    stringifyExact([crd.metadata.name, crd.spec, createOnly === undefined]),
  );
}

/** What an installer renders counts in place of the files that it reads. */
function uncovered(gathered: Gathered, inventory?: Inventory): Gathered {
  return inventory
    ? without(
        gathered,
        inventory.filesOf(({ failure }) => failure === undefined),
      )
    : gathered;
}

export function checkoutsOf({ filename = [], kustomize = [], chart, base = [] }: ChangeInput): Checkouts {
  const [path = chart ?? '.'] = [...filename, ...kustomize].filter((one) => one !== STDIN);
  return findCheckouts(
    path,
    base.find((one) => one !== STDIN),
  );
}

/** Having nothing to check is an error, so that a wrong path cannot pass a check. */
export function noCrdError(title: string, notes: string[]): Error {
  return new Error(
    [`there is no CustomResourceDefinition in ${title} (--allow-empty accepts that)`, ...notes].join('; '),
  );
}

/** Git removes a folder along with its last file, so with a base a path may be missing. */
function missingPaths({ filename = [], base }: ChangeInput, paths: string[]): string[] {
  const isUrl = (path: string): boolean => /^[a-z]+:\/\//.test(path);
  if (paths.includes(STDIN) && base?.includes(STDIN)) throw new Error('only one of -f and --base can read stdin');
  const url = filename.find(isUrl);
  if (url)
    throw new Error(`-f reads no URL: pipe it in, as with ${quoted('curl', '-fsSL', url)} | crd-keeper ... -f -`);
  return base ? paths.filter((path) => path !== STDIN && !isUrl(path) && !existsSync(path)) : [];
}

function installsCrds(followed?: Followed): boolean {
  if (!followed) return false;
  return [...followed.head.installs, ...followed.base.installs].some(({ kind }) => kind.read);
}

function readOwn(gathered: Gathered, origins: Origins): InputContents & { manifests: PlacedManifest[] } {
  try {
    const contents = contentsOf(gathered.inputs);
    const notes = [...unreadNotes(gathered), ...contents.notes];
    return { ...contents, notes, manifests: manifestsOf(contents.crds, origins.written) };
  } catch (error) {
    // A kustomization's patch, read on its own, looks like a CRD with parts missing.
    throw new Error([messageOf(error), ...unrenderedNotes(gathered).slice(0, 1)].join('; '));
  }
}

/** What is passed over gets a note, because a CRD that is missed here makes a delete look harmless. */
function readEarlier(gathered: Gathered): InputContents {
  const contents = contentsOf(gathered.inputs, { exact: false });
  return { ...contents, notes: [...unreadNotes(gathered), ...contents.notes] };
}

function removalsOf({ crds }: InputContents, staying: Set<string>, origins: Origins): RemovedCrd[] {
  return crds
    .map((crd) => ({ ...origins.removed(crd), name: writtenMetadata(crd.document).name, document: crd.document }))
    .filter(({ name }) => name !== '' && !staying.has(name));
}
