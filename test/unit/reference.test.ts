import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { rulesPage } from '../../scripts/rules-page.ts';
import { RULES } from '../../src/rules/all.ts';
import { Metrics } from '../../src/server/metrics.ts';
import { parsePolicy } from '../../src/verdict/policy/parse.ts';
import { POLICY_SCHEMA as schema } from '../../src/verdict/policy/schema.ts';

const read = (file) => readFileSync(file, 'utf8');
const sectionOf = (file, heading) =>
  read(file)
    .split(/^## /m)
    .find((section) => section.startsWith(`${heading}\n`));
const rowsOf = (file, heading) =>
  [...sectionOf(file, heading).matchAll(/^\| `(.+?)` \|(.*?)\|/gm)].map(([, key, cell]) => [key, cell.trim()]);
const IDS = RULES.map(({ id }) => id);

test('every rule has a file, is listed, and has a heading and a row in the reference', () => {
  expect(IDS.filter((id) => !existsSync(`src/rules/${id}.ts`))).toEqual([]);
  const files = readdirSync('src/rules').filter((file) => /^ {2}example: /m.test(read(`src/rules/${file}`)));
  expect(files.map((file) => file.replace('.ts', '')).filter((id) => !IDS.includes(id))).toEqual(['rule']);
  expect(read('docs/rules.md').match(/(?<=^## )[a-z-]+$/gm)).toEqual(IDS);
  expect(read('docs/rules.md')).toBe(rulesPage(read('docs/rules.md')));
});

test('every rule that a policy can set has tests of its own', () => {
  const keys = Object.keys(schema.definitions.rules.properties);
  expect(keys).toContain('objects-deleted');
  expect(keys.filter((id) => !existsSync(`test/unit/rules/${id}.test.ts`))).toEqual([]);
});

test('every policy key is documented, and the example is valid', () => {
  const { approvals, waivers, ...top } = schema.properties;
  const matchers = Object.keys(top.exceptions.items.properties).filter((key) => !(key in top));
  expect(rowsOf('docs/policy.md', 'Keys').map(([key]) => key)).toEqual([
    ...Object.keys(top),
    ...matchers.map((key) => `exceptions[].${key}`),
    ...Object.keys(approvals.properties).map((key) => `approvals.${key}`),
    ...Object.keys(waivers.items.properties).map((key) => `waivers[].${key}`),
  ]);
  expect(parsePolicy(read('docs/policy.md').match(/```yaml\n(.*?)```/s)[1]).exceptions).toHaveLength(3);
});

test('every metric is documented with its labels, and the chart uses no other', () => {
  const metrics = new Metrics();
  metrics.includeProcess();
  const all = metrics.registry.getMetricsAsArray();
  const own = all.filter(({ name }) => !/^crd_keeper_(process|nodejs)_/.test(name));
  const expected = own.map(({ name, labelNames }) => [name, labelNames.map((label) => `\`${label}\``).join(', ')]);
  expect(rowsOf('docs/monitoring.md', 'Metrics').sort()).toEqual(expected.sort());

  const files = readdirSync('manifests/chart', { recursive: true }).filter((file) => /\.(yaml|json)$/.test(file));
  const used = files.flatMap((file) => read(join('manifests/chart', file)).match(/crd_keeper_\w+/g) ?? []);
  expect(used.length).toBeGreaterThan(0);
  expect(all.map(({ name }) => name)).toEqual(
    expect.arrayContaining(used.map((name) => name.replace(/_(bucket|sum|count)$/, ''))),
  );
});

test('every link between the docs leads somewhere, and the README lists every page', () => {
  const pages = readdirSync('docs').map((page) => `docs/${page}`);
  const anchorsOf = (file) =>
    read(file)
      .match(/(?<=^#+ ).*/gm)
      .map((title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
  const broken = ['README.md', ...pages].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
  expect(pages.filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});
