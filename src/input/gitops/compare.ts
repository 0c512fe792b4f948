import { locate } from '../../kube/documents/document.ts';
import { oneLine } from '../../kube/text.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { type Found, groupKind, type InputContents, writtenMetadata } from '../contents.ts';
import type { DroppedObjects } from '../dropped-objects.ts';
import { type Effects, noEffects, type RemovedCrd } from '../effects.ts';
import {
  documentsOf,
  type HelmUpgrade,
  helmUpgrade,
  inRelease,
  namesOf,
  type PlacedManifest,
  placedManifest,
} from '../manifests.ts';
import type { Origin, Origins } from '../origin.ts';
import type { Followed } from './follow.ts';
import type { Installation } from './inventory.ts';
import { FLUX_KUSTOMIZATION, uncheckedSentence } from './kinds.ts';

export interface EffectOptions {
  origins: Origins;
  hasBase: boolean;
  /** What the input itself holds. */
  own: InputContents;
}

interface EffectScope extends EffectOptions, Followed {
  effects: Effects;
}

type Held = Pick<InputContents, 'crds' | 'others'>;

/** What the controllers would write and delete for the installs that have changed. */
export function effectsOf(followed: Followed, options: EffectOptions): Effects {
  const scope = { ...options, ...followed, effects: noEffects() };
  for (const { before, after } of followed.changes) {
    if (after) addWritten(scope, after, before);
    else if (before) addRemoved(scope, before);
  }
  const unchanged = followed.head.installs.filter(
    (install) => !followed.changes.some(({ after }) => after === install),
  );
  for (const install of unchanged.filter(({ failure }) => failure)) {
    const origin = changedOrigin(install, options.origins);
    addUnchecked(scope, install, origin, `${install.failure}`, !install.lacksTool);
  }
  return scope.effects;
}

/** A Helm release's is left out, since what moves into a chart is still pruned from where it was. */
function appliedBy(installs: Installation[]): InputContents[] {
  return installs.flatMap(({ installer, contents }) => (contents && !installer?.helm ? contents : []));
}

export function appliedCrds(installs: Installation[] = []): Set<string> {
  return namesOf(appliedBy(installs).flatMap(({ crds }) => crds));
}

/** A tool that prunes leaves alone what has only moved. An installer's namesake is in another cluster, so that is no move. */
function stillApplied({ own, head }: EffectScope, install: Installation): Held {
  const all = [own, ...appliedBy(head.installs.filter((one) => one === install || one.title !== install.title))];
  return { crds: all.flatMap(({ crds }) => crds), others: all.flatMap(({ others }) => others) };
}

function changedOrigin(install: Installation, origins: Origins): Origin {
  const { reading, title, document } = install;
  const position = origins.changeIn(objectsBehind(install), [...reading.files]);
  const source = position ? `${position.file}:${position.line}` : locate(document);
  return { source, installer: title, positionOf: () => position };
}

/** A patch or a variable of the Kustomization that applies it may be what has changed. */
function objectsBehind(install?: Installation): Found[] {
  return install ? [install, ...install.reading.objects, ...objectsBehind(install.parent)] : [];
}

function addUnchecked(
  { effects }: EffectScope,
  { document }: Installation,
  origin: Origin,
  cause: string,
  isNote = false,
): void {
  const message = uncheckedSentence(document, oneLine(cause).trim());
  if (isNote) effects.notes.push(`${origin.source}: ${message}`);
  else effects.unrendered.push({ ...origin, message });
}

