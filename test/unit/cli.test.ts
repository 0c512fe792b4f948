import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, test } from 'vitest';
import { stringify } from 'yaml';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { freePort, run } from '../../scripts/control-plane/process.ts';
import { offlineRefusals } from '../../src/check/refusals.ts';
import { checkOutcome } from '../../src/cli/check/run.ts';
import { createProgram } from '../../src/cli/program.ts';
import { toCrd } from '../../src/kube/documents/crd.ts';
import { fileOf, kubeconfigAt, offline, scratch } from '../support/cli.ts';
import { CORPUS, caseFile, caseNames } from '../support/corpus.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { REFUSED_UPDATES } from '../support/refused-updates.ts';

const place = { dir: mkdtempSync(join(tmpdir(), 'crd-keeper-')) };
afterAll(() => rmSync(place.dir, { recursive: true }));

const INTEGER = { type: 'integer' };
const before = widgets([version('v1', object({ size: INTEGER, colour: { type: 'string' } }))]);
const after = withVersions(before, [version('v1', object({ size: INTEGER }))]);
const coloured = objectOf(before, 'a', { spec: { colour: 'red' } });

async function check(args, options = {}) {
  const { code, stdout, stderr } = await offline(['check', ...args, '-o', 'json'], options);
  return { code, stderr, ...(stdout && JSON.parse(stdout)) };
}

describe('the program', () => {
  const leaves = (command, path = []) =>
    command.commands.flatMap((child) =>
      child.commands.length > 0 ? leaves(child, [...path, child.name()]) : [[[...path, child.name()].join(' '), child]],
    );

  test.for(leaves(createProgram()))('%s has an example, and describes its flags', ([name, command], { expect }) => {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toContain(`Examples:\n  crd-keeper ${name}`);
    expect(command.options.filter(({ description }) => !description)).toEqual([]);
  });

  test('has every command and flag that the manual shows', ({ expect }) => {
    const commands = leaves(createProgram());
    const pages = ['README.md', ...readdirSync('docs', { recursive: true }).map((page) => join('docs', page))];
    const manual = pages.filter((page) => page.endsWith('.md')).map((page) => readFileSync(page, 'utf8'));
    const code = manual.flatMap((page) => page.match(/```.*?```|`.*?`/gs) ?? []).join('\n');
    const lines = code.match(/(?<=^(?:`| *|\$ )crd-keeper )[a-z][^`#|\n]*/gm);
    const unknown = lines.filter((line) => {
      const [, command] = commands.find(([name]) => `${line} `.startsWith(`${name} `)) ?? [];
      const flags = ['--help', ...(command?.options.flatMap(({ long, short }) => [long, short]) ?? [])];
      return !command || line.match(/(?<= )--?[a-z][a-z-]*/g)?.some((flag) => !flags.includes(flag));
    });
    expect(lines).toContain('helm keep my-operator -n ops');
    expect(unknown).toEqual([]);
  });

  test.concurrent.for([
    [['chekc'], /unknown command 'chekc' \(Did you mean check\?\)/],
    [['check'], /name the change/],
    [['check', '-f', 'a', '--chart', 'b'], /cannot be used with/],
    [['backup', 'a.b'], /--to/],
    [['audit', '-o', 'yaml'], /choices are text, json/],
    [['audit', '--kubeconfig', 'missing'], /no kubeconfig at missing/],
    [['check', '-f', 'missing\u001b[2J'], /cannot read missing\\u001b\[2J/],
    [['check', '-f', fileOf(place, coloured)], /there is no CustomResourceDefinition in/],
    [['check', '-f', fileOf(place, before, after)], /input.yaml:3: .* is also at .*input.yaml:1, with another spec/],
    [['check', '-f', '/dev/zero'], /larger than the limit of 64 MiB/],
    [['restore', scratch(place)], /holds no backup/],
  ])('%j is one line and exit 2', async ([args, message], { expect }) => {
    const { code, stdout, stderr } = await offline(args);
    expect([code, stdout]).toEqual([2, '']);
    expect(stderr).toMatch(/^error: .*\n$/);
    expect(stderr).toMatch(message);
  });

  test.concurrent('says in one line that a cluster is unreachable', async ({ expect }) => {
    const kubeconfig = kubeconfigAt(place.dir, `https://127.0.0.1:${await freePort()}`);
    const stderr = expect.stringMatching(/^error: cannot reach the API server at .*\n$/);
    expect(await offline(['audit', '--kubeconfig', kubeconfig])).toEqual({ code: 2, stdout: '', stderr });
  });

  test.concurrent('knows its version, and its name as a kubectl plugin', async ({ expect }) => {
    const plugin = join(scratch(place), 'kubectl-crd_keeper');
    symlinkSync(MAIN, plugin);
    expect((await run(process.execPath, [plugin, '--help'])).stdout).toContain('Usage: kubectl crd-keeper');
    const manifest = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
    expect(await offline(['--version'])).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: '' });
  });

  test.concurrent('certs writes to certs/, and only once', async ({ expect }) => {
    const cwd = scratch(place);
    expect(await offline(['certs'], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('certs/ca.crt'),
    });
    expect(statSync(join(cwd, 'certs/tls.key')).mode & 0o77).toBe(0);
    expect(await offline(['certs'], { cwd })).toMatchObject({ code: 2, stderr: expect.stringContaining('--force') });
  });
});

describe.concurrent('check --from', () => {
  const denied = { code: 1, crds: [{ verdict: 'deny', findings: [{ rule: 'fields-pruned', path: 'spec.colour' }] }] };

  test('reads stdin with a BOM and CRLF, and folders with other files in them', async ({ expect }) => {
    const folder = scratch(place);
    mkdirSync(join(folder, 'objects'));
    writeFileSync(join(folder, 'crd.yml'), stringify({ ...before, status: { storedVersions: [], conditions: [] } }));
    writeFileSync(
      join(folder, 'objects/all.json'),
      JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [coloured] }),
    );
    writeFileSync(join(folder, 'kustomization.yaml'), 'kind: Kustomization\nresources: [crd.yml]\n');
    writeFileSync(join(folder, 'README.md'), '{{ not: yaml');
    const input = `\ufeff---\n${stringify(after)}`.replaceAll('\n', '\r\n');
    expect(await check(['-f', '-', '--from', folder], { input })).toMatchObject({ ...denied, kind: 'CheckResult' });
  });

  test('blames a change only for objects that exist, unless it is strict', async ({ expect }) => {
    const args = ['-f', fileOf(place, after), '--from', fileOf(place, before)];
    expect(await check(args)).toMatchObject({ code: 0, crds: [{ verdict: 'allow' }] });
    const strict = await check([...args, '--strict']);
    expect([strict.code, strict.crds[0].findings[0].rule]).toEqual([1, 'fields-pruned']);
  });

  test('follows --policy, and takes a new CRD for a harmless create', async ({ expect }) => {
    const policy = fileOf(place, { apiVersion: 'crd-keeper/v1', mode: 'warn' });
    const args = ['-f', fileOf(place, after, widgets()), '--from', fileOf(place, before, coloured), '--policy', policy];
    const crds = [{ verdict: 'warn' }, { operation: 'create', verdict: 'allow' }];
    expect(await check(args)).toMatchObject({ code: 0, policy, crds });
  });

  test.for(['text', 'json'])('lets no control character from a file into its %s output', async (output, { expect }) => {
    const hostile = { ...after, spec: { ...after.spec, 'x\u001b[2J\u009b\u202e\n': 1 } };
    const { stdout } = await offline([
      'check',
      '-f',
      fileOf(place, hostile),
      '--from',
      fileOf(place, before),
      '-o',
      output,
    ]);
    expect(stdout).toContain('spec.x\\u001b[2J\\u009b\\u202e\\');
  });

  test.for(REFUSED_UPDATES)('knows that the API server refuses %s', ([, change, message], { expect }) => {
    const stored = (crd) => toCrd({ source: 'test', line: 1, text: '', object: crd });
    expect(offlineRefusals(stored(change(before)), stored(before))).toEqual([expect.stringContaining(message)]);
  });
});

