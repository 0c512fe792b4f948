import { type Audit, audit } from '../../audit/audit.ts';
import { type SelectionFlags, selectionOf } from '../../audit/selection.ts';
import { connect } from '../../client/api.ts';
import { EXIT, type ExitCode } from '../../util/exit.ts';
import type { ClusterFlags } from '../shared/flags.ts';
import { finish } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { auditLines } from './text.ts';

interface AuditFlags extends ClusterFlags, SelectionFlags {
  table: boolean;
}

export async function runAudit(flags: AuditFlags): Promise<void> {
  const selection = selectionOf(flags);
  const api = connect(flags);
  const result = await withProgress((progress) => audit(api, selection, progress));
  if (flags.crd && result.crds.length === 0) throw new Error(`no CRD matches ${flags.crd.join(' or ')}`);
  finish(flags, { kind: 'AuditResult', data: result, lines: auditLines(result, flags), exitCode: exitCodeOf(result) });
}

function exitCodeOf({ findings, gaps }: Audit): ExitCode {
  if (gaps.length > 0) return EXIT.error;
  return findings.length > 0 ? EXIT.found : EXIT.ok;
}
