import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Log, Notification, Result } from 'sarif';
import manifest from '../../../../package.json' with { type: 'json' };
import { EXIT } from '../../shared/exit.ts';
import { printable } from '../../shared/printable.ts';
import type { CheckResult } from '../result.ts';
import { type Annotation, annotationsOf } from './annotations.ts';

/** A SARIF 2.1.0 log, for code scanning. Notes are the run's notifications. */
export function sarifLines({ crds, notes, exitCode }: CheckResult): string[] {
  const annotations = crds.flatMap(annotationsOf);
  const rules = [...new Set(annotations.map(({ rule }) => rule))].map((id) => ({ id }));
  const allNotes = [...crds.flatMap((result) => result.notes.map((note) => `${result.crd}: ${note}`)), ...notes];
  const notifications = allNotes.map((note): Notification => ({ level: 'note', message: { text: plainText([note]) } }));
  const log: Log = {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: manifest.name, version: manifest.version, rules } },
        invocations: [
          { executionSuccessful: exitCode !== EXIT.error, exitCode, toolExecutionNotifications: notifications },
        ],
        results: annotations.map(sarifResult),
      },
    ],
  };
  return JSON.stringify(log, null, 2).split('\n');
}

function sarifResult({ crd, rule, level, lines, position }: Annotation): Result {
  const physicalLocation = position && {
    artifactLocation: { uri: uriOf(position.file) },
    region: { startLine: position.line, startColumn: position.column },
  };
  return {
    ruleId: rule,
    level,
    message: { text: `${plainText([crd])}: ${plainText(lines)}` },
    locations: [{ physicalLocation, logicalLocations: [{ name: crd, kind: 'resource' }] }],
  };
}

function uriOf(file: string): string {
  return isAbsolute(file) ? pathToFileURL(file).href : file.split('/').map(encodeURIComponent).join('/');
}

/** Even in plain text, SARIF reads `{0}` as a placeholder and `[text](target)` as a link. */
function plainText(lines: string[]): string {
  return lines.map(printable).join('\n').replace(/[{}]/g, '$&$&').replaceAll('](', '\\]\\(');
}
