import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { RULES } from '../../src/rules/all.ts';
import { DEFAULT_ACTIONS } from '../../src/rules/rule.ts';
import { parsePolicy } from '../../src/verdict/policy/parse.ts';
import schema from '../../src/verdict/policy/policy.schema.json' with { type: 'json' };
import { Metrics } from '../../src/webhook/metrics.ts';

const read = (file) => readFileSync(file, 'utf8');
const rowsOf = (file) => [...read(file).matchAll(/^\| `(.+?)` \|(.*?)\|/gm)].map(([, key, cell]) => [key, cell.trim()]);
const IDS = Object.keys(DEFAULT_ACTIONS);

test('every rule is listed, can be set in a policy, and has tests and a documented default', () => {
  expect([...RULES.map(({ id }) => id), 'check-incomplete'].sort()).toEqual(IDS.toSorted());
  expect(Object.keys(schema.definitions.rules.properties)).toEqual(IDS);
  expect(IDS.filter((id) => !existsSync(`test/unit/rules/${id}.test.ts`))).toEqual([]);
  expect(read('docs/rules.md').match(/(?<=^## )[a-z-]+$/gm)).toEqual(IDS);
  expect(rowsOf('docs/rules.md').slice(0, IDS.length)).toEqual(Object.entries(DEFAULT_ACTIONS));
});

test('every policy key is documented, and the example is valid', () => {
  const { approvals, ...top } = schema.properties;
  const matchers = Object.keys(top.exceptions.items.properties).filter((key) => !(key in top));
  expect(rowsOf('docs/policy.md').map(([key]) => key)).toEqual([
    ...Object.keys(top),
    ...matchers.map((key) => `exceptions[].${key}`),
    ...Object.keys(approvals.properties).map((key) => `approvals.${key}`),
  ]);
  expect(parsePolicy(read('docs/policy.md').match(/```yaml\n(.*?)```/s)[1]).exceptions).toHaveLength(3);
});

test('every metric is documented with its labels, and the chart uses no other', () => {
  const metrics = new Metrics();
  metrics.includeProcess();
  const all = metrics.registry.getMetricsAsArray();
  const own = all.filter(({ name }) => !/^crd_keeper_(process|nodejs)_/.test(name));
  const expected = own.map(({ name, labelNames }) => [name, labelNames.map((label) => `\`${label}\``).join(', ')]);
  expect(rowsOf('docs/monitoring.md').sort()).toEqual(expected.sort());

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
