import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Log, Notification, ReportingDescriptor, Result } from 'sarif';
import manifest from '../../../../package.json' with { type: 'json' };
import type { CheckResult } from '../../../check/result.ts';
import { RULES } from '../../../rules/all.ts';
import { EXIT } from '../../../util/exit.ts';
import { printable } from '../../shared/printable.ts';
import { type Annotation, annotationsOf, remarksOf } from './annotations.ts';
import { clusterLines } from './summary.ts';

/** When the annotations fire that belong to no rule. */
const OTHER_IDS: Record<string, string> = {
  refused: 'the API server would refuse the CRD, or one of its names',
  manifest: 'something in the manifest itself is doubtful',
  'server-denial': "crd-keeper's server denied the dry run of a change that the check did not deny",
  'not-rendered': 'something that installs CRDs has changed, and could not be rendered',
  'cluster-not-checked': 'a cluster could not be checked',
};

/** A SARIF 2.1.0 log, for code scanning. Notes are the run's notifications. */
export function sarifLines(result: CheckResult): string[] {
  const { crds, cluster, exitCode } = result;
  const annotations = annotationsOf(result);
  const rules = [...new Set(annotations.map(({ rule }) => rule))].map(sarifRule);
  const table = clusterLines(result);
  const remarks = [
    ...crds.flatMap(({ crd, notes }) => notes.map((note) => [`${crd}: ${note}`])),
    ...remarksOf(result),
    ...(table.length > 0 ? [table] : []),
  ];
  const notifications = remarks.map((lines): Notification => ({ level: 'note', message: { text: plainText(lines) } }));
  const log: Log = {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: manifest.name, version: manifest.version, rules } },
        invocations: [
          { executionSuccessful: exitCode !== EXIT.error, exitCode, toolExecutionNotifications: notifications },
        ],
        properties: cluster && { cluster },
        results: annotations.map(sarifResult),
      },
    ],
  };
  return JSON.stringify(log, null, 2).split('\n');
}

function sarifRule(id: string): ReportingDescriptor {
  const text = RULES.find((rule) => rule.id === id)?.summary ?? OTHER_IDS[id] ?? id;
  return { id, shortDescription: { text: plainText([text]) } };
}

/** GitHub rejects the whole log if one result has no file, so what has none is placed at its own name. */
function sarifResult({ subject, rule, level, lines, position }: Annotation): Result {
  const physicalLocation = {
    artifactLocation: { uri: position ? uriOf(position.file) : encodeURIComponent(subject) },
    region: { startLine: position?.line ?? 1, startColumn: position?.column ?? 1 },
  };
  return {
    ruleId: rule,
    level,
    message: { text: `${plainText([subject])}: ${plainText(lines)}` },
    locations: [{ physicalLocation, logicalLocations: [{ name: subject, kind: 'resource' }] }],
  };
}

function uriOf(file: string): string {
  return isAbsolute(file) ? pathToFileURL(file).href : file.split('/').map(encodeURIComponent).join('/');
}

/** Even in plain text, SARIF reads `{0}` as a placeholder and `[text](target)` as a link. */
function plainText(lines: string[]): string {
  return lines.map(printable).join('\n').replace(/[{}]/g, '$&$&').replaceAll('](', '\\]\\(');
}
