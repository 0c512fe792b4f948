/** What an install calls its parts, unless the chart is told otherwise. */
export const DEFAULT_NAME = 'crd-keeper';
export const DEFAULT_NAMESPACE = 'crd-keeper';
export const POLICY_KEY = 'policy.yaml';

export const APPROVAL_ANNOTATION = 'crd-keeper/approve';
export const USED_APPROVALS_ANNOTATION = 'crd-keeper/used-approvals';
export const STORAGE_RECORD_ANNOTATION = 'crd-keeper/storage-record';

export function tlsSecretName(install: string): string {
  return `${install}-tls`;
}

export function policyConfigMapName(install: string): string {
  return `${install}-policy`;
}
