import { ApiError } from '../client/errors.ts';
import { type ApiPath, apiPath, collectionPath } from '../client/paths.ts';
import { groupOf } from '../cluster/discovery.ts';
import { listMetadata } from '../cluster/objects.ts';
import { readableVersions } from '../kube/crd.ts';
import type { Crd, OwnerReference } from '../kube/types.ts';
import type { Cluster } from './check.ts';

/** A CRD, and how many volume claims and CRDs the garbage collector would delete after its objects. */
export interface ValuableOwner {
  crd: string;
  volumeClaims: number;
  crds: number;
}

const CLAIMS = apiPath`/api/v1/persistentvolumeclaims`;
const STATEFUL_SETS = apiPath`/apis/apps/v1/statefulsets`;

/** The owners of each object in a collection, by its UID. */
type OwnersByUid = Map<string | undefined, OwnerReference[]>;

/**
 * Follows each claim's and each CRD's owners up to the last custom resource. A Crossplane CRD, say, belongs to a
 * ProviderRevision, which its controller deletes in ordinary work. The Provider above that is the one to protect.
 */
export async function valuableOwners({ api, everyCrd, note }: Cluster): Promise<ValuableOwner[]> {
  const lists = new Map<ApiPath, Promise<OwnersByUid>>();

  function ownersIn(path: ApiPath, noun: string): Promise<OwnersByUid> {
    const read = async (): Promise<OwnersByUid> => {
      try {
        return new Map(await listMetadata(api, path, ({ uid, ownerReferences }) => [uid, ownerReferences ?? []]));
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        note(`${noun} could not be listed, so some kinds may be missing from the proposal for protectObjects`);
        return new Map();
      }
    };
    const list = lists.get(path) ?? read();
    lists.set(path, list);
    return list;
  }

  async function ownersOf({ apiVersion, kind, uid }: OwnerReference, crd?: Crd): Promise<OwnerReference[]> {
    if (apiVersion === 'apps/v1' && kind === 'StatefulSet') {
      return (await ownersIn(STATEFUL_SETS, 'StatefulSets')).get(uid) ?? [];
    }
    const [version] = crd ? readableVersions(crd) : [];
    return crd && version ? ((await ownersIn(collectionPath(crd, version), crd.metadata.name)).get(uid) ?? []) : [];
  }

  /** `seen` ends a circle of owners. */
  async function topmost(references: OwnerReference[], seen: string[] = []): Promise<string[]> {
    const tops: string[] = [];
    for (const reference of references.filter(({ uid }) => !seen.includes(uid))) {
      const group = groupOf(reference.apiVersion);
      const crd = everyCrd.find(({ spec }) => spec.group === group && spec.names.kind === reference.kind);
      const above = await topmost(await ownersOf(reference, crd), [...seen, reference.uid]);
      tops.push(...(above.length > 0 || !crd ? above : [crd.metadata.name]));
    }
    return [...new Set(tops)];
  }

  const found = new Map<string, ValuableOwner>();
  const dependents = {
    volumeClaims: [...(await ownersIn(CLAIMS, 'volume claims')).values()],
    crds: everyCrd.map(({ metadata }) => metadata.ownerReferences ?? []),
  };
  for (const what of ['volumeClaims', 'crds'] as const) {
    for (const references of dependents[what]) {
      for (const crd of await topmost(references)) {
        const owner = found.get(crd) ?? { crd, volumeClaims: 0, crds: 0 };
        found.set(crd, { ...owner, [what]: owner[what] + 1 });
      }
    }
  }
  return [...found.values()].sort((a, b) => a.crd.localeCompare(b.crd));
}
