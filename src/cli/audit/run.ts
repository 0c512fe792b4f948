import { type Audit, audit, auditExitCode, findingsAcross, requireMatch } from '../../audit/audit.ts';
import { type SelectionFlags, selectionOf } from '../../audit/selection.ts';
import { connect } from '../../client/api.ts';
import { type FleetOptions, inEachContext } from '../../client/contexts.ts';
import type { ClusterOptions } from '../../client/kubeconfig.ts';
import type { Progress } from '../../util/progress.ts';
import type { ClusterFlags } from '../shared/flags.ts';
import { type ClusterName, clusterName, clustersJson } from '../shared/fleet.ts';
import { finish } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { auditLines, fleetAuditLines } from './text.ts';

const KIND = 'AuditResult';

interface AuditFlags extends ClusterFlags, FleetOptions, SelectionFlags {
  table: boolean;
}

export async function runAudit(flags: AuditFlags): Promise<void> {
  const selection = selectionOf(flags);
  const auditOne = async (options: ClusterOptions, progress: Progress): Promise<Audit & { cluster: ClusterName }> => {
    const api = connect(options);
    return { cluster: clusterName(api), ...(await audit(api, selection, progress)) };
  };
  if (!flags.contexts) {
    const result = await withProgress((progress) => auditOne(flags, progress));
    requireMatch([result], flags);
    return finish(flags, {
      kind: KIND,
      data: result,
      lines: auditLines(result, flags),
      exitCode: auditExitCode([result]),
    });
  }
  const outcomes = await inEachContext(flags, (options) => auditOne(options, () => {}));
  const results = outcomes.map(({ result }) => result);
  requireMatch(results, flags);
  const findings = findingsAcross(outcomes);
  finish(flags, {
    kind: KIND,
    data: { clusters: clustersJson(outcomes), findings },
    lines: fleetAuditLines(outcomes, findings),
    exitCode: auditExitCode(results),
  });
}
