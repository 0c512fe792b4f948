import { argoCdOwner, fluxKustomization, fluxOwner, helmOwner, releaseTitle } from '../kube/ownership.ts';
import type { Crd, ObjectMeta } from '../kube/types.ts';
import { openApproval } from '../verdict/approval.ts';
import { deletionProtection, settingsFor } from '../verdict/policy/policy.ts';
import { waiverFor, waiversFor } from '../verdict/waivers.ts';
import type { Cluster } from './check.ts';

export interface CrdOwner {
  type: 'helm' | 'flux' | 'argocd' | 'reference';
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
  /** What turns the policy's `enforce` into `warn` for now. */
  liftedBy?: 'approval' | 'waiver';
}

export function ownersOf(metadata: ObjectMeta): CrdOwner[] {
  const release = helmOwner(metadata);
  const flux = { HelmRelease: fluxOwner(metadata), Kustomization: fluxKustomization(metadata) };
  const application = argoCdOwner(metadata);
  return [
    ...(release ? [{ type: 'helm', name: releaseTitle(release) } as const] : []),
    ...Object.entries(flux).flatMap(([kind, owner]): CrdOwner[] =>
      owner ? [{ type: 'flux', name: `${kind}/${releaseTitle(owner)}` }] : [],
    ),
    ...(application ? [{ type: 'argocd', name: application } as const] : []),
    ...(metadata.ownerReferences ?? []).map(
      ({ kind, name }): CrdOwner => ({ type: 'reference', name: `${kind}/${name}` }),
    ),
  ];
}

export function protectionOf(crd: Crd, { guard, server, now }: Cluster): Pick<AuditRow, 'protection' | 'liftedBy'> {
  const { install, policy } = guard;
  if (install === 'absent') return { protection: 'none' };
  if (install === 'unknown' || server.state === 'not-answering' || !policy) return { protection: 'unknown' };
  const { name } = crd.metadata;
  const protection = deletionProtection(settingsFor(policy, name, {}));
  if (protection !== 'enforce') return { protection };
  if (waiverFor({ rule: 'objects-deleted' }, crd, waiversFor(policy, name, now))) {
    return { protection: 'warn', liftedBy: 'waiver' };
  }
  const isApproved = openApproval(crd, policy, now)?.operation === 'delete';
  return isApproved ? { protection: 'warn', liftedBy: 'approval' } : { protection };
}
