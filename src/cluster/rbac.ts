export interface PolicyRule {
  apiGroups?: string[];
  resources?: string[];
  verbs: string[];
}

/**
 * The groups with a dot that Kubernetes itself serves. A CRD's group must have a dot, so the others need no list.
 * Not all of `*.k8s.io` is built in: Gateway API and volume snapshots, for example, are CRDs.
 * The chart's admission policy has the same list, and a test holds the two together.
 */
export const BUILT_IN_GROUPS = [
  'admissionregistration.k8s.io',
  'apiextensions.k8s.io',
  'apiregistration.k8s.io',
  'authentication.k8s.io',
  'authorization.k8s.io',
  'certificates.k8s.io',
  'coordination.k8s.io',
  'custom.metrics.k8s.io',
  'discovery.k8s.io',
  'events.k8s.io',
  'external.metrics.k8s.io',
  'flowcontrol.apiserver.k8s.io',
  'internal.apiserver.k8s.io',
  'metrics.k8s.io',
  'networking.k8s.io',
  'node.k8s.io',
  'rbac.authorization.k8s.io',
  'resource.k8s.io',
  'scheduling.k8s.io',
  'storage.k8s.io',
  'storagemigration.k8s.io',
];

/** Whether the chart's admission policy lets the server grant itself the objects of the CRD with this name. */
export function isGrantable(crdName: string): boolean {
  const { group } = splitName(crdName);
  return group.includes('.') && !BUILT_IN_GROUPS.includes(group);
}

/** `list` and `watch` on the objects of these CRDs. The order is fixed, so that replicas agree on it. */
export function rulesToRead(crdNames: Iterable<string>): PolicyRule[] {
  const plurals = new Map<string, string[]>();
  for (const { plural, group } of [...new Set(crdNames)].map(splitName)) {
    plurals.set(group, [...(plurals.get(group) ?? []), plural]);
  }
  return [...plurals.keys()]
    .sort()
    .map((group) => ({ apiGroups: [group], resources: plurals.get(group)?.sort(), verbs: ['list', 'watch'] }));
}

/** Each PLURAL.GROUP that the rules allow to be listed and watched. A wildcard is not expanded. */
export function readableIn(rules: PolicyRule[]): Set<string> {
  const reading = rules.filter(({ verbs }) => verbs.includes('list') && verbs.includes('watch'));
  return new Set(
    reading.flatMap(({ apiGroups = [], resources = [] }) =>
      apiGroups.flatMap((group) => resources.map((plural) => `${plural}.${group}`)),
    ),
  );
}

function splitName(crdName: string): { plural: string; group: string } {
  const dot = crdName.indexOf('.');
  return { plural: crdName.slice(0, dot), group: crdName.slice(dot + 1) };
}
