import type { Api } from '../client/api.ts';
import { ifFound } from '../client/errors.ts';
import { subPath } from '../client/paths.ts';
import { matchesPattern } from '../util/patterns.ts';
import { isGrantable } from './rbac.ts';
import { BINDINGS, type PolicyBinding } from './server-rights.ts';

/** With the value "true", it lets a protected object be deleted. */
export const ALLOW_DELETE_ANNOTATION = 'crd-keeper/allow-delete';
const ENTRIES_ANNOTATION = 'crd-keeper/protect-objects';

/** An entry of the chart's `protectObjects`, or of `protectObjectsWarn`. */
export interface ProtectionEntry {
  pattern: string;
  action: 'deny' | 'warn';
}

/** The ValidatingAdmissionPolicy of `protectObjects`, and its binding. */
export function protectionName(install: string): string {
  return `${install}-protect-objects`;
}

/**
 * The entries that are in force, those that deny first. They are read from the bindings of the chart's admission
 * policies, so whoever deletes a binding lifts the protection of objects and of their namespaces together.
 */
export async function readProtection(api: Api, install: string, signal?: AbortSignal): Promise<ProtectionEntry[]> {
  const entriesOf = async (name: string): Promise<ProtectionEntry[]> => {
    const binding = await ifFound(api.json<PolicyBinding>({ path: subPath(BINDINGS, name), signal }));
    const action = binding?.spec.validationActions.includes('Deny') ? 'deny' : 'warn';
    const patterns = binding?.metadata.annotations?.[ENTRIES_ANNOTATION]?.split(',') ?? [];
    return patterns.map((pattern) => ({ pattern, action }));
  };
  return (await Promise.all([protectionName(install), `${protectionName(install)}-warn`].map(entriesOf))).flat();
}

/** As in the chart's policy, a pattern never reaches into a group that is named as Kubernetes' own are. */
export function covers({ pattern }: ProtectionEntry, crdName: string): boolean {
  return pattern === crdName || (matchesPattern(pattern, crdName) && isGrantable(crdName));
}