describe.concurrent.skipIf(!CORPUS)('check on the corpus', () => {
  test.for(caseNames())('%s', async (name, { expect }) => {
    const { verdict, rules } = JSON.parse(readFileSync(caseFile(name, 'case.json'), 'utf8')).expect;
    const from = ['old.json', 'objects.json'].map((file) => caseFile(name, file));
    const {
      exitCode: code,
      data: { crds },
    } = await checkOutcome({ filename: [caseFile(name, 'new.json')], from });
    const found = crds[0].findings.map(({ rule }) => rule);
    expect(code).toBe(['deny', 'refused'].includes(verdict) ? 1 : 0);
    expect(found).toEqual(expect.arrayContaining(rules));
    if (verdict === 'allow')
      expect(found.filter((rule) => ['objects-invalid', 'not-evaluated'].includes(rule))).toEqual([]);
    else expect(crds[0].verdict).toBe(verdict);
  });

  test.for([
    ['1password-onepassworditem-crd.yaml', 1],
    ['gatewayapi-httproutes.yaml', 1],
    ['longhorn-bundle.yaml', 22],
    ['ory-oauth2clients-half-converted.yaml', 1],
    ['prometheus-alertmanagerconfigs-full.yaml', 1],
    ['certmanager-certificates-templated.yaml', /templated.yaml:6: this is an unrendered Helm template/],
    ['ory-oauth2clients-v1beta1.yaml', /v1beta1.yaml:2: .*change apiVersion/],
  ])('%s', async ([file, expected], { expect }) => {
    const { code, crds, stderr } = await check(['-f', join(CORPUS, 'files', file), '--from', fileOf(place, before)]);
    if (expected instanceof RegExp) expect([code, stderr]).toEqual([2, expect.stringMatching(expected)]);
    else expect([code, crds.length]).toEqual([0, expected]);
  });
});
