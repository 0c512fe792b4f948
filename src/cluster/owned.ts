import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { ApiError, hasCode } from '../client/errors.ts';
import { listPages } from '../client/list.ts';
import { type ApiPath, subPath } from '../client/paths.ts';
import { readableVersions } from '../kube/crd.ts';
import { detachedReferences } from '../kube/detached.ts';
import type { OwnerReference } from '../kube/types.ts';
import { CONCURRENCY, type Progress } from '../util/progress.ts';
import { findCrd } from './crds.ts';
import { type ApiResource, discoverAll, resourceName, resourcePath } from './discovery.ts';

/** An object of any kind that has owners. */
export interface Owned {
  apiVersion: string;
  kind: string;
  /** The plural name in its URL, such as `secrets`. */
  resource: string;
  namespace?: string;
  name: string;
  uid: string;
  ownerReferences: OwnerReference[];
}

/** A resource, or a whole API version, whose objects could not be listed. */
export interface Unlisted {
  resource: string;
  /** `unavailable`: its aggregated API server, such as metrics-server, is down. */
  reason: 'forbidden' | 'unavailable' | 'failed';
}

export interface OwnedObjects {
  objects: Owned[];
  /** The objects that crd-keeper has detached, each with the references that it took off. */
  detached: Owned[];
  unlisted: Unlisted[];
}

type Listed = Pick<OwnedObjects, 'objects' | 'detached'>;

/** The garbage collector passes over Events, and over any resource that lacks one of these verbs. */
const COLLECTED_VERBS = ['list', 'watch', 'delete'];
const EVENTS = ['events', 'events.events.k8s.io'];

/** Every object in the cluster that has an owner. No index leads from an owner to its dependents, so all are listed. */
export async function listOwned(api: Api, progress?: Progress): Promise<OwnedObjects> {
  const { resources, failed } = await discoverAll(api);
  const collected = resources.filter(
    (resource) =>
      COLLECTED_VERBS.every((verb) => resource.verbs?.includes(verb)) && !EVENTS.includes(resourceName(resource)),
  );
  const unlisted = failed.map(({ apiVersion, error }): Unlisted => {
    return { resource: apiVersion, reason: hasCode(error, 503) ? 'unavailable' : reasonOf(error) };
  });
  let done = 0;
  const list = async (resource: ApiResource): Promise<Listed> => {
    try {
      return await listAtAnyVersion(api, resource);
    } catch (error) {
      if (!(error instanceof ApiError) || error.code === 401) throw error;
      // Discovery listed it a moment ago, so a 404 means that it has just stopped being served.
      if (error.code !== 404) unlisted.push({ resource: resourceName(resource), reason: reasonOf(error) });
      return { objects: [], detached: [] };
    } finally {
      progress?.('looking for dependents', ++done, collected.length);
    }
  };
  const listed = await pMap(collected, list, { concurrency: CONCURRENCY });
  return {
    objects: listed.flatMap(({ objects }) => objects),
    detached: listed.flatMap(({ detached }) => detached),
    unlisted: unlisted.sort((a, b) => (a.resource < b.resource ? -1 : 1)),
  };
}

export function ownedPath({ apiVersion, resource, namespace, name }: Owned): ApiPath {
  return subPath(resourcePath({ apiVersion, name: resource }, namespace), name);
}

/** A conversion webhook is often stopped with its controller. Objects can then be read only at the version stored. */
async function listAtAnyVersion(api: Api, resource: ApiResource): Promise<Listed> {
  try {
    return await listOwnedOf(api, resource);
  } catch (error) {
    const crd = hasCode(error, 500, 504) ? await findCrd(api, resourceName(resource)) : undefined;
    const apiVersions = crd ? readableVersions(crd).map((version) => `${crd.spec.group}/${version}`) : [];
    for (const apiVersion of apiVersions.filter((other) => other !== resource.apiVersion)) {
      const listed = await listOwnedOf(api, { ...resource, apiVersion }).catch(() => undefined);
      if (listed) return listed;
    }
    throw error;
  }
}

async function listOwnedOf(api: Api, resource: ApiResource): Promise<Listed> {
  const { apiVersion, kind } = resource;
  const listed: Listed = { objects: [], detached: [] };
  for await (const page of listPages(api, resourcePath(resource), { metadataOnly: true })) {
    for (const { metadata } of page.objects) {
      const { namespace, name, uid = '', ownerReferences = [] } = metadata;
      const object = { apiVersion, kind, resource: resource.name, namespace, name, uid };
      if (ownerReferences.length > 0) listed.objects.push({ ...object, ownerReferences });
      const detached = detachedReferences(metadata);
      if (detached.length > 0) listed.detached.push({ ...object, ownerReferences: detached });
    }
  }
  return listed;
}

function reasonOf({ code }: ApiError): Unlisted['reason'] {
  return code === 403 ? 'forbidden' : 'failed';
}
