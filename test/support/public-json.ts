// A golden file in test/golden/json lists the fields that a release printed, each with its type. A later build must
// print them all, and may add others. To freeze a new release's fields, see "Releasing" in CONTRIBUTING.md.
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { expect } from 'vitest';
import { recorded } from './release.ts';

const FOLDER = new URL('../golden/json/', import.meta.url);

/** Such as `crds[].failures[].cause: string`. */
function fieldsOf(value, path) {
  // Whether there is a note to make is no part of the format.
  if (path.endsWith('.notes[]')) return [];
  if (Array.isArray(value)) return [`${path}: array`, ...value.flatMap((item) => fieldsOf(item, `${path}[]`))];
  if (value === null) return [`${path}: null`];
  if (typeof value !== 'object') return [`${path}: ${typeof value}`];
  return [`${path}: object`, ...Object.entries(value).flatMap(([key, item]) => fieldsOf(item, `${path}.${key}`))];
}

/** Between them, these results of `cliJson` have every field that the released command printed in the same cases. */
export async function expectReleasedFields(command, ...results) {
  const file = new URL(`${command}.golden`, FOLDER);
  const printed = new Set(
    results.flatMap(({ code: _, apiVersion, kind, ...rest }) => fieldsOf(rest, `${apiVersion} ${kind}`)),
  );
  if (recorded) {
    await mkdir(FOLDER, { recursive: true });
    await writeFile(file, `${[...printed].sort().join('\n')}\n`);
  }
  const released = (await readFile(file, 'utf8')).trim().split('\n');
  const missing = released.filter((field) => !printed.has(field));
  expect(missing, `fields that "${command}" no longer prints`).toEqual([]);
}
