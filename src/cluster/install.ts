import type { Api } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { VALIDATING_WEBHOOKS } from '../client/paths.ts';
import type { ServiceReference } from '../kube/types.ts';

/** It has this name whatever the install is called, and no match condition of the chart's own. */
const GUARD_WEBHOOK = 'deletes.crd-keeper.internal';
export const UPDATE_WEBHOOK = 'crds.crd-keeper.internal';
const CHARTS_CONDITION = 'could-harm';

/** What the chart has the API server send to each webhook. */
const GUARDED: [webhook: string, operation: string, resource: string][] = [
  [GUARD_WEBHOOK, 'DELETE', 'customresourcedefinitions'],
  [UPDATE_WEBHOOK, 'UPDATE', 'customresourcedefinitions'],
  [UPDATE_WEBHOOK, 'UPDATE', 'customresourcedefinitions/status'],
];

/** How the API server's errors name any of crd-keeper's webhooks. */
export const DENIED_BY_GUARD = /admission webhook "[a-z-]+\.crd-keeper\.internal" denied the request: /;
export const GUARD_UNREACHABLE = /failed calling webhook "[a-z-]+\.crd-keeper\.internal"/;

export interface Install {
  name: string;
  namespace: string;
  hasCaBundle: boolean;
  /** The names of the operator's match conditions, which may exempt any CRD or user. */
  conditions: string[];
  /** How the webhooks differ from the chart's, in a way that lets changes go unchecked. */
  edit?: string;
}

interface Webhook {
  name: string;
  clientConfig: { service?: ServiceReference; caBundle?: string };
  rules?: { apiGroups: string[]; apiVersions: string[]; resources: string[]; operations: string[]; scope?: string }[];
  objectSelector?: object;
  matchConditions?: { name: string; expression: string }[];
}

/** The install that is registered with the API server, under any name and in any namespace. */
export async function findInstall(api: Api): Promise<Install | undefined> {
  for await (const { objects } of listPages<{ webhooks?: Webhook[] }>(api, VALIDATING_WEBHOOKS)) {
    for (const { webhooks = [] } of objects) {
      const guard = webhooks.find(({ name }) => name === GUARD_WEBHOOK);
      if (!guard?.clientConfig.service) continue;
      const { service, caBundle } = guard.clientConfig;
      const conditions = guard.matchConditions?.map(({ name }) => name) ?? [];
      const edit = editOf(webhooks, guard);
      return { name: service.name, namespace: service.namespace, hasCaBundle: Boolean(caBundle), conditions, edit };
    }
  }
  return undefined;
}

/** The probe is an update of one CRD, so it speaks for deletes and for other CRDs only while this finds nothing. */
function editOf(webhooks: Webhook[], guard: Webhook): string | undefined {
  for (const [name, operation, resource] of GUARDED) {
    const webhook = webhooks.find((one) => one.name === name);
    if (!webhook) return `${name} is missing`;
    if (!isSent(webhook, operation, resource)) return `${name} lacks its rule for ${operation} of ${resource}`;
    if (Object.keys(webhook.objectSelector ?? {}).length > 0) return `${name} has an objectSelector`;
    const differ = `${name} and ${guard.name} differ in their`;
    if (addressOf(webhook) !== addressOf(guard)) return `${differ} Service`;
    if (addedConditions(webhook) !== addedConditions(guard)) return `${differ} match conditions`;
  }
  return undefined;
}

function isSent({ rules = [] }: Webhook, operation: string, resource: string): boolean {
  const has = (values: string[], value: string): boolean => values.includes(value) || values.includes('*');
  return rules.some(
    ({ apiGroups, apiVersions, resources, operations, scope }) =>
      has(apiGroups, 'apiextensions.k8s.io') &&
      has(apiVersions, 'v1') &&
      has(operations, operation) &&
      resources.includes(resource) &&
      scope !== 'Namespaced',
  );
}

function addressOf({ clientConfig: { service } }: Webhook): string {
  return `${service?.namespace}/${service?.name}:${service?.port}`;
}

function addedConditions({ matchConditions = [] }: Webhook): string {
  const added = matchConditions.filter(({ name }) => name !== CHARTS_CONDITION);
  return JSON.stringify(added.map(({ expression }) => expression).sort());
}
