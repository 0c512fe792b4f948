import type { Api } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { VALIDATING_WEBHOOKS } from '../client/paths.ts';
import type { ServiceReference } from '../kube/types.ts';

/** It has this name whatever the install is called, and no match condition of the chart's own. */
const GUARD_WEBHOOK = 'deletes.crd-keeper.internal';

/** How the API server's errors name any of crd-keeper's webhooks. */
export const DENIED_BY_GUARD = /admission webhook "[a-z-]+\.crd-keeper\.internal" denied the request: /;
export const GUARD_UNREACHABLE = /failed calling webhook "[a-z-]+\.crd-keeper\.internal"/;

export interface Install {
  name: string;
  namespace: string;
  hasCaBundle: boolean;
  /** The names of the operator's match conditions, which may exempt any CRD or user. */
  conditions: string[];
}

interface InstalledWebhooks {
  webhooks?: {
    name: string;
    clientConfig: { service?: ServiceReference; caBundle?: string };
    matchConditions?: { name: string }[];
  }[];
}

/** The install that is registered with the API server, under any name and in any namespace. */
export async function findInstall(api: Api): Promise<Install | undefined> {
  for await (const { objects } of listPages<InstalledWebhooks>(api, VALIDATING_WEBHOOKS)) {
    const guard = objects.flatMap(({ webhooks }) => webhooks ?? []).find(({ name }) => name === GUARD_WEBHOOK);
    const { service, caBundle } = guard?.clientConfig ?? {};
    if (!service) continue;
    const conditions = guard?.matchConditions?.map(({ name }) => name) ?? [];
    return { name: service.name, namespace: service.namespace, hasCaBundle: Boolean(caBundle), conditions };
  }
  return undefined;
}