function addWritten(scope: EffectScope, after: Installation, before?: Installation): void {
  const { effects, origins, hasBase } = scope;
  const { kind, reading, contents, installer } = after;
  const origin = changedOrigin(after, origins);
  if (!contents) {
    addUnchecked(scope, after, origin, `${after.failure}`, kind.generates || (!kind.read && !hasBase));
    return;
  }
  for (const gap of [...reading.gaps, ...branchGaps(before, after), ...ignoreGaps(before, after)]) {
    effects.unrendered.push({ ...origin, message: `${after.title} was not fully checked: ${gap}` });
  }
  effects.notes.push(...reading.notes.map((note) => `${after.title}: ${note}`));

  const reinstalls = before !== undefined && isReinstall(before, after);
  const upgrade = installer?.helm && helmUpgrade(installer.helm.release, contents);
  try {
    const isInstall = reinstalls || (hasBase && !before);
    effects.manifests.push(...writtenBy(after, contents, { origin, origins, isInstall, upgrade }));
  } catch (error) {
    addUnchecked(scope, after, origin, messageOf(error));
  }

  if (reinstalls) addUninstalled(scope, before, origin);
  else if (before?.contents) addDropped(scope, before.contents, after, origin);
  else if (installer?.owns) addDroppedInCluster(scope, after, origin);
  else if (before) addUnchecked(scope, before, origin, `as it is in the base, ${before.failure}`);
}

function branchGaps(before: Installation | undefined, after: Installation): string[] {
  const [old, current] = [before, after].map((install) => [...new Set(install?.reading.branches)].join(', '));
  return old && current && old !== current ? [`it moves to branch ${current}, and only the checkout is rendered`] : [];
}

function ignoreGaps(before: Installation | undefined, after: Installation): string[] {
  const differ = before?.contents && before.reading.ignoreRules.join('\0') !== after.reading.ignoreRules.join('\0');
  return differ ? ["its .sourceignore or its source's spec.ignore has changed, and neither is applied"] : [];
}

/** Flux uninstalls a release and installs it again if its name, one of its namespaces or its chart's name changes. */
function isReinstall(before: Installation, after: Installation): boolean {
  const [old, current] = [before.installer?.helm, after.installer?.helm];
  if (!old || !current) return false;
  const [oldChart, chart] = [before, after].map(
    ({ contents }) => (contents?.crds[0] ?? contents?.others[0])?.input.chartName,
  );
  return old.target !== current.target || Boolean(oldChart && chart && oldChart !== chart && !current.mayChangeChart);
}

interface WrittenOptions {
  origin: Origin;
  origins: Origins;
  isInstall: boolean;
  upgrade?: HelmUpgrade;
}

function writtenBy(
  { installer, title }: Installation,
  { crds }: InputContents,
  options: WrittenOptions,
): PlacedManifest[] {
  const { origin, origins, isInstall, upgrade } = options;
  const action = isInstall ? 'install' : 'upgrade';
  const policy = installer?.helm?.crds[action] ?? 'CreateReplace';
  const written = crds.filter(({ input }) => input.chartFolder !== 'crds' || policy !== 'Skip');
  // Of two with one name, the later is applied last.
  const byName = new Map(written.map((crd) => [writtenMetadata(crd.document).name, crd]));
  return [...byName.values()].map((crd) => {
    const manifest = placedManifest(
      crd,
      origins.isChanged(crd) ? { ...origins.written(crd), installer: title } : origin,
    );
    if (manifest.templated) return { ...manifest, upgrade };
    const createOnly = `${title} does not update what is in its chart's crds/, since ${action}.crds is not CreateReplace`;
    return policy === 'CreateReplace' ? manifest : { ...manifest, createOnly };
  });
}

/** What the tool deletes once it no longer holds it. */
function deletable({ installer }: Installation, contents: InputContents): Held {
  return installer?.helm ? { crds: inRelease(contents.crds), others: inRelease(contents.others) } : contents;
}

/** Helm deletes what has left its templates, whoever else now has it. */
function stayingWith(scope: EffectScope, install: Installation): Held {
  const { installer, contents } = install;
  return installer?.helm && contents ? deletable(install, contents) : stillApplied(scope, install);
}

function droppedObjects(
  { installer }: Installation,
  before: Found[] | undefined,
  after: Found[],
  whyKept: DroppedObjects['whyKept'],
): DroppedObjects | undefined {
  if (!installer) return undefined;
  const { helm, owns, keepAnnotation } = installer;
  const held = { before: before && documentsOf(before), after: documentsOf(after) };
  return { ...held, namespace: helm?.release.namespace, owns, whyKept, keepAnnotation };
}

