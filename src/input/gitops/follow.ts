/**
 * Finds the CRDs that a repository has Flux or Argo CD install, and how a change to the repository changes them.
 *
 * Say that a pull request raises the chart's version in a HelmRelease. An inventory of each checkout finds the Flux
 * Kustomization in the input, renders its folder, and finds the HelmRelease and its HelmRepository there. Each installer
 * gets a digest of all that it reads. Only this HelmRelease has a digest that the other checkout lacks, so only its
 * chart is fetched, at both versions. `compare.ts` then compares the two: the new chart's CRDs are written, and one that
 * only the old chart's templates hold is deleted. Both point at the line with the version.
 */
import { resolve } from 'node:path';
import pMap from 'p-map';
import { messageOf } from '../../util/errors.ts';
import type { Progress } from '../../util/progress.ts';
import type { Checkouts } from '../checkout.ts';
import { contentsOf, groupKind, type InputContents } from '../contents.ts';
import type { Input } from '../read-input.ts';
import { MissingTool } from '../run-tool.ts';
import { remoteMatcher } from './git.ts';
import type { AskCapabilities } from './installer.ts';
import { ancestorsOf, type Installation, Inventory } from './inventory.ts';
import { FLUX_KUSTOMIZATION } from './kinds.ts';

const RENDERS_AT_ONCE = 4;
/** Of installers that install installers. A chart could go on for ever. */
const MAX_ROUNDS = 20;

export interface FollowOptions {
  checkouts: Checkouts;
  capabilities: AskCapabilities;
  progress: Progress;
}

/** An install that the change adds, changes or removes. With no base, every one is new. */
export interface InstallChange {
  before?: Installation;
  after?: Installation;
}

export interface Followed {
  head: Inventory;
  base: Inventory;
  changes: InstallChange[];
  /** What each install of the base has become, unless it was removed. */
  successors: Map<Installation, Installation>;
  /** The absolute paths of the input's files that an installer read in the base, and that none reads now. */
  unlisted: Set<string>;
}

export async function follow(inputs: Input[], earlier: Input[], options: FollowOptions): Promise<Followed> {
  const { checkouts } = options;
  const isAt = await remoteMatcher(checkouts.head);
  const render = renderer(options);
  const unlisted = new Set<string>();
  // An unlisted file may hold an installer that lists more files, so this repeats until it finds none.
  for (;;) {
    const listed = inputs.filter(({ file, rendered }) => rendered || !file || !unlisted.has(resolve(file)));
    const head = new Inventory(checkouts.head, isAt, listed);
    const base = new Inventory(checkouts.base ?? checkouts.head, isAt, earlier);
    await complete(head, base, render);
    const successors = successorsOf(base, head);
    const followed = { head, base, changes: changesBetween(base, head), successors, unlisted };
    const unread = noLongerRead(followed, checkouts);
    const files = listed.flatMap(({ file, rendered }) => (file && !rendered ? resolve(file) : []));
    const more = files.filter((file) => unread.has(file));
    if (more.length === 0) return followed;
    for (const file of more) unlisted.add(file);
  }
}

/** What an installer that now fails would read is not known. */
function noLongerRead({ head, base, successors }: Followed, checkouts: Checkouts): Set<string> {
  const isKnown = (install: Installation): boolean =>
    !install.failure && ![install, ...ancestorsOf(install)].some((one) => successors.get(one)?.failure);
  const read = head.filesOf(() => true);
  const earlier = [...base.filesOf(isKnown)].flatMap((file) => checkouts.inHead(file) ?? []);
  return new Set(earlier.map((file) => resolve(file)).filter((file) => !read.has(file)));
}

/** Reads and renders until neither inventory finds another installer. */
async function complete(
  head: Inventory,
  base: Inventory,
  render: (install: Installation) => Promise<void>,
): Promise<void> {
  for (let round = 1; head.hasPending() || base.hasPending(); round++) {
    if (round > MAX_ROUNDS) throw new Error(`the input's installers are nested more than ${MAX_ROUNDS} deep`);
    // A release may refer to what any Kustomization holds.
    const kustomizations = [head, base].some((inventory) => inventory.hasPending(FLUX_KUSTOMIZATION));
    for (const inventory of [head, base]) await inventory.readPending(kustomizations);
    const changed = changesBetween(base, head).flatMap(({ before, after }) =>
      after || !before?.installer?.whyNotUninstalled ? [before, after] : [],
    );
    for (const inventory of [head, base]) {
      const due = inventory.installs.filter(
        (install) => !install.contents && !install.failure && (changed.includes(install) || mayHoldMore(install)),
      );
      await pMap(due, render, { concurrency: RENDERS_AT_ONCE });
      for (const install of due) inventory.add(install.contents?.others ?? [], install);
    }
  }
}

/** These are rendered even if they are unchanged, because what they install or refer to may have changed. */
function mayHoldMore({ document, reading }: Installation): boolean {
  return groupKind(document) === FLUX_KUSTOMIZATION || reading.mentionsInstallers;
}

/** What is the same in both checkouts is rendered once. */
function renderer({ capabilities, progress }: FollowOptions): (install: Installation) => Promise<void> {
  const rendered = new Map<string, Promise<InputContents> | undefined>();
  return async (install) => {
    const { digest, title, render } = install;
    progress(`rendering ${title}`, rendered.size);
    if (!rendered.has(digest)) rendered.set(digest, render?.(capabilities).then(contentsOf));
    try {
      install.contents = await rendered.get(digest);
    } catch (error) {
      install.failure = messageOf(error);
      install.lacksTool = error instanceof MissingTool;
    }
  };
}

/** A repository for several clusters may have one title several times, so those in the same place are paired first. */
function successorsOf(base: Inventory, head: Inventory): Map<Installation, Installation> {
  const successors = new Map<Installation, Installation>();
  const free = new Set(head.installs);
  for (const fields of [['place', 'digest'], ['place', 'title'], ['digest'], ['title']] as const) {
    for (const before of base.installs.filter((install) => !successors.has(install))) {
      const after = [...free].find((install) => fields.every((field) => install[field] === before[field]));
      if (!after) continue;
      successors.set(before, after);
      free.delete(after);
    }
  }
  return successors;
}

function changesBetween(base: Inventory, head: Inventory): InstallChange[] {
  const successors = successorsOf(base, head);
  const paired = new Set(successors.values());
  const pairs = base.installs.map((before) => ({ before, after: successors.get(before) }));
  return [
    ...pairs.filter(({ before, after }) => before.digest !== after?.digest),
    ...head.installs.filter((install) => !paired.has(install)).map((after) => ({ after })),
  ];
}
