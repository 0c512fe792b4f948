import { helmOwner } from '../../kube/ownership.ts';
import type { Crd, ObjectMeta } from '../../kube/types.ts';
import { settingsFor } from '../../verdict/policy/policy.ts';
import type { Guard } from '../shared/guard.ts';

export interface Owner {
  type: 'helm' | 'argocd' | 'reference';
  name: string;
}

/** What the webhook does about deleting the CRD while it has objects, for a user with no exception. */
export type Protection = 'enforce' | 'warn' | 'none' | 'unknown';

export interface Row {
  crd: string;
  /** Null if they could not be counted. */
  objects: number | null;
  owners: Owner[];
  protection: Protection;
}

export function ownersOf(metadata: ObjectMeta): Owner[] {
  const { annotations = {}, labels = {}, ownerReferences = [] } = metadata;
  const release = helmOwner(metadata);
  const application =
    annotations['argocd.argoproj.io/tracking-id']?.split(':')[0] ?? labels['argocd.argoproj.io/instance'];
  return [
    ...(release ? [{ type: 'helm', name: `${release.namespace}/${release.name}` } as const] : []),
    ...(application ? [{ type: 'argocd', name: application } as const] : []),
    ...ownerReferences.map(({ kind, name }): Owner => ({ type: 'reference', name: `${kind}/${name}` })),
  ];
}

export function protectionOf({ metadata }: Crd, { install, policy }: Guard, answers: boolean): Protection {
  if (install === 'absent') return 'none';
  if (install === 'unknown' || !policy || !answers) return 'unknown';
  const { mode, rules, protectEmpty } = settingsFor(policy, metadata.name, {});
  const action = protectEmpty ? 'deny' : rules['objects-deleted'];
  if (action === 'ignore') return 'none';
  return action === 'deny' ? mode : 'warn';
}
