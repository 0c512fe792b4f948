import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { ApiError, ifFound } from '../client/errors.ts';
import { type ApiPath, apiPath, subPath } from '../client/paths.ts';
import { CONCURRENCY } from '../util/progress.ts';

/** A kind of object that the API server serves, such as `deployments` at `apps/v1`. */
export interface ApiResource {
  apiVersion: string;
  name: string;
  kind: string;
  namespaced: boolean;
  verbs?: string[];
  storageVersionHash?: string;
}

export interface Discovered {
  /** Each resource once, at the most preferred version that has it. */
  resources: ApiResource[];
  /** The API versions that did not answer, usually because an aggregated API server is down. */
  failed: { apiVersion: string; error: ApiError }[];
}

export function groupOf(apiVersion: string): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

/** As kubectl names it: `secrets`, `deployments.apps`. For a custom resource that is the name of its CRD. */
export function resourceName({ apiVersion, name }: Pick<ApiResource, 'apiVersion' | 'name'>): string {
  const group = groupOf(apiVersion);
  return group ? `${name}.${group}` : name;
}

/** A resource's objects in one namespace, or in all of them. */
export function resourcePath(resource: Pick<ApiResource, 'apiVersion' | 'name'>, namespace?: string): ApiPath {
  return subPath(apiVersionPath(resource.apiVersion), ...(namespace ? ['namespaces', namespace] : []), resource.name);
}

function apiVersionPath(apiVersion: string): ApiPath {
  return subPath(apiVersion.includes('/') ? apiPath`/apis` : apiPath`/api`, ...apiVersion.split('/', 2));
}

/** The resources that are served at `apiVersion`, without subresources. */
export async function discoverVersion(api: Api, apiVersion: string, signal?: AbortSignal): Promise<ApiResource[]> {
  const { resources } = await api.json<{ resources?: ApiResource[] }>({ path: apiVersionPath(apiVersion), signal });
  return (resources ?? []).filter(({ name }) => !name.includes('/')).map((resource) => ({ ...resource, apiVersion }));
}

/** Every group's resources, or only those of `options.groups`. */
export async function discoverAll(
  api: Api,
  options: { groups?: Set<string>; signal?: AbortSignal } = {},
): Promise<Discovered> {
  const { signal } = options;
  const { groups } = await api.json<{ groups: { versions: { groupVersion: string }[] }[] }>({
    path: apiPath`/apis`,
    signal,
  });
  const apiVersions = [
    'v1',
    ...groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion)),
  ].filter((apiVersion) => options.groups?.has(groupOf(apiVersion)) ?? true);
  const failed: Discovered['failed'] = [];
  const discover = async (apiVersion: string): Promise<ApiResource[]> => {
    try {
      // A version is not found if its last CRD has just been deleted.
      return (await ifFound(discoverVersion(api, apiVersion, signal))) ?? [];
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      failed.push({ apiVersion, error });
      return [];
    }
  };
  const byName = new Map<string, ApiResource>();
  for (const resource of (await pMap(apiVersions, discover, { concurrency: CONCURRENCY })).flat()) {
    if (!byName.has(resourceName(resource))) byName.set(resourceName(resource), resource);
  }
  return { resources: [...byName.values()], failed };
}
