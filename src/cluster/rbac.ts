export interface PolicyRule {
  apiGroups?: string[];
  resources?: string[];
  verbs: string[];
}

/**
 * How Kubernetes names its own groups with a dot, so that one which a later release adds is covered already. Deeper
 * names, such as gateway.networking.k8s.io, are those of CRDs. The chart's `_groups.tpl` has the same rule.
 */
const RESERVED_GROUP = /^[^.]+(\.(apiserver|authorization|metrics))?\.k8s\.io$/;

/** Groups with a reserved name that are known to belong to CRDs. */
export const KNOWN_CRD_GROUPS = [
  'aadpodidentity.k8s.io',
  'about.k8s.io',
  'app.k8s.io',
  'autoscaling.k8s.io',
  'awsprovider.k8s.io',
  'azureprovider.k8s.io',
  'certmanager.k8s.io',
  'cluster.k8s.io',
  'clusterregistry.k8s.io',
  'externaldns.k8s.io',
  'kops.k8s.io',
  'migration.k8s.io',
  'objectstorage.k8s.io',
  'prow.k8s.io',
  'servicecatalog.k8s.io',
  'sparkoperator.k8s.io',
];

/** Whether the chart's admission policy lets the server grant itself the objects of the CRD with this name. */
export function isGrantable(crdName: string): boolean {
  const { group } = splitName(crdName);
  return group.includes('.') && (!RESERVED_GROUP.test(group) || KNOWN_CRD_GROUPS.includes(group));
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

export function splitName(crdName: string): { plural: string; group: string } {
  const dot = crdName.indexOf('.');
  return { plural: crdName.slice(0, dot), group: crdName.slice(dot + 1) };
}
