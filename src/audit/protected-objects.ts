import { hasCode } from '../client/errors.ts';
import { covers, type ProtectionEntry, protectionName, readProtection } from '../cluster/protection.ts';
import { isEnforced } from '../cluster/server-rights.ts';
import type { Cluster } from './check.ts';
import { type ValuableOwner, valuableOwners } from './valuable-owners.ts';

/** What `protectObjects` covers, and what it might. These are choices, so they are not findings. */
export interface ProtectedObjects {
  entries: (ProtectionEntry & { crds: string[] })[];
  /** The audited CRDs that no entry covers, and whose objects take volumes or CRDs with them. */
  proposed: ValuableOwner[];
  /** The chart's `protectObjects` with those added. */
  value: string[];
}

export function valueName({ action }: ProtectionEntry): string {
  return action === 'deny' ? 'protectObjects' : 'protectObjectsWarn';
}

/** Undefined if they may not be read. */
export async function entriesIn({ api, guard: { install }, note }: Cluster): Promise<ProtectionEntry[] | undefined> {
  if (typeof install !== 'object') return install === 'absent' ? [] : undefined;
  try {
    const entries = await readProtection(api, install.name);
    const policy = protectionName(install.name);
    // The entries are on the binding, which refuses nothing by itself.
    if (!entries.some(({ action }) => action === 'deny') || (await isEnforced(api, policy))) return entries;
    note(
      `the ValidatingAdmissionPolicy ${policy} is missing or its binding was edited, so protectObjects may protect nothing`,
    );
    return entries.filter(({ action }) => action !== 'deny');
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    note('admission policies may not be read, so protectObjects was not checked');
    return undefined;
  }
}

export async function protectedObjectsIn(cluster: Cluster): Promise<ProtectedObjects | undefined> {
  const entries = await entriesIn(cluster);
  if (!entries) return undefined;
  const audited = cluster.crds.map(({ metadata }) => metadata.name);
  const isCovered = (crd: string): boolean => entries.some((entry) => covers(entry, crd));
  const proposed = (await valuableOwners(cluster)).filter(({ crd }) => audited.includes(crd) && !isCovered(crd));
  const enforced = entries.filter(({ action }) => action === 'deny').map(({ pattern }) => pattern);
  return {
    entries: entries.map((entry) => ({ ...entry, crds: audited.filter((crd) => covers(entry, crd)) })),
    proposed,
    value: [...enforced, ...proposed.map(({ crd }) => crd)],
  };
}
