/** Reading and changing the holds. None of it needs the server, and with no install there are no holds. */
import { type Api, MERGE_PATCH } from '../../client/api.ts';
import { type List, METADATA } from '../../client/list.ts';
import { corePath, subPath } from '../../client/paths.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import type { KubeObject, ObjectMeta } from '../../kube/types.ts';
import { formatHolds, HOLDS_SELECTOR, type Hold, isHoldKey, parseHolds } from './format.ts';

/** `namespace` is the install's. */
export async function listHolds(api: Api, namespace: string): Promise<Hold[]> {
  const accounts = await listAccounts(api, namespace);
  return accounts.flatMap(({ annotations }) => [...parseHolds(annotations).values()]);
}

/**
 * Ends the holds of these CRDs, or `only` one kind, and returns them as they were. With the hold on dependents gone,
 * the garbage collector takes what was kept.
 */
export async function releaseHolds(
  api: Api,
  namespace: string,
  crds: string[],
  only?: 'callers' | 'dependents',
): Promise<Hold[]> {
  const released: Hold[] = [];
  const ending = {
    ...(only !== 'dependents' && { callers: [] }),
    ...(only !== 'callers' && { deleting: undefined, lost: undefined }),
  };
  for (const { name } of await listAccounts(api, namespace)) {
    const ended = await changeHolds(api, { namespace, name }, (holds) => {
      const found = crds.flatMap((crd) => holds.get(crd) ?? []);
      for (const hold of found) holds.set(hold.crd, { ...hold, ...ending });
      return found;
    });
    released.push(...ended);
  }
  return released;
}

/** `edit` changes the holds in place. It runs again if someone else wrote first. */
export function changeHolds<T>(
  api: Api,
  account: { namespace: string; name: string },
  edit: (holds: Map<string, Hold>) => T,
): Promise<T> {
  const path = subPath(corePath(account.namespace, 'serviceaccounts'), account.name);
  return retryConflicts(async () => {
    const { annotations = {}, resourceVersion } = (await api.json<KubeObject>({ path })).metadata;
    const holds = parseHolds(annotations);
    const result = edit(holds);
    const wanted = formatHolds(holds.values());
    const changes = Object.keys({ ...annotations, ...wanted })
      .filter((key) => isHoldKey(key) && annotations[key] !== wanted[key])
      .map((key) => [key, wanted[key] ?? null]);
    if (changes.length > 0) {
      const body = { metadata: { resourceVersion, annotations: Object.fromEntries(changes) } };
      await api.text({ method: 'PATCH', path, contentType: MERGE_PATCH, body, accept: METADATA });
    }
    return result;
  });
}

async function listAccounts(api: Api, namespace: string): Promise<ObjectMeta[]> {
  const request = { path: corePath(namespace, 'serviceaccounts'), query: { labelSelector: HOLDS_SELECTOR } };
  return ((await api.json<List<KubeObject>>(request)).items ?? []).map(({ metadata }) => metadata);
}
