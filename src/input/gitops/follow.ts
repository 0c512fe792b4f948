/**
 * Finds the CRDs that a repository has Flux or Argo CD install, and how a change to the repository changes them.
 *
 * Say that a pull request raises the chart's version in a HelmRelease. An inventory of each checkout finds the Flux
 * Kustomization in the input, renders its folder, and finds the HelmRelease and its HelmRepository there. Each installer
 * gets a digest of all that it reads. Only this HelmRelease has a digest that the other checkout lacks, so only its
 * chart is fetched, at both versions. `compare.ts` then compares the two: the new chart's CRDs are written, and one that
 * only the old chart's templates hold is deleted. Both point at the line with the version.
 */
import pMap from 'p-map';
import { messageOf } from '../../util/errors.ts';
import type { Progress } from '../../util/progress.ts';
import type { Checkouts } from '../checkout.ts';
import { contentsOf, groupKind, type InputContents } from '../contents.ts';
import type { Input } from '../read-input.ts';
import { MissingTool } from '../run-tool.ts';
import { remoteMatcher } from './git.ts';
import type { AskCapabilities } from './installer.ts';
import { type Installation, Inventory } from './inventory.ts';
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
}

export async function follow(inputs: Input[], earlier: Input[], options: FollowOptions): Promise<Followed> {
  const { checkouts } = options;
  const isAt = await remoteMatcher(checkouts.head);
  const head = new Inventory(checkouts.head, isAt, inputs);
  const base = new Inventory(checkouts.base ?? checkouts.head, isAt, earlier);
  const render = renderer(options);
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
  return { head, base, changes: changesBetween(base, head) };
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

/** A repository for several clusters may have one title several times. */
function changesBetween(base: Inventory, head: Inventory): InstallChange[] {
  const onlyIn = (one: Inventory, other: Inventory): Installation[] =>
    one.installs.filter(({ digest }) => !other.installs.some((install) => install.digest === digest));
  const added = onlyIn(head, base);
  const changes = onlyIn(base, head).map((before): InstallChange => {
    const namesakes = [...added, ...head.installs].filter(({ title }) => title === before.title);
    return { before, after: namesakes.find(({ parent }) => parent?.title === before.parent?.title) ?? namesakes[0] };
  });
  const isNew = (install: Installation): boolean => !changes.some(({ after }) => after === install);
  return [...changes, ...added.filter(isNew).map((after) => ({ after }))];
}
