import { styleText } from 'node:util';
import type { ExitCode } from '../../util/exit.ts';
import type { OutputFlags } from './flags.ts';
import { printable } from './printable.ts';

/** Within a version, fields are added but never renamed or removed. */
const API_VERSION = 'crd-keeper/v1';
const COLOURS = { good: 'green', warning: 'yellow', bad: 'red' } as const;

export type Tone = keyof typeof COLOURS;
/** A line break inside a line is escaped like any other control character. */
export type Line = string | { text: string; tone: Tone };

export interface Outcome {
  /** The JSON result is `{apiVersion, kind, ...data}`. */
  kind: string;
  data: object;
  lines: Line[];
  /** For stderr, where `lines` are meant for a file. */
  remarks?: Line[];
  exitCode: ExitCode;
}

/** Prints a command's one result on stdout, and sets the exit code. */
export function finish({ output }: OutputFlags, { kind, data, lines, remarks, exitCode }: Outcome): void {
  const json = (): string[] => JSON.stringify({ apiVersion: API_VERSION, kind, ...data }, null, 2).split('\n');
  process.stdout.on('error', (error) => {
    // A reader such as `head` has seen enough.
    if (error.code !== 'EPIPE') throw error;
  });
  if (remarks && output !== 'json') writeLines(process.stderr, remarks);
  writeLines(process.stdout, output === 'json' ? json() : lines);
  process.exitCode = exitCode;
}

export function writeLines(stream: NodeJS.WriteStream, lines: Line[]): void {
  const coloured = stream.isTTY && !process.env.NO_COLOR && stream.hasColors();
  const render = (line: Line): string => {
    if (typeof line === 'string') return printable(line);
    const text = printable(line.text);
    return coloured ? styleText(COLOURS[line.tone], text, { validateStream: false }) : text;
  };
  stream.write(lines.map((line) => `${render(line)}\n`).join(''));
}

export function noteLines(notes: string[]): Line[] {
  return notes.map((note) => ({ text: `note: ${note}`, tone: 'warning' }));
}

/** Left-aligned columns, as kubectl prints them. */
export function table(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('   ')
      .trimEnd(),
  );
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

export function dryRunLines({ dryRun }: { dryRun?: boolean }): Line[] {
  return dryRun ? ['This was a dry run: nothing was changed.'] : [];
}
