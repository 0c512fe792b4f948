import type { Readers, ReadersAt } from '../cluster/readers.ts';
import { migratedWriters } from '../kube/migrated-writers.ts';
import type { Crd } from '../kube/types.ts';
import { waiverToFillIn } from '../verdict/narrowest-waiver.ts';
import type { Waiver } from '../verdict/policy/policy.ts';
import type { Writers } from './writers.ts';

/** A version that is still served after a migration, and who may depend on it. */
export interface OldVersion {
  version: string;
  /** The field managers that have written there. */
  writers: string[];
  /** Absent if the user may not read the API server's metrics. */
  readers?: Readers;
}

/** `current` are the versions that are not on their way out. */
export function oldVersionsOf(crd: Crd, current: string[], found: Writers, readersAt?: ReadersAt): OldVersion[] {
  return crd.spec.versions
    .filter(({ name, served }) => served && !current.includes(name))
    .map(({ name: version }) => ({
      version,
      writers: [...new Set([...migratedWriters(crd, version), ...(found.get(version) ?? [])])].sort(),
      readers: readersAt?.(crd, version),
    }));
}

/** The waivers under which the old versions can stop being served. CRDs with the same old versions share one. */
export function waiversForDrop(crds: { crd: string; oldVersions: OldVersion[] }[], now: number): Waiver[] {
  const waivers = new Map<string, Waiver>();
  for (const { crd, oldVersions } of crds.filter(({ oldVersions }) => oldVersions.length > 0)) {
    const versions = oldVersions.map(({ version }) => version).sort();
    const crds = [...(waivers.get(String(versions))?.crds ?? []), crd];
    waivers.set(String(versions), waiverToFillIn({ crds, rules: ['served-version-dropped'], versions }, now));
  }
  return [...waivers.values()];
}

export function helmUpgradeNotes(releases: Set<string>): string[] {
  if (releases.size === 0) return [];
  return [
    `objects of the Helm release ${[...releases].sort().join(', ')} were written at an old version. Helm 4.0.4 deletes an object whose apiVersion changes in the chart, so make that upgrade with Helm 3.19 or 4.2`,
  ];
}
