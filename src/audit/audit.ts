import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import type { ContextOutcome } from '../client/contexts.ts';
import { type Folded, foldAcross } from '../client/fold.ts';
import { clusterSource } from '../cluster/object-source.ts';
import { namesNeverAccepted, servedVersions } from '../kube/crd.ts';
import type { Crd } from '../kube/types.ts';
import { EXIT, type ExitCode } from '../util/exit.ts';
import { CONCURRENCY, type Progress } from '../util/progress.ts';
import type { ServerState } from './check.ts';
import { CLUSTER_CHECKS, CRD_CHECKS } from './checks/all.ts';
import { type Exemptions, exemptionsIn } from './exemptions.ts';
import { type AuditFinding, bySeverity, type RankedFinding, ranked } from './finding.ts';
import { type Omissions, openCluster } from './open.ts';
import { type ProtectedObjects, protectedObjectsIn } from './protected-objects.ts';
import { type AuditRow, ownersOf, protectionOf } from './row.ts';
import type { Selection, SelectionFlags } from './selection.ts';

export interface Audit extends Exemptions, Omissions {
  serverState: ServerState['state'];
  crds: AuditRow[];
  findings: RankedFinding[];
  /** The findings that `--ignore` took out. */
  suppressed: RankedFinding[];
  /** Absent if the chart's `protectObjects` could not be read. */
  protectedObjects?: ProtectedObjects;
}

export async function audit(api: Api, selection: Selection, progress: Progress): Promise<Audit> {
  const { cluster, attempt, omissions } = await openCluster(api, selection.audits);
  const { crds, everyCrd } = cluster;
  const ofChecks = await pMap(CLUSTER_CHECKS, ({ subject, run }) => attempt(subject, () => run(cluster)));
  const general = ofChecks.flatMap((findings) => findings ?? []);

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
    return { row: { crd: name, objects, owners: ownersOf(crd.metadata), ...protectionOf(crd, cluster) }, findings };
  };
  const results = await pMap(crds, inspect, { concurrency: CONCURRENCY });
  const all = ranked([...general, ...results.flatMap(({ findings }) => findings)]);
  const known = [...everyCrd.map(({ metadata }) => metadata.name), ...all.flatMap(({ crd }) => crd ?? [])];
  for (const pattern of selection.unmatched(known)) cluster.note(`no CRD matches ${pattern}`);
  const wanted = all.filter(selection.wants);
  const exemptions = exemptionsIn(cluster);
  const protectedObjects = await attempt('which objects are protected', () => protectedObjectsIn(cluster));
  const { gaps, notes } = omissions();
  return {
    serverState: cluster.server.state,
    crds: results.map(({ row }) => row),
    findings: wanted.filter((finding) => !selection.suppresses(finding)),
    suppressed: wanted.filter(selection.suppresses),
    ...exemptions,
    protectedObjects,
    gaps: gaps.filter(({ crd }) => !crd || !selection.suppressesCrd(crd)),
    notes,
  };
}

/** Equal findings of several clusters as one, the most severe first. */
export function findingsAcross(outcomes: ContextOutcome<Audit>[]): Folded<RankedFinding>[] {
  return foldAcross(outcomes, ({ findings }) => findings).sort(bySeverity);
}

/** A mistyped `--crd` must not pass for a clean audit. In `results`, a cluster that failed is undefined. */
export function requireMatch(results: (Audit | undefined)[], { crd }: SelectionFlags): void {
  const isEmpty = (result?: Audit): boolean => result?.crds.length === 0 && !result.findings.some((one) => one.crd);
  if (crd && results.every(isEmpty)) throw new Error(`no CRD matches ${crd.join(' or ')}`);
}

export function auditExitCode(results: (Audit | undefined)[]): ExitCode {
  if (results.some((result) => !result || result.gaps.length > 0)) return EXIT.error;
  return results.some((result) => result?.findings.length) ? EXIT.found : EXIT.ok;
}

/** Undefined where the CRD's own state is the cause, which a check reports as a finding. */
async function countObjects(api: Api, crd: Crd): Promise<number | undefined> {
  if (namesNeverAccepted(crd) || servedVersions(crd).length === 0) return undefined;
  return (await clusterSource(api).count(crd)).total;
}
