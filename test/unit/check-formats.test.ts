import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Ajv from 'ajv-draft-04';
import { marked } from 'marked';
import { afterAll, describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import manifest from '../../package.json' with { type: 'json' };
import { fileOf, offline } from '../support/cli.ts';
import { object, version, widgets, withVersions } from '../support/crds.ts';
import { documents, pullRequest } from '../support/gitops.ts';

const dir = mkdtempSync(join(tmpdir(), 'crd-keeper-'));
afterAll(() => rmSync(dir, { recursive: true }));

const SCHEMA = createRequire(import.meta.url).resolve('@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json');
const formats = {
  uri: (text) => URL.canParse(text),
  'uri-reference': /^[\w\-.~:/?#[\]@!$&'()*+,;=%]*$/,
  'date-time': true,
};
const validate = new Ajv({ strict: false, unicodeRegExp: false, formats }).compile(
  JSON.parse(readFileSync(SCHEMA, 'utf8')),
);
const sarifErrors = (log) => (validate(log) ? [] : validate.errors);

const example = (format, ...flags) =>
  offline(['check', '-f', 'new', '--base', 'old', '--from', 'old', 'objects.yaml', '-o', format, ...flags], {
    cwd: 'test/fixtures/check',
  });

// To accept a change to the output: npx vitest run test/unit/check-formats.test.ts --update
test.concurrent.for(['text', 'json', 'markdown', 'github', 'sarif'])(
  '-o %s is as in its golden file',
  async (format, { expect }) => {
    const { code, stdout, stderr } = await example(format);
    expect([code, stderr]).toEqual([1, '']);
    const output = stdout.replace(`"version": "${manifest.version}"`, '"version": "VERSION"');
    await expect(output).toMatchFileSnapshot(`../golden/check.${format}.golden`);
  },
);

test('SARIF is valid against its schema', async () => {
  const log = JSON.parse((await example('sarif')).stdout);
  expect(sarifErrors(log)).toEqual([]);
  log.runs[0].results[0].level = 'fatal';
  expect(sarifErrors(log)).not.toEqual([]);
});

test('a finding has the position of the field or version that changed', async () => {
  const { crds } = JSON.parse((await example('json')).stdout);
  const textAt = ({ file, line, column }) =>
    `${file} ${readFileSync(join('test/fixtures/check', file), 'utf8')
      .split('\n')
      [line - 1].slice(column - 1)}`;
  expect(crds.flatMap(({ findings }) => findings.map(({ rule, position }) => `${rule} ${textAt(position)}`))).toEqual([
    'served-version-dropped new/more.yaml served: false',
    'fields-pruned new/widgets.yaml maximum: 10',
    'objects-invalid new/widgets.yaml maximum: 10',
    'objects-deleted old/more.yaml apiVersion: apiextensions.k8s.io/v1',
  ]);
});

describe.concurrent('on a pull request', () => {
  const TEXT = { type: 'string' };
  const crd = widgets([version('v1', object({ size: TEXT, colour: TEXT, weight: TEXT }))]);
  const withFields = (fields) => withVersions(crd, [version('v1', object(fields))]);
  const locationsOf = ({ stdout }) =>
    JSON.parse(stdout).runs[0].results.map(({ locations: [{ physicalLocation }] }) => ({
      file: physicalLocation.artifactLocation.uri,
      line: physicalLocation.region.startLine,
    }));
  async function marks(before, after, flags = []) {
    const { cwd, args, lineAt } = pullRequest({ dir }, before, after);
    const all = [...args, '--from', '../base/cluster', '--strict', '-o', 'sarif', ...flags];
    return { lineAt, locations: locationsOf(await offline(all, { cwd })) };
  }

  test.for([
    ['the field that follows a removed one', { size: TEXT, weight: TEXT }, 'weight:'],
    ['the new name of a field', { size: TEXT, weight: TEXT, color: TEXT }, 'color:'],
    [
      'the keyword that is new',
      { size: TEXT, colour: { ...TEXT, description: 'New.', maxLength: 1 }, weight: TEXT },
      'maxLength: 1',
    ],
  ])('a result stands at %s', async ([, fields, text], { expect }) => {
    const { lineAt, locations } = await marks({ 'cluster/crd.yaml': crd }, { 'cluster/crd.yaml': withFields(fields) });
    expect(locations.map(lineAt)).toEqual([`cluster/crd.yaml: ${text}`]);
  });

  test('a result stands at the line before a last field that was removed', async ({ expect }) => {
    const { locations } = await marks(
      { 'cluster/crd.yaml': crd },
      { 'cluster/crd.yaml': withFields({ size: TEXT, colour: TEXT }) },
    );
    const line = documents(crd)
      .split('\n')
      .findIndex((text) => text.includes('weight:'));
    expect(locations).toEqual([{ file: 'cluster/crd.yaml', line }]);
  });

  test('a removed CRD stands where it was in the repository', async ({ expect }) => {
    const [other, third] = [widgets(), widgets()];
    const before = { 'cluster/all.yaml': documents(crd, other), 'cluster/gone.yaml': third };
    const { locations } = await marks(before, { 'cluster/all.yaml': crd, 'cluster/gone.yaml': null });
    const end = documents(crd).trimEnd().split('\n').length;
    expect(locations).toEqual([
      { file: 'cluster/all.yaml', line: end },
      { file: 'cluster/gone.yaml', line: 1 },
    ]);
  });

  test('a result that has no file still has a location in SARIF', async ({ expect }) => {
    const result = await offline([
      'check',
      '--delete',
      crd.metadata.name,
      '--from',
      fileOf({ dir }, crd),
      '--strict',
      '-o',
      'sarif',
    ]);
    expect(sarifErrors(JSON.parse(result.stdout))).toEqual([]);
    expect(locationsOf(result)).toEqual([{ file: crd.metadata.name, line: 1 }]);
  });

  test('GitHub gets at most ten annotations of a level, which hold every finding', async ({ expect }) => {
    const many = Object.fromEntries(Array.from({ length: 15 }, (_, i) => [`field${i}`, TEXT]));
    const last = widgets();
    const before = { 'cluster/a.yaml': withFields({ size: TEXT, ...many }), 'cluster/b.yaml': last };
    const { cwd, args } = pullRequest({ dir }, before, {
      'cluster/a.yaml': withFields({ size: TEXT }),
      'cluster/b.yaml': null,
    });
    const { stdout } = await offline([...args, '--from', '../base/cluster', '--strict', '-o', 'github'], { cwd });
    expect(stdout.match(/^::error /gm)).toHaveLength(10);
    expect(stdout.match(/\[fields-pruned\]/g)).toHaveLength(15);
    expect(stdout).toContain(`title=${last.metadata.name}%3A objects-deleted::`);
  });
});

describe.concurrent('--print-waiver', () => {
  test('prints a block for the policy that lifts every denial, and says what no waiver lifts', async ({ expect }) => {
    const { code, stdout, stderr } = await example('text', '--print-waiver');
    expect([code, stderr]).toEqual([1, expect.stringContaining('no waiver lets springs.example.com through')]);
    const { waivers } = parse(stdout);
    expect(waivers).toMatchObject([
      { crds: ['gadgets.example.com'], rules: ['served-version-dropped'], versions: ['v1beta1'] },
      { crds: ['widgets.example.com'], rules: ['fields-pruned'], versions: ['v1'], paths: ['spec.colour'] },
      { crds: ['pulleys.example.com'], rules: ['objects-deleted'] },
    ]);
    writeFileSync(
      join(dir, 'policy.yaml'),
      `apiVersion: crd-keeper/v1\n${stdout.replace(/reason: .*/g, 'reason: Reviewed')}`,
    );
    const { crds } = JSON.parse((await example('json', '--policy', join(dir, 'policy.yaml'))).stdout);
    expect(crds.map(({ verdict }) => verdict)).toEqual(['warn', 'allow', 'refused', 'warn', 'warn', 'warn']);
  });

  test.for(['json', 'markdown', 'github', 'sarif'])('is part of -o %s', async (format, { expect }) => {
    const { stdout, stderr } = await example(format, '--print-waiver');
    expect([stdout, stderr]).toEqual([expect.stringMatching(/waivers.*paths.*until/s), '']);
  });
});

describe.concurrent('names stay text', () => {
  const field = '<img src=x> `a` [b](http://c) @team **d** {0} %0A\n::error::e';
  const file = 'a, b: 100% [c]#.yaml';
  const before = widgets([version('v1', object({ [field]: { type: 'string' }, kept: { type: 'string' } }))]);
  writeFileSync(join(dir, 'old.yaml'), stringify(before));
  writeFileSync(
    join(dir, file),
    stringify(withVersions(before, [version('v1', object({ kept: { type: 'string' } }))])),
  );
  writeFileSync(join(dir, '# <b>*.yaml'), '404: Not Found');
  const print = async (format) => {
    const args = ['check', '-f', join(dir, file), '# <b>*.yaml', '--from', 'old.yaml', '--strict', '-o', format];
    return (await offline(args, { cwd: dir })).stdout;
  };

  test('in Markdown', async ({ expect }) => {
    const html = marked.parse(await print('markdown'));
    const tags = new Set(html.match(/(?<=<)\w+/g));
    expect([...tags].filter((tag) => !['h3', 'h4', 'p', 'ul', 'li', 'code', 'pre'].includes(tag))).toEqual([]);
    expect(html.replace(/<[^>]+>/g, '')).toContain('&lt;img src=x&gt; `a` [b](http://c) @team **d**');
    expect(html.replace(/<code.*?<\/code>/gs, '')).not.toMatch(/@team|http:|#/);
  });

  test('in GitHub annotations', async ({ expect }) => {
    const [first, ...others] = (await print('github')).trimEnd().split('\n');
    const [, properties, message] = first.match(/^::error (.*?)::(.*)$/);
    expect(decodeURIComponent(properties.split(',')[0])).toBe(`file=${file}`);
    expect(decodeURIComponent(message).split('\n')[0]).toContain(JSON.stringify(field));
    expect(others.filter((line) => !line.startsWith('::notice title='))).toEqual(['1 CRD checked: 1 denied.']);
  });

  test('in SARIF', async ({ expect }) => {
    const log = JSON.parse(await print('sarif'));
    expect(sarifErrors(log)).toEqual([]);
    const [{ message, locations }] = log.runs[0].results;
    expect(decodeURIComponent(locations[0].physicalLocation.artifactLocation.uri)).toBe(file);
    expect(message.text).toContain('[b\\]\\(http://c) @team **d** {{0}}');
  });
});

test('Markdown fits into a comment, however much there is to say', async () => {
  const fields = Object.fromEntries(Array.from({ length: 900 }, (_, i) => [`field${i}`, { type: 'string' }]));
  const before = widgets([version('v1', object(fields))]);
  writeFileSync(join(dir, 'many.json'), JSON.stringify(before));
  const input = JSON.stringify(withVersions(before, [version('v1', object({ other: { type: 'string' } }))]));
  const args = ['check', '-f', '-', '--from', join(dir, 'many.json'), '--strict', '-o', 'markdown'];
  const { stdout } = await offline(args, { input });
  expect(stdout.length).toBeLessThan(65_536);
  expect(stdout).toMatch(/\d+ more items did not fit here/);
});
