import { covers } from '../../cluster/protection.ts';
import { isGrantable } from '../../cluster/rbac.ts';
import type { Crd } from '../../kube/types.ts';
import { matchesPattern } from '../../util/patterns.ts';
import type { ClusterCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';
import { entriesIn, valueName } from '../protected-objects.ts';

/** The API server accepts any name in an admission policy, so a wrong one protects nothing, and in silence. */
export const protectionUnmatched: ClusterCheck = {
  subject: 'protectObjects',
  async run(cluster): Promise<AuditFinding[]> {
    const { everyCrd } = cluster;
    // A whole name may also be that of a built-in resource, which the policy protects like any other.
    const entries = (await entriesIn(cluster))?.filter(({ pattern }) => pattern.includes('*') || isGrantable(pattern));
    return (entries ?? [])
      .filter((entry) => !everyCrd.some(({ metadata }) => covers(entry, metadata.name)))
      .map((entry) => {
        const meant = everyCrd.filter((crd) => otherNames(crd).some((name) => matchesPattern(entry.pattern, name)));
        return {
          id: 'protection-unmatched',
          message: `${entry.pattern} in ${valueName(entry)} matches no CRD, so it protects nothing`,
          fix:
            meant.length > 0
              ? `Write ${meant.map(({ metadata }) => metadata.name).join(' and ')} in its place`
              : 'Write a name that "kubectl get crd" shows, or take the entry out',
        };
      });
  },
};

/** What kubectl prints or accepts for the CRD's objects, and the group by itself. */
function otherNames({ spec: { names, group } }: Crd): string[] {
  const aliases = [names.kind.toLowerCase(), names.singular, ...(names.shortNames ?? [])];
  return [group, ...aliases.flatMap((alias) => (alias ? `${alias}.${group}` : []))];
}
