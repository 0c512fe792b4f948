import type { Api } from '../client/api.ts';
import { findCrd } from '../cluster/crds.ts';
import { groupOf, resourceName } from '../cluster/discovery.ts';
import { listOwned, type Owned, type OwnedObjects, type Unlisted } from '../cluster/owned.ts';
import { objectName, usesConversionWebhook } from '../kube/crd.ts';
import { countOf } from '../kube/text.ts';
import type { Crd, OwnerReference } from '../kube/types.ts';
import type { Progress } from '../util/progress.ts';

export interface KindCount {
  kind: string;
  /** As kubectl names it, such as `deployments.apps`. */
  resource: string;
  count: number;
}

/** What the garbage collector would delete after a CRD's objects. */
export interface Dependents {
  total: number;
  /** The most numerous first. */
  kinds: KindCount[];
  /** What could not be listed, and so may hold more. */
  unlisted: Unlisted[];
}

const UNLISTED_SHOWN = 5;
/** Deleting one of these deletes objects that no owner reference leads to. */
const CONTENTS: Record<string, string> = {
  namespaces: ' (with all that is inside)',
  'customresourcedefinitions.apiextensions.k8s.io': ' (with all objects)',
};

/** The dependents of each CRD, by its name, if all of `crds` were deleted. One pass over the cluster serves them all. */
export async function countDependents(api: Api, crds: Crd[], progress?: Progress): Promise<Map<string, Dependents>> {
  if (crds.length === 0) return new Map();
  const owned = await listOwned(api, progress);
  const collected = collectedWith(owned, crds);
  return new Map([...collected].map(([name, objects]) => [name, tallyDependents(objects, owned.unlisted)]));
}

/**
 * For each CRD, by its name, the objects that the garbage collector deletes once all of `crds` are deleted. It takes an
 * object when the last of its owners has gone, and then looks at what that object owned. Objects of `crds` are left out.
 */
export function collectedWith({ objects }: OwnedObjects, crds: Crd[]): Map<string, Owned[]> {
  const collected = new Map(crds.map(({ metadata }): [string, Owned[]] => [metadata.name, []]));
  const byUid = new Map(crds.map((crd) => [crd.metadata.uid, crd]));
  const byKind = new Map<string, Crd[]>();
  for (const crd of crds) byKind.set(crd.spec.names.kind, [...(byKind.get(crd.spec.names.kind) ?? []), crd]);
  /** By uid, the names of the CRDs whose deletion leads to that object's. */
  const causes = new Map<string, string[]>();
  const causesOf = (reference: OwnerReference, object: Owned): string[] | undefined => {
    const candidates = [...(byKind.get(reference.kind) ?? []), byUid.get(reference.uid)];
    const crd = candidates.find((candidate) => candidate && leadsTo(candidate, reference, object));
    return crd ? [crd.metadata.name] : causes.get(reference.uid);
  };
  const others = objects.filter((object) => !collected.has(resourceOf(object)));
  // Each round goes at least one level further down.
  for (let known = -1; known < causes.size; ) {
    known = causes.size;
    for (const object of others.filter(({ uid }) => !causes.has(uid))) {
      const owners = object.ownerReferences.map((reference) => causesOf(reference, object));
      if (owners.includes(undefined)) continue;
      const names = [...new Set(owners.flatMap((cause) => cause ?? []))];
      causes.set(object.uid, names);
      for (const name of names) collected.get(name)?.push(object);
    }
  }
  return collected;
}

/** Whether `dependent`'s reference is to the CRD itself or to one of its objects. */
export function leadsTo(
  { metadata, spec }: Crd,
  reference: OwnerReference,
  dependent: { namespace?: string },
): boolean {
  if (reference.uid === metadata.uid) return true;
  if (reference.kind !== spec.names.kind || groupOf(reference.apiVersion) !== spec.group) return false;
  // The collector ignores a reference from a cluster-scoped object to a namespaced one.
  return spec.scope === 'Cluster' || dependent.namespace !== undefined;
}

