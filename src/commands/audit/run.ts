import { connect } from '../../cluster/api.ts';
import { EXIT, type ExitCode } from '../shared/exit.ts';
import type { ClusterFlags } from '../shared/flags.ts';
import { count, finish, type Line, noteLines, table } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { type Audit, audit } from './audit.ts';
import type { Finding } from './check.ts';
import type { Row } from './row.ts';

export async function runAudit(flags: ClusterFlags): Promise<void> {
  const api = connect(flags);
  const result = await withProgress((progress) => audit(api, progress));
  const { crds, findings, gaps, notes } = result;
  const lines: Line[] = [
    ...table([['CRD', 'OBJECTS', 'OWNER', 'PROTECTION'], ...crds.map(cells)]),
    '',
    ...findings.flatMap(findingLines),
    ...gaps.map((gap): Line => ({ text: about(gap), tone: 'bad' })),
    ...noteLines(notes),
    `${count(crds.length, 'CRD')}, ${count(findings.length, 'finding')}${gaps.length > 0 ? ', incomplete' : ''}.`,
  ];
  finish(flags, { kind: 'AuditResult', data: result, lines, exitCode: exitCodeOf(result) });
}

function exitCodeOf({ findings, gaps }: Audit): ExitCode {
  if (gaps.length > 0) return EXIT.error;
  return findings.length > 0 ? EXIT.found : EXIT.ok;
}

function cells({ crd, objects, owners, protection }: Row): string[] {
  const names = owners.map(({ type, name }) => (type === 'reference' ? name : `${type}:${name}`));
  return [crd, String(objects ?? 'unknown'), names.join(',') || '-', protection];
}

function findingLines(finding: Finding): Line[] {
  const { id, fix, command } = finding;
  return [{ text: `${about(finding)} [${id}]`, tone: 'warning' }, command ? `  ${fix}:  ${command}` : `  ${fix}.`];
}

function about({ crd, message }: { crd?: string; message: string }): string {
  return crd ? `${crd}: ${message}` : message;
}
