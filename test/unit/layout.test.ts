import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const SOURCES = readdirSync('src', { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .map((file) => ({ file, text: readFileSync(`src/${file}`, 'utf8') }));

/** In the order of the table in docs/architecture.md. */
const FOLDERS = [...readFileSync('docs/architecture.md', 'utf8').matchAll(/^\| `(\w+)\/` \|(?! holds)/gm)].map(
  ([, folder]) => folder,
);

const folderOf = (file) => file.split('/')[0];

/** Imports of types count too, which the linter's rule on cycles passes over. */
const IMPORTS = new Map(
  SOURCES.map(({ file, text }) => [
    file,
    [...text.matchAll(/(?:from |import\()'(\.[^']+\.ts)'/g)].map(([, path]) => join(dirname(file), path)),
  ]),
);

test('the architecture lists every folder', () => {
  expect([...FOLDERS].sort()).toEqual(readdirSync('src').sort());
});

test('a folder imports only from those above it', () => {
  const rank = (file) => FOLDERS.indexOf(folderOf(file));
  const upward = [...IMPORTS].flatMap(([file, targets]) =>
    targets.filter((target) => rank(target) > rank(file)).map((target) => `${file} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

test('no file imports itself through others', () => {
  const cycles = [];
  const done = new Set();
  const visit = (file, trail) => {
    if (trail.includes(file)) cycles.push([...trail.slice(trail.indexOf(file)), file].join(' > '));
    else if (!done.has(file)) {
      for (const target of IMPORTS.get(file)) visit(target, [...trail, file]);
      done.add(file);
    }
  };
  for (const file of IMPORTS.keys()) visit(file, []);
  expect(cycles).toEqual([]);
});

test('no type name is declared twice', () => {
  const declared = SOURCES.flatMap(({ file, text }) =>
    [...text.matchAll(/^(?:export )?(?:interface|type|class) (\w+)/gm)].map(([, name]) => ({ name, file })),
  );
  expect(declared).toContainEqual({ name: 'Decision', file: 'verdict/decide.ts' });
  const repeated = declared.filter((one) => declared.some((other) => other !== one && other.name === one.name));
  expect(repeated.map(({ name, file }) => `${name} in ${file}`).sort()).toEqual([]);
});
