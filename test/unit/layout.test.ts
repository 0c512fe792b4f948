import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const SOURCES = readdirSync('src', { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .map((file) => ({ file, text: readFileSync(`src/${file}`, 'utf8') }));

test('only cluster/ makes requests to the API server', () => {
  const requesting = SOURCES.filter(({ text }) => /\bapi\s*\.(json|text|stream)\b/.test(text)).map(({ file }) => file);
  expect(requesting).toContain('cluster/crds.ts');
  expect(requesting.filter((file) => !file.startsWith('cluster/'))).toEqual([]);
});

test('no type name is declared twice', () => {
  const declared = SOURCES.flatMap(({ file, text }) =>
    [...text.matchAll(/^(?:export )?(?:interface|type|class) (\w+)/gm)].map(([, name]) => ({ name, file })),
  );
  expect(declared).toContainEqual({ name: 'Decision', file: 'verdict/decide.ts' });
  const repeated = declared.filter((one) => declared.some((other) => other !== one && other.name === one.name));
  expect(repeated.map(({ name, file }) => `${name} in ${file}`).sort()).toEqual([]);
});
