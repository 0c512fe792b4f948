import pMap from 'p-map';
import type { OwnerReference } from '../kube/types.ts';
import { CONCURRENCY, type Progress } from '../util/progress.ts';
import type { Api } from './api.ts';
import { type ApiResource, discoverAll, resourceName, resourcePath } from './discovery.ts';
import { ApiError, hasCode } from './errors.ts';
import { listPages } from './list.ts';
import { type ApiPath, subPath } from './paths.ts';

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
  /** `unavailable`: nobody can read it for now, the garbage collector included. */
  reason: 'forbidden' | 'unavailable' | 'failed';
}

export interface OwnedObjects {
  objects: Owned[];
  unlisted: Unlisted[];
}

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
  const list = async (resource: ApiResource): Promise<Owned[]> => {
    try {
      return await listOwnedOf(api, resource);
    } catch (error) {
      if (!(error instanceof ApiError) || error.code === 401) throw error;
      // Discovery listed it a moment ago, so a 404 means that it has just stopped being served.
      if (error.code !== 404) unlisted.push({ resource: resourceName(resource), reason: reasonOf(error) });
      return [];
    } finally {
      progress?.('looking for dependents', ++done, collected.length);
    }
  };
  const objects = (await pMap(collected, list, { concurrency: CONCURRENCY })).flat();
  return { objects, unlisted: unlisted.sort((a, b) => (a.resource < b.resource ? -1 : 1)) };
}

export function ownedPath({ apiVersion, resource, namespace, name }: Owned): ApiPath {
  return subPath(resourcePath({ apiVersion, name: resource }, namespace), name);
}

async function listOwnedOf(api: Api, resource: ApiResource): Promise<Owned[]> {
  const { apiVersion, kind } = resource;
  const owned: Owned[] = [];
  for await (const page of listPages(api, resourcePath(resource), { metadataOnly: true })) {
    for (const { metadata } of page.objects) {
      const { namespace, name, uid = '', ownerReferences } = metadata;
      if (!ownerReferences?.length) continue;
      owned.push({ apiVersion, kind, resource: resource.name, namespace, name, uid, ownerReferences });
    }
  }
  return owned;
}

function reasonOf(error: ApiError): Unlisted['reason'] {
  if (error.code === 403) return 'forbidden';
  return /conversion webhook for|request to convert CR/.test(error.message) ? 'unavailable' : 'failed';
}