/** The objects of other kinds that name the CRD or one of its objects as an owner, with or without other owners. */
export function directDependents(objects: Owned[], crd: Crd): Owned[] {
  return objects.filter(
    (object) =>
      object.ownerReferences.some((reference) => leadsTo(crd, reference, object)) &&
      resourceOf(object) !== crd.metadata.name,
  );
}

/** "Secret default/db-password". */
export function dependentName(dependent: Owned): string {
  return `${dependent.kind} ${objectName(dependent)}`;
}

export function resourceOf({ apiVersion, resource }: Owned): string {
  return resourceName({ apiVersion, name: resource });
}

export function tallyDependents(objects: Owned[], unlisted: Unlisted[] = []): Dependents {
  return tallyKinds(
    objects.map((object) => ({ kind: object.kind, resource: resourceOf(object), count: 1 })),
    unlisted,
  );
}

/** Adds up the tallies of one pass over the cluster. An object with owners in two of them counts twice. */
export function sumDependents(tallies: Dependents[]): Dependents {
  return tallyKinds(
    tallies.flatMap(({ kinds }) => kinds),
    tallies[0]?.unlisted ?? [],
  );
}

function tallyKinds(counts: KindCount[], unlisted: Unlisted[]): Dependents {
  const kinds = new Map<string, KindCount>();
  for (const { kind, resource, count } of counts) {
    kinds.set(resource, { kind, resource, count: (kinds.get(resource)?.count ?? 0) + count });
  }
  const sorted = [...kinds.values()].sort((a, b) => b.count - a.count || (a.resource < b.resource ? -1 : 1));
  return { total: sorted.reduce((total, { count }) => total + count, 0), kinds: sorted, unlisted };
}

/** "3 Secrets, 1 PersistentVolumeClaim". */
export function kindsText({ kinds }: Dependents): string {
  const texts = kinds.map(({ kind, resource, count }) => {
    const named = { spec: { names: { kind, plural: resource.split('.')[0] } } } as Crd;
    return `${countOf(named, count)}${CONTENTS[resource] ?? ''}`;
  });
  return texts.join(', ');
}

/** Nothing if there are no dependents and everything could be listed. */
export function dependentsSentences(dependents: Dependents): string[] {
  const taken = `the garbage collector would also delete what its objects own, and no copy holds these dependents: ${kindsText(dependents)}`;
  return [...(dependents.total > 0 ? [taken] : []), ...unlistedSentences(dependents.unlisted)];
}

export function unlistedSentences(unlisted: Unlisted[]): string[] {
  const sentence = (matching: Unlisted[], cause: string): string[] => {
    if (matching.length === 0) return [];
    const names = matching.slice(0, UNLISTED_SHOWN).map(({ resource }) => resource);
    const more = matching.length > names.length ? ` and ${matching.length - names.length} more` : '';
    return [`dependents may have been missed, because ${cause} ${names.join(', ')}${more}`];
  };
  const forbidden = unlisted.filter(({ reason }) => reason === 'forbidden');
  const failed = unlisted.filter(({ reason }) => reason !== 'forbidden');
  return [...sentence(forbidden, 'you may not list'), ...sentence(failed, 'the API server could not list')];
}

/**
 * Those of `unlisted` that may hold dependents of these CRDs' objects. An aggregated API server that is down is passed
 * over, and so is another group's CRD whose conversion webhook is: neither may stand in the way of a recovery.
 */
export async function mayHideDependents(api: Api, unlisted: Unlisted[], crds: Crd[]): Promise<Unlisted[]> {
  const suspects: Unlisted[] = [];
  for (const one of unlisted.filter(({ reason }) => reason !== 'unavailable')) {
    const crd = one.reason === 'failed' && !one.resource.includes('/') ? await findCrd(api, one.resource) : undefined;
    const isUnrelated = crd && usesConversionWebhook(crd) && !crds.some(({ spec }) => spec.group === crd.spec.group);
    if (!isUnrelated) suspects.push(one);
  }
  return suspects;
}
