import { objectName } from '../kube/crd.ts';
import { parseExact } from '../kube/documents/exact-json.ts';
import type { Crd, KubeObject, ObjectMeta } from '../kube/types.ts';
import { schemaAt } from '../schema/structure.ts';
import { type Copy, readCrd, readObjects } from './copy/open.ts';
import { withEarlier } from './restore/fill-in.ts';

export type ObjectFilter = (metadata: ObjectMeta) => boolean;

/** A copy to bring objects back from. */
export interface LossSource {
  copy: Copy;
  /** The CRD as the copy has it. */
  saved: Crd;
  /** Only the objects that pass count as lost. */
  filter?: ObjectFilter;
  /** The id of the snapshot, if the copy is one. */
  snapshot?: string;
}

/** What one CRD lost at one time. It is what `undo`, `restore` and `rescue` hand to the engine. */
export interface Loss {
  crd: string;
  /** Where several hold an object, the first one counts, but for the exceptions in `indexObjects`. */
  sources: LossSource[];
  /** Set if the loss was an update, to the CRD that it asked for. */
  requested?: Crd;
  /** Terminating objects that pass are taken back although no source holds them. */
  terminating?: ObjectFilter;
  /** Why a copy of this loss cannot be used. The loss then never counts as taken back. */
  gaps?: string[];
}

/** Which saved state of an object is to come back. */
interface LostObject {
  source: LossSource;
  uid?: string;
  resourceVersion?: string;
  creationTimestamp?: string;
  /** It is Terminating there, and an earlier such state would be better. */
  isGoing: boolean;
  /** The earlier objects with this name, the latest first. A GitOps tool creates one again, and it is lost in its turn. */
  namesakes: KubeObject[];
}

/** By `objectName`. The objects themselves stay in their copies, which may be larger than the memory. */
export type LostObjects = Map<string, LostObject>;

export async function sourceOf(copy: Copy, filter?: ObjectFilter): Promise<LossSource> {
  return { copy, saved: await readCrd(copy, parseExact), filter };
}

export function copiesOf({ sources }: Loss): Copy[] {
  return sources.map(({ copy }) => copy);
}

function isOlder(a: LossSource, b: LossSource): boolean {
  return Date.parse(a.copy.manifest.createdAt) < Date.parse(b.copy.manifest.createdAt);
}

export async function indexObjects(sources: LossSource[]): Promise<LostObjects> {
  const lost: LostObjects = new Map();
  let hasNamesakes = false;
  for await (const [source, { metadata }] of savedObjects(sources)) {
    const { uid, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
    const isGoing = deletionTimestamp !== undefined && source.copy.manifest.madeBy !== 'rescue';
    const chosen = lost.get(objectName(metadata));
    hasNamesakes ||= chosen !== undefined && chosen.uid !== uid;
    if (chosen && !isBetter(source, metadata, chosen)) continue;
    lost.set(objectName(metadata), { source, uid, resourceVersion, creationTimestamp, isGoing, namesakes: [] });
  }
  for await (const [, object] of savedObjects(hasNamesakes ? sources : [])) {
    const chosen = lost.get(objectName(object.metadata));
    // --overwrite chooses the copy's object over a later one that was released, and nothing of that one may stay.
    if (chosen && chosen.uid !== object.metadata.uid && cameBefore(object.metadata, chosen))
      chosen.namesakes.push(object);
  }
  return lost;
}

/** Either sign will do: the times are exact only to the second, and a copy from another cluster has other revisions. */
function cameBefore({ creationTimestamp = '', resourceVersion }: ObjectMeta, chosen: LostObject): boolean {
  if (creationTimestamp < (chosen.creationTimestamp ?? '')) return true;
  return BigInt(resourceVersion ?? 0) < BigInt(chosen.resourceVersion ?? 0);
}

/**
 * Of an object's Terminating states the earliest counts, since its controller takes it apart from then on. A rescue's
 * copy never gives way to an earlier one, because it has the edits that were made while the object was stuck.
 * Otherwise the last state counts. The snapshots of one loss are written side by side, so their dates cannot tell which.
 */
function isBetter(source: LossSource, metadata: ObjectMeta, chosen: LostObject): boolean {
  if (chosen.uid === metadata.uid && chosen.isGoing && metadata.deletionTimestamp)
    return isOlder(source, chosen.source);
  if (!source.snapshot || !chosen.source.snapshot) return false;
  return BigInt(metadata.resourceVersion ?? 0) > BigInt(chosen.resourceVersion ?? 0);
}

async function* savedObjects(sources: LossSource[]): AsyncGenerator<[LossSource, KubeObject]> {
  for (const source of sources) {
    for await (const page of readObjects(source.copy, parseExact)) {
      for (const object of page) if (source.filter?.(object.metadata) ?? true) yield [source, object];
    }
  }
}

/** Each lost object once, in the state that is to come back. */
export async function* readLost(lost: LostObjects): AsyncGenerator<KubeObject> {
  for (const source of new Set([...lost.values()].map((one) => one.source))) {
    for await (const page of readObjects(source.copy, parseExact)) {
      for (const object of page) {
        const wanted = lost.get(objectName(object.metadata));
        if (wanted?.source !== source || wanted.uid !== object.metadata.uid) continue;
        const schema = schemaAt(source.saved, versionOf(object));
        yield wanted.namesakes.reduce((later, earlier) => withEarlier(later, earlier, schema), object);
      }
    }
  }
}

/** The version at which a saved object was read, and so the one at which it is written. */
export function versionOf({ apiVersion }: KubeObject): string {
  return apiVersion.slice(apiVersion.indexOf('/') + 1);
}
