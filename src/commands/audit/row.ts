import { argoCdOwner, helmOwner, releaseTitle } from '../../kube/ownership.ts';
import type { Crd, ObjectMeta } from '../../kube/types.ts';
import { deletionProtection, settingsFor } from '../../verdict/policy/policy.ts';
import type { Guard } from '../shared/guard.ts';

export interface CrdOwner {
  type: 'helm' | 'argocd' | 'reference';
  name: string;
}

/** What the server does about deleting the CRD while it has objects, for a user with no exception. */
export type Protection = 'enforce' | 'warn' | 'none' | 'unknown';

export interface AuditRow {
  crd: string;
  /** Null if they could not be counted. */
  objects: number | null;
  owners: CrdOwner[];
  protection: Protection;
}

export function ownersOf(metadata: ObjectMeta): CrdOwner[] {
  const release = helmOwner(metadata);
  const application = argoCdOwner(metadata);
  return [
    ...(release ? [{ type: 'helm', name: releaseTitle(release) } as const] : []),
    ...(application ? [{ type: 'argocd', name: application } as const] : []),
    ...(metadata.ownerReferences ?? []).map(
      ({ kind, name }): CrdOwner => ({ type: 'reference', name: `${kind}/${name}` }),
    ),
  ];
}

/** For a server that answers. */
export function protectionOf({ metadata }: Crd, { install, policy }: Guard): Protection {
  if (install === 'absent') return 'none';
  if (install === 'unknown' || !policy) return 'unknown';
  return deletionProtection(settingsFor(policy, metadata.name, {}));
}
