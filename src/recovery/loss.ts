import { objectName } from '../kube/crd.ts';
import { parseExact } from '../kube/documents/exact-json.ts';
import type { Crd, KubeObject, ObjectMeta } from '../kube/types.ts';
import { type Copy, readCrd, readObjects } from './copy/open.ts';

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
  /** Where several hold an object, the first one counts. */
  sources: LossSource[];
  /** Set if the loss was an update, to the CRD that it asked for. There is then one source. */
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
  hasStatus: boolean;
  /** The status of an earlier object of this name, if the last one was created again without any. */
  earlierStatus?: unknown;
}

/** By `objectName`. The objects themselves stay in their copies, which may be larger than the memory. */
export type LostObjects = Map<string, LostObject>;

export async function sourceOf(copy: Copy, filter?: ObjectFilter): Promise<LossSource> {
  return { copy, saved: await readCrd(copy, parseExact), filter };
}

export async function indexObjects(sources: LossSource[]): Promise<LostObjects> {
  const lost: LostObjects = new Map();
  for (const source of sources.toReversed()) {
    for await (const page of readObjects(source.copy, JSON.parse)) {
      for (const { metadata, status } of page.filter((object) => source.filter?.(object.metadata) ?? true)) {
        lost.set(objectName(metadata), { source, uid: metadata.uid, hasStatus: status !== undefined });
      }
    }
  }
  if (sources.length > 1 && [...lost.values()].some(({ hasStatus }) => !hasStatus))
    await addEarlierStatus(lost, sources);
  return lost;
}

/** A GitOps tool may have created a lost object again, only for that one to be lost too. */
async function addEarlierStatus(lost: LostObjects, sources: LossSource[]): Promise<void> {
  for (const { copy } of sources) {
    for await (const page of readObjects(copy, parseExact)) {
      for (const { metadata, status } of page) {
        const last = lost.get(objectName(metadata));
        if (last && !last.hasStatus && last.uid !== metadata.uid) last.earlierStatus ??= status;
      }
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
        yield wanted.earlierStatus === undefined ? object : { ...object, status: wanted.earlierStatus };
      }
    }
  }
}

/** The version at which a saved object was read, and so the one at which it is written. */
export function versionOf({ apiVersion }: KubeObject): string {
  return apiVersion.slice(apiVersion.indexOf('/') + 1);
}
