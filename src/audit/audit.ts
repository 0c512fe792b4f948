import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { CRDS } from '../client/paths.ts';
import { findGuard } from '../cluster/guard.ts';
import { clusterSource } from '../cluster/object-source.ts';
import { namesNeverAccepted, preferredVersion, servedVersions, storageVersion } from '../kube/crd.ts';
import type { Crd } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { CONCURRENCY, type Progress } from '../util/progress.ts';
import type { Cluster } from './check.ts';
import { CLUSTER_CHECKS, CRD_CHECKS } from './checks/all.ts';
import { type Exemptions, exemptionsIn } from './exemptions.ts';
import { type AuditFinding, type RankedFinding, ranked } from './finding.ts';
import { type AuditRow, ownersOf, protectionOf } from './row.ts';
import type { Selection } from './selection.ts';

export interface Audit extends Exemptions {
  crds: AuditRow[];
  findings: RankedFinding[];
  /** The findings that `--ignore` took out. */
  suppressed: RankedFinding[];
  /** What could not be checked, and why. */
  gaps: { crd?: string; message: string }[];
  notes: string[];
}

export async function audit(api: Api, selection: Selection, progress: Progress): Promise<Audit> {
  const everyCrd = await listOutlines(api);
  const crds = everyCrd.filter(({ metadata }) => selection.audits(metadata.name));
  const notes = new Set<string>();
  const gaps: Audit['gaps'] = [];
  const cluster: Cluster = {
    api,
    crds,
    everyCrd,
    now: Date.now(),
    guard: await findGuard(api),
    note: (text) => notes.add(text),
    gap: (message) => gaps.push({ message }),
  };
  const attempt = async <T>(subject: string, work: () => T | Promise<T>, crd?: string): Promise<T | undefined> => {
    try {
      return await work();
    } catch (error) {
      gaps.push({ crd, message: `could not check ${subject}: ${messageOf(error)}` });
      return undefined;
    }
  };

  const general: AuditFinding[] = [];
  for (const check of CLUSTER_CHECKS) general.push(...((await attempt(check.subject, () => check.run(cluster))) ?? []));
  const answers = !general.some(({ id }) => id === 'guard-not-answering');

  let done = 0;
  const inspect = async (crd: Crd): Promise<{ row: AuditRow; findings: AuditFinding[] }> => {
    const { name } = crd.metadata;
    const objects = (await attempt('its objects', () => countObjects(api, crd), name)) ?? null;
    const findings: AuditFinding[] = [];
    for (const check of CRD_CHECKS) {
      const found = await attempt(check.subject, () => check.run(crd, cluster), name);
      findings.push(...(found ?? []).map((finding) => ({ crd: name, ...finding })));
    }
    progress('auditing', ++done, crds.length);
    const protection = answers ? protectionOf(crd, cluster) : { protection: 'unknown' as const };
    return { row: { crd: name, objects, owners: ownersOf(crd.metadata), ...protection }, findings };
  };
  const results = await pMap(crds, inspect, { concurrency: CONCURRENCY });
  const all = ranked([...general, ...results.flatMap(({ findings }) => findings)]);
  const known = [...everyCrd.map(({ metadata }) => metadata.name), ...all.flatMap(({ crd }) => crd ?? [])];
  for (const pattern of selection.unmatched(known)) notes.add(`no CRD matches ${pattern}`);
  const wanted = all.filter(selection.wants);
  return {
    crds: results.map(({ row }) => row),
    findings: wanted.filter((finding) => !selection.suppresses(finding)),
    suppressed: wanted.filter(selection.suppresses),
    ...exemptionsIn(cluster),
    gaps: gaps
      .filter(({ crd }) => !crd || !selection.suppressesCrd(crd))
      .sort((a, b) => (a.crd ?? '').localeCompare(b.crd ?? '')),
    notes: [...notes].sort(),
  };
}

/** Schemas are nearly all of a CRD's size, and kubectl keeps a second copy of them in an annotation. */
async function listOutlines(api: Api): Promise<Crd[]> {
  const crds: Crd[] = [];
  for await (const { objects } of listPages<Crd>(api, CRDS)) {
    for (const crd of objects) {
      // Schemas are compared only where kubectl writes through another version than the one that is stored.
      if (preferredVersion(crd) === storageVersion(crd))
        for (const version of crd.spec.versions) version.schema = undefined;
      for (const entry of crd.metadata.managedFields ?? []) entry.fieldsV1 = undefined;
      delete crd.metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'];
      crds.push(crd);
    }
  }
  return crds;
}

/** Undefined where the CRD's own state is the cause, which a check reports as a finding. */
async function countObjects(api: Api, crd: Crd): Promise<number | undefined> {
  if (namesNeverAccepted(crd) || servedVersions(crd).length === 0) return undefined;
  return (await clusterSource(api).count(crd)).total;
}