function addDropped(scope: EffectScope, before: InputContents, after: Installation, origin: Origin): void {
  const [held, staying] = [deletable(after, before), stayingWith(scope, after)];
  const names = namesOf(staying.crds);
  const whyKept: RemovedCrd['whyKept'] = (live) => after.installer?.whyKept(live, 'dropped');
  const objects = droppedObjects(after, held.others, staying.others, whyKept);
  for (const { document } of held.crds) {
    const { name } = writtenMetadata(document);
    if (!names.has(name)) scope.effects.removals.push({ ...origin, name, document, whyKept, objects });
  }
}

/** With no earlier rendering, the marks on the live CRDs say what it held. Missing values may be why one is missing. */
function addDroppedInCluster(scope: EffectScope, after: Installation, origin: Origin): void {
  const { installer, reading } = after;
  if (reading.gaps.length > 0) return;
  const staying = stayingWith(scope, after);
  const names = namesOf(staying.crds);
  const whyKept: RemovedCrd['whyKept'] = (live) => installer?.whyKept(live, 'dropped');
  scope.effects.drops.push({
    ...origin,
    includes: (live) => !names.has(live.name) && Boolean(installer?.owns?.(live)),
    whyKept,
    objects: droppedObjects(after, undefined, staying.others, whyKept),
  });
}

function addRemoved(scope: EffectScope, before: Installation): void {
  const { effects, origins } = scope;
  const origin = { ...origins.removed(before), installer: before.title };
  const reason = whyStillInstalled(scope, before);
  if (reason) effects.notes.push(`${origin.source}: ${before.title} was removed, and its CRDs stay, because ${reason}`);
  else if (before.kind.read) addUninstalled(scope, before, origin);
  else {
    const message = `${before.title} was removed, and any CRDs that would go with it were not checked: name them with --delete`;
    if (before.kind.generates) effects.notes.push(`${origin.source}: ${message}`);
    else effects.unrendered.push({ ...origin, message });
  }
}

/** It goes from the cluster only if the Flux Kustomization that applied it prunes it. */
function whyStillInstalled(scope: EffectScope, { installer, parent, document }: Installation): string | undefined {
  if (installer?.whyNotUninstalled || !parent) return installer?.whyNotUninstalled;
  const current = scope.successors.get(parent);
  if (current?.failure) return `what ${current.title} now holds is not known`;
  if (groupKind(parent.document) !== FLUX_KUSTOMIZATION) return undefined;
  const metadata = writtenMetadata(document);
  if (current) return current.installer?.whyKept(metadata, 'dropped');
  const reason = whyStillInstalled(scope, parent);
  return reason ? `${parent.title} leaves it in place` : parent.installer?.whyKept(metadata, 'uninstalled');
}

function addUninstalled(scope: EffectScope, before: Installation, origin: Origin): void {
  const { contents, installer, reading } = before;
  for (const cause of contents ? reading.gaps : [before.failure]) {
    scope.effects.unrendered.push({
      ...origin,
      message: `${before.title} is uninstalled, and the CRDs that would go with it are not known: ${oneLine(`${cause}`).trim()}`,
    });
  }
  if (!contents || !installer) return;
  const { helm } = installer;
  const held = deletable(before, contents);
  const staying = helm ? { crds: [], others: [] } : stillApplied(scope, before);
  const names = namesOf(staying.crds);
  const keeps = (metadata: ObjectMeta): string | undefined => installer.whyKept(metadata, 'uninstalled');
  // An uninstall goes by Helm's stored manifest, and not by the live object.
  const unkept = held.others.filter(({ document }) => !helm || !keeps(writtenMetadata(document)));
  const objects = droppedObjects(before, unkept, staying.others, helm ? undefined : keeps);
  for (const { document } of held.crds) {
    const written = writtenMetadata(document);
    if (names.has(written.name)) continue;
    const whyKept: RemovedCrd['whyKept'] = (live) => keeps(helm ? written : live);
    scope.effects.removals.push({ ...origin, name: written.name, document, whyKept, objects });
  }
}
