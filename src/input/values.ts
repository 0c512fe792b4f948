import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseDocument, visit } from 'yaml';
import { isFile } from './checkout.ts';
import { readFileText, readInputs, STDIN } from './read-input.ts';

/** The text of a Helm values file, or the path or URL of one. */
export type Values = string | { file: string };

/** Shorter values, such as `true` or `1`, stand in ordinary sentences too. */
const SHORTEST_SECRET = 6;

const piped = new Map<string, Promise<string>>();

/** A chart is rendered more than once, and a pipe can be read only once. */
export async function valuesIn(file: string): Promise<Values> {
  if (file !== STDIN && (isFile(file) || !existsSync(file))) return { file };
  const text = piped.get(file) ?? readInputs([file]).then(([input]) => input?.text ?? '');
  piped.set(file, text);
  return text;
}

/** The paths to give Helm. Texts are written to `folder`. */
export function valuesFiles(all: Values[], folder: string): Promise<string[]> {
  const pathOf = async (values: Values, index: number): Promise<string> => {
    if (typeof values !== 'string') return values.file;
    const file = join(folder, `values-${index + 1}.yaml`);
    await writeFile(file, values);
    return file;
  };
  return Promise.all(all.map(pathOf));
}

/** Helm quotes a value that a template or a schema does not take, and any value may be a password. */
export async function withoutValues(message: string, files: Values[], assignments: string[]): Promise<string> {
  const texts = await Promise.all(
    files.map((one) => (typeof one === 'string' ? one : readFileText(one.file).catch(() => ''))),
  );
  const assigned = assignments.flatMap((list) =>
    [list, ...list.split(',')].map((pair) => pair.slice(pair.indexOf('=') + 1)),
  );
  const spellings = [...texts.flatMap(scalarsIn), ...assigned].flatMap((value) => {
    const escaped = JSON.stringify(value).slice(1, -1);
    return [value, escaped, escaped.replaceAll('\\"', '"').replaceAll("'", "\\'")];
  });
  return spellings
    .filter((value) => value.trim().length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length)
    .reduce((text, value) => text.replaceAll(value, '***'), message);
}

/** As far as it can be parsed, since that may be what Helm failed on. */
function scalarsIn(text: string): string[] {
  const scalars: string[] = [];
  visit(parseDocument(text, { schema: 'failsafe', uniqueKeys: false }), {
    Scalar(role, { value }): void {
      if (role !== 'key') scalars.push(String(value));
    },
  });
  return scalars;
}
