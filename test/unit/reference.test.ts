import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { rulesPage } from '../../scripts/rules-page.ts';
import { SEVERITY_OF } from '../../src/audit/finding.ts';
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
const pagesIn = (folder) =>
  readdirSync(folder)
    .filter((file) => file.endsWith('.md'))
    .map((file) => join(folder, file));
const IDS = RULES.map(({ id }) => id);

test('every rule has a file, is listed, and has a heading and a row in the reference', () => {
  expect(IDS.filter((id) => !existsSync(`src/rules/${id}.ts`))).toEqual([]);
  const files = readdirSync('src/rules').filter((file) => /^ {2}example: /m.test(read(`src/rules/${file}`)));
  expect(files.map((file) => file.replace('.ts', '')).filter((id) => !IDS.includes(id))).toEqual(['rule']);
  expect(read('docs/denied.md').match(/(?<=^### )[a-z-]+$/gm)).toEqual(IDS);
  expect(read('docs/denied.md')).toBe(rulesPage(read('docs/denied.md')));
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
  expect(rowsOf('docs/security.md', 'Metrics').sort()).toEqual(expected.sort());

  const files = readdirSync('manifests/chart', { recursive: true }).filter((file) => /\.(yaml|json)$/.test(file));
  const used = files.flatMap((file) => read(join('manifests/chart', file)).match(/crd_keeper_\w+/g) ?? []);
  expect(used.length).toBeGreaterThan(0);
  expect(all.map(({ name }) => name)).toEqual(
    expect.arrayContaining(used.map((name) => name.replace(/_(bucket|sum|count)$/, ''))),
  );
});

test('every finding of the audit is documented with its severity', () => {
  expect(Object.fromEntries(rowsOf('docs/reference.md', 'Audit findings'))).toEqual(SEVERITY_OF);
});

test('the README lists every page of the manual, and the design notes have a list too', () => {
  expect(pagesIn('docs').filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
  const unlisted = pagesIn('docs/design').filter(
    (page) => !read('docs/design/README.md').includes(`(${basename(page)})`),
  );
  expect(unlisted).toEqual(['docs/design/README.md']);
});

test('every page that the source or the chart names exists', () => {
  const named = ['src', 'manifests', 'scripts'].flatMap((folder) =>
    readdirSync(folder, { recursive: true })
      .filter((file) => /\.(ts|json|yaml|tpl|txt)$/.test(file))
      .flatMap((file) => read(join(folder, file)).match(/\bdocs\/[\w/-]+\.md/g) ?? []),
  );
  expect(named).toContain('docs/policy.md');
  expect(named.filter((page) => !existsSync(page))).toEqual([]);
});

test('every link in the docs leads somewhere', () => {
  const pages = ['.', 'docs', 'docs/design', 'bench', 'certs'].flatMap(pagesIn);
  const anchorsOf = (file) =>
    read(file)
      .match(/(?<=^#+ ).*/gm)
      .map((title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
