import { removedStoredVersions } from '../kube/change.ts';
import { command } from '../kube/command.ts';
import { neverEstablished, servedVersions, storageVersion } from '../kube/crd.ts';
import type { Steps } from '../kube/documents/positions.ts';
import type { Crd, Schema } from '../kube/types.ts';
import { migrateFlags } from '../rules/wording.ts';

/** Something wrong with a manifest itself, whatever objects exist. */
export interface Fault {
  message: string;
  /** Where in the CRD it is, if that is known. */
  steps?: Steps;
}

const APPROVED = 'api-approved.kubernetes.io';

/** The commonest reasons for which the API server refuses a CRD, for when it cannot be asked. */
export function offlineRefusals(after: Crd, before?: Crd): string[] {
  // The API server lets an old CRD keep faults that it would not accept in a new one.
  const tolerated = (check: (crd: Crd) => string[]): string[] =>
    before && check(before).length > 0 ? [] : check(after);
  return [
    ...specFaults(after),
    ...[schemaFaults, unprunedFaults, groupFaults].flatMap(tolerated),
    ...(before ? updateFaults(before, after) : []),
  ];
}

/** No update can change these two, so the CRD has to be replaced. */
function replacementAdvice(before: Crd, { spec }: Crd): string[] {
  const edits = [
    spec.scope !== before.spec.scope && `${spec.scope === 'Cluster' ? 'remove' : 'set'} metadata.namespace`,
    spec.names.kind !== before.spec.names.kind && 'change kind',
  ].filter(Boolean);
  if (edits.length === 0 || neverEstablished(before)) return [];
  const remove = command('crd-keeper', 'delete', before.metadata.name, '--to', './backup', '--keep-dependents');
  return [
    `Only a new CRD can have another scope or kind. First save and delete this one:  ${remove}`,
    `Then apply the new one. In a copy of the saved objects.json, ${edits.join(' and ')}, and run kubectl create -f on it.`,
  ];
}

/** The way forward when the scope or the kind changes, or a version that holds objects is removed. */
export function refusalAdvice(before: Crd, after: Crd): string[] {
  const replacing = replacementAdvice(before, after);
  if (replacing.length > 0) return replacing;
  const removed = removedStoredVersions(before, after);
  if (removed.length === 0) return [];
  const to = storageVersion(after);
  const first = `First apply a CRD that still has ${removed.join(' and ')}, and that also serves ${to}.`;
  const migrate = command('crd-keeper', 'migrate', before.metadata.name, ...migrateFlags(before, to));
  return [...(servedVersions(before).includes(to) ? [] : [first]), `To move the objects off that version:  ${migrate}`];
}

function failing(checks: [boolean, string][]): string[] {
  return checks.filter(([holds]) => !holds).map(([, message]) => message);
}

function specFaults({ metadata, spec }: Crd): string[] {
  const name = `${spec.names.plural}.${spec.group}`;
  const { strategy, webhook } = spec.conversion ?? {};
  const { url, service } = webhook?.clientConfig ?? {};
  return failing([
    [metadata.name === name, `metadata.name must be ${name}`],
    [spec.group.includes('.'), 'spec.group must have a dot'],
    [['Namespaced', 'Cluster'].includes(spec.scope), 'spec.scope must be Namespaced or Cluster'],
    [
      spec.versions.filter(({ storage }) => storage).length === 1,
      'spec.versions must have exactly one storage version',
    ],
    [
      new Set(spec.versions.map((version) => version.name)).size === spec.versions.length,
      'spec.versions has a name twice',
    ],
    strategy === 'Webhook'
      ? [
          !url !== !service && Boolean(webhook?.conversionReviewVersions),
          'spec.conversion.webhook needs conversionReviewVersions, and a clientConfig with either url or service',
        ]
      : [strategy === 'None' && !webhook, 'spec.conversion must have strategy Webhook, or None and no webhook'],
  ]);
}

function updateFaults(before: Crd, after: Crd): string[] {
  const free = neverEstablished(before);
  return [
    ...failing([
      [free || before.spec.scope === after.spec.scope, 'spec.scope cannot be changed'],
      [free || before.spec.names.kind === after.spec.names.kind, 'spec.names.kind cannot be changed'],
    ]),
    ...removedStoredVersions(before, after).map(
      (version) => `${version} is in status.storedVersions, so it must stay in spec.versions`,
    ),
  ];
}

function unprunedFaults({ spec }: Crd): string[] {
  return failing([[!spec.preserveUnknownFields, 'spec.preserveUnknownFields cannot be true']]);
}

function groupFaults({ metadata, spec }: Crd): string[] {
  const reserved = /(^|\.)(k8s|kubernetes)\.io$/.test(spec.group);
  return failing([
    [!reserved || Boolean(metadata.annotations?.[APPROVED]), `this group needs the annotation ${APPROVED}`],
  ]);
}

function schemaFaults({ spec }: Crd): string[] {
  return spec.versions.flatMap(({ name, schema }) => {
    if (!schema?.openAPIV3Schema) return [`version ${name} has no schema.openAPIV3Schema`];
    return nodeFaults(schema.openAPIV3Schema, '').map((fault) => `in the schema of ${name}, ${fault}`);
  });
}

function nodeFaults(node: Schema, path: string): string[] {
  const { type, properties = {}, additionalProperties, items } = node;
  const untyped = node['x-kubernetes-int-or-string'] || node['x-kubernetes-preserve-unknown-fields'];
  const name = path || 'the root';
  return [
    ...failing([
      [Boolean(type || untyped), `${name} has no type`],
      [type !== 'array' || Boolean(items), `${name} has no items`],
    ]),
    ...Object.entries(properties).flatMap(([key, child]) => nodeFaults(child, path ? `${path}.${key}` : key)),
    ...[items, additionalProperties].flatMap((child) =>
      typeof child === 'object' ? nodeFaults(child, `${path}[*]`) : [],
    ),
  ];
}
