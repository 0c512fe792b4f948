import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { checkOutcome } from '../../src/cli/check/run.ts';
import { fileOf, offline, scratch } from '../support/cli.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { folderOf } from '../support/folders.ts';

const place = { dir: mkdtempSync(join(tmpdir(), 'crd-keeper-')) };
afterAll(() => rmSync(place.dir, { recursive: true }));

const TEXT = { type: 'string' };
const crd = widgets([version('v1', object({ size: TEXT, colour: TEXT }))]);
const harmful = withVersions(crd, [version('v1', object({ size: TEXT }))]);
const coloured = objectOf(crd, 'a', { spec: { colour: 'red' } });
const live = fileOf(place, crd, coloured);
const withSpec = (base, spec) => ({ ...base, spec: { ...base.spec, ...spec } });

async function check(flags) {
  const { exitCode, data } = await checkOutcome({ from: [live], ...flags });
  return { code: exitCode, ...data };
}
const rulesOf = ({ crds }) => crds.flatMap(({ findings }) => findings.map(({ rule }) => rule));

describe('--base', () => {
  const other = widgets();
  const base = [folderOf(place, { 'a.yaml': crd, 'b.yaml': other })];
  const deleted = { crd: crd.metadata.name, operation: 'delete', verdict: 'deny' };

  test('judges a CRD that has gone from the input as a delete, but not one that only moved', async () => {
    const result = await check({ filename: [folderOf(place, { 'moved/b.yaml': other })], base });
    expect(result).toMatchObject({ code: 1, crds: [{ operation: 'create' }, deleted] });
    expect(result.crds[1].position).toEqual({ file: join(base[0], 'a.yaml'), line: 1, column: 1 });
  });

  test.for([
    ['an empty folder', scratch(place)],
    ['a folder that has gone with it', join(place.dir, 'gone')],
  ])('does so for the last CRD too, with %s', async ([, path]) => {
    const result = await check({ filename: [path], base });
    expect(result).toMatchObject({ code: 1, crds: [deleted] });
    expect(result.notes).toContainEqual(expect.stringContaining(`${other.metadata.name} was removed from the input`));
  });

  test('and for the last CRD of an overlay', async () => {
    expect(await check({ kustomize: [scratch(place)], base })).toMatchObject({ code: 1, crds: [deleted] });
  });

  test('lets a CRD without objects go, but under --strict never', async () => {
    const flags = { filename: [scratch(place)], base, from: [fileOf(place, crd)] };
    expect(await check(flags)).toMatchObject({ code: 0, crds: [{ operation: 'delete', verdict: 'allow' }] });
    expect(rulesOf(await check({ ...flags, strict: true }))).toEqual(['objects-deleted', 'objects-deleted']);
  });

  test('lets a change repair a CRD that was not valid', async () => {
    const broken = fileOf(place, { ...crd, apiVersion: 'apiextensions.k8s.io/v1beta1' });
    expect(await check({ filename: [fileOf(place, crd)], base: [broken] })).toMatchObject({ code: 0 });
  });

  test('takes no wrong path for an empty one', async () => {
    const filename = [fileOf(place, crd, other)];
    await expect(check({ filename, base: ['typo'], allowEmpty: true })).rejects.toThrow('cannot read typo');
    await expect(check({ filename: [...filename, 'typo'], base })).rejects.toThrow('cannot read typo');
  });

  test('is suggested by a strict check that is without it', async () => {
    const { notes } = await check({ filename: [fileOf(place, crd)], from: base, strict: true });
    expect(notes).toContainEqual(expect.stringContaining('--base judges those as deletes'));
  });
});

test('--allow-empty passes an input with no CRD, and needs no cluster for that', async () => {
  const folder = folderOf(place, { 'object.yaml': coloured });
  expect(await offline(['check', '-f', folder])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/--allow-empty/),
  });
  expect(await offline(['check', '-f', folder, '--allow-empty'])).toMatchObject({ code: 0, stderr: '' });
  await expect(check({ filename: ['typo'], allowEmpty: true })).rejects.toThrow('cannot read typo');
});

test('--enforce ends warn mode, in the exceptions too, and leaves the rules as they are', async () => {
  const codes = async (settings) => {
    const flags = {
      filename: [fileOf(place, harmful)],
      policy: fileOf(place, { apiVersion: 'crd-keeper/v1', ...settings }),
    };
    return [(await check(flags)).code, (await check({ ...flags, enforce: true })).code];
  };
  expect(await codes({ mode: 'warn' })).toEqual([0, 1]);
  expect(await codes({ exceptions: [{ crds: ['*'], mode: 'warn' }] })).toEqual([0, 1]);
  expect(await codes({ mode: 'warn', rules: { 'fields-pruned': 'warn' } })).toEqual([0, 0]);
});

test('--require-policy needs a policy file where there is no cluster', async () => {
  const flags = { filename: [fileOf(place, crd)], requirePolicy: true };
  await expect(check(flags)).rejects.toThrow('--require-policy needs --policy');
  expect(await check({ ...flags, policy: fileOf(place, { apiVersion: 'crd-keeper/v1' }) })).toMatchObject({ code: 0 });
});

describe('what was not checked', () => {
  const named = (apiVersion, kind) => ({ apiVersion, kind, metadata: { name: 'app' } });

  test.for([
    [
      'set.yaml',
      named('argoproj.io/v1alpha1', 'ApplicationSet'),
      /set.yaml:1: any CRDs that ApplicationSet app installs/,
    ],
    ['kustomization.yaml', { resources: ['crd.yaml'] }, /the kustomization in .* was not rendered.* use -k /],
    ['sub/Kustomization', { resources: ['..'] }, /the kustomization in .*sub was not rendered/],
    ['sub/Chart.yaml', { apiVersion: 'v2', name: 'app' }, /the chart in .*sub was not rendered/],
    ['got.yaml', '404: Not Found', /got.yaml was not checked, because it holds no Kubernetes object/],
    ['got.json', '{"message": "Not Found"}', /got.json was not checked/],
    ['status.json', { apiVersion: 'v1', kind: 'Status', code: 404 }, /status.json:1 was not checked, .* error/],
    ['k.yaml', named('kustomize.config.k8s.io/v1beta1', 'Kustomization'), /k.yaml:1 is a kustomization/],
    ['xrd.yaml', named('apiextensions.crossplane.io/v1', 'CompositeResourceDefinition'), /the CRD that it generates/],
    ['main.jsonnet', '{}', /main.jsonnet was not rendered/],
    ['empty.yaml', '', /empty.yaml was not checked/],
    ['joined.yaml', `${stringify(coloured)}---\n404: Not Found`, /the document at .*joined.yaml:9 was not checked/],
    ['.old/crd.yaml', harmful, /hidden files and folders were not checked: .*\.old$/],
  ])('%s has a note', async ([name, content, note]) => {
    const quiet = { 'crd.yaml': crd, 'object.yaml': coloured, 'README.md': 'Hi', '.git/HEAD': 'main' };
    const { code, notes } = await check({ filename: [folderOf(place, { ...quiet, [name]: content })] });
    expect([code, notes.slice(1)]).toEqual([0, [expect.stringMatching(note)]]);
  });

  test('a linked subfolder has a note, and is read if -f names it', async () => {
    const folder = folderOf(place, { 'new.yaml': widgets() });
    const link = join(folder, 'linked');
    symlinkSync(folderOf(place, { 'crd.yaml': harmful }), link);
    expect((await check({ filename: [folder] })).notes).toContainEqual(
      expect.stringContaining(`${link} was not checked`),
    );
    expect(rulesOf(await check({ filename: [link] }))).toEqual(['fields-pruned']);
  });

  test('an installer that is not rendered is exit 2 if it was removed, and has a note if it only moved', async () => {
    const subscription = named('operators.coreos.com/v1alpha1', 'Subscription');
    const base = [fileOf(place, crd, subscription)];
    const resultOn = (...input) => check({ filename: [fileOf(place, ...input)], base });
    const message = expect.stringMatching(/Subscription app was removed, .* not checked/);
    expect(await resultOn(crd)).toMatchObject({ code: 2, unrendered: [{ message }] });
    const { code, notes } = await resultOn(subscription, crd);
    expect([code, ...notes.slice(1)]).toEqual([0, expect.stringContaining('that Subscription app installs')]);
  });

  test.for(['base', 'from'])('so has what --%s passes over', async (flag) => {
    const files = { 'crd.yaml': crd, 'got.yaml': '404: Not Found', 'kustomization.yaml': { resources: [] } };
    const folder = folderOf(place, files);
    symlinkSync(scratch(place), join(folder, 'linked'));
    const { notes } = await check({ filename: [fileOf(place, crd)], [flag]: [folder] });
    expect(notes.filter((note) => note.startsWith(`--${flag}: `))).toEqual([
      expect.stringContaining('was not rendered'),
      expect.stringContaining('linked was not checked'),
      expect.stringContaining('got.yaml was not checked'),
    ]);
  });

  test('so has an object in --from whose kind is misspelt', async () => {
    const from = [fileOf(place, crd, { ...coloured, kind: 'widget' }, { ...coloured, kind: 'widget' })];
    const { notes } = await check({ filename: [fileOf(place, harmful)], from, strict: true });
    expect(notes.slice(1)).toEqual([expect.stringMatching(/:3: objects of kind widget were not checked/)]);
  });

  test('a URL is not taken for a file that was removed', async () => {
    await expect(check({ filename: ['https://example.com/crd.yaml'], base: [live] })).rejects.toThrow('reads no URL');
  });

  test('an error says so too', async () => {
    const patch = { ...crd, spec: { versions: [] } };
    const overlay = folderOf(place, { 'a-patch.yaml': patch, 'kustomization.yaml': { resources: ['../base'] } });
    await expect(check({ filename: [overlay] })).rejects.toThrow(/has no spec.group; the kustomization .* use -k/);
    const download = folderOf(place, { 'crd.yaml': '404: Not Found' });
    await expect(check({ filename: [download] })).rejects.toThrow(
      /no CustomResourceDefinition.*crd.yaml was not checked/,
    );
  });
});

describe('a CRD from a file is wholly its manifest', () => {
  const webhook = (clientConfig = {}) => ({
    strategy: 'Webhook',
    webhook: {
      conversionReviewVersions: ['v1'],
      clientConfig: { url: 'https://convert.example.com', ...clientConfig },
    },
  });
  const two = withVersions(crd, [
    version('v1', object({ size: TEXT })),
    version('v2', object({ extent: TEXT }), { storage: false }),
  ]);
  const between = (before, after, flags) =>
    check({ filename: [fileOf(place, after)], from: [fileOf(place, before)], ...flags });

  test('so dropping the conversion block is judged as strategy None', async () => {
    const converting = withSpec(two, { conversion: webhook() });
    const dropped = await between(converting, two, { strict: true });
    const explicit = await between(converting, withSpec(two, { conversion: { strategy: 'None' } }), { strict: true });
    expect(dropped).toMatchObject({ code: 1, crds: [{ unchanged: false, notes: [] }] });
    expect(rulesOf(dropped)).toEqual(rulesOf(explicit));
  });

  test.for([
    ['a short name', withSpec(crd, { names: { ...crd.spec.names, shortNames: ['w'] } })],
    ['a label', { ...crd, metadata: { ...crd.metadata, labels: { a: 'b' } } }],
  ])('and dropping %s is a change', async ([, before]) => {
    expect((await between(before, crd)).crds).toMatchObject([{ unchanged: false, verdict: 'allow' }]);
  });

  test('and a placeholder for a caBundle that stays is none', async () => {
    const placeholder = withSpec(two, { conversion: webhook({ caBundle: 'Cg==' }) });
    expect((await between(placeholder, placeholder, { strict: true })).crds).toMatchObject([
      { unchanged: true, verdict: 'allow' },
    ]);
  });
});

describe('names', () => {
  const { group } = crd.spec;
  const gadgets = (names, inGroup = group) => ({
    ...withSpec(crd, { group: inGroup, names: { plural: 'gadgets', kind: 'Gadget', ...names } }),
    metadata: { name: `gadgets.${inGroup}` },
  });
  const holder = withSpec(crd, { names: { ...crd.spec.names, shortNames: ['w'] } });
  const verdicts = async (...input) => {
    const { crds } = await check({ filename: [fileOf(place, ...input)], from: [fileOf(place, holder)] });
    return crds.map(({ verdict, refusals, warnings }) => [verdict, ...refusals, ...warnings].join(': '));
  };

  test('may pass from one CRD to another within a change', async () => {
    expect(await verdicts(crd, gadgets({ shortNames: ['w'] }))).toEqual(['allow', 'allow']);
  });

  test('are blamed on the CRD that newly asks for them', async () => {
    expect(await verdicts(holder, gadgets({ shortNames: ['w'] }))).toEqual([
      'allow',
      `refused: the short name w is taken by ${crd.metadata.name}, so this CRD would never be served`,
    ]);
  });

  test('that another group has are a warning if they are short names', async () => {
    expect(await verdicts(gadgets({ kind: 'Widget', singular: 'gadget' }, 'other.example.com'))).toEqual(['allow']);
    expect(await verdicts(gadgets({ shortNames: ['w'] }, 'other.example.com'))).toEqual([
      expect.stringMatching(/^warn: the short name w is also a name of widgets\./),
    ]);
  });
});

describe('files as they are saved', () => {
  const text = `\ufeff---\r\n${stringify({ ...harmful, metadata: { ...crd.metadata, annotations: { by: 'Zoë' } } })}`;
  const first = `\ufeff---\n${stringify(coloured)}`;
  const utf16 = (content) => Buffer.from(content, 'utf16le');

  test.for([
    ['UTF-16', utf16(text)],
    ['big-endian UTF-16', utf16(text).swap16()],
    ['two joined files with a BOM each', Buffer.from(first + text)],
    ['two joined UTF-16 files', utf16(first + text)],
  ])('%s gives the same result', async ([, bytes]) => {
    const file = join(scratch(place), 'crd.yaml');
    writeFileSync(file, bytes);
    expect(await check({ filename: [file] })).toMatchObject({ crds: [{ findings: [{ path: 'spec.colour' }] }] });
  });
});

describe('under --strict, with no objects', () => {
  const SCALE = { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' };
  const shaped = ({ onDelete = 'Keep', names, ...rest } = {}) => {
    const spec = object({ size: TEXT, replicas: { type: 'integer' }, onDelete: { ...TEXT, default: onDelete } });
    const features = { subresources: { status: {}, scale: SCALE }, selectableFields: [{ jsonPath: '.spec.size' }] };
    const versions = [version('v1', spec, { ...features, ...rest })];
    return withSpec(crd, { versions, names: { ...crd.spec.names, ...names } });
  };
  const strictly = (after) =>
    check({ filename: [fileOf(place, after)], from: [fileOf(place, shaped())], strict: true });

  test.for([
    ['the status subresource', { subresources: { scale: SCALE } }, 'feature-removed', 'deny', /status/],
    ['the scale subresource', { subresources: { status: {} } }, 'feature-removed', 'deny', /scale/],
    ['a selectable field', { selectableFields: [] }, 'feature-removed', 'warn', /spec.size/],
    ['the list kind', { names: { listKind: 'Widgets' } }, 'feature-removed', 'warn', /WidgetList/],
    ['a default', { onDelete: 'Destroy' }, 'default-changed', 'warn', /spec.onDelete/],
  ])('losing %s is a finding', async ([, change, rule, action, message]) => {
    const { code, crds } = await strictly(shaped(change));
    expect(crds[0].findings).toMatchObject([{ rule, action, message: expect.stringMatching(message) }]);
    expect(code).toBe(action === 'deny' ? 1 : 0);
  });
});

test('--kube-version decides whether status writes are stuck', async () => {
  const withStatus = (spec) => withVersions(crd, [version('v1', spec, { subresources: { status: {} } })]);
  const before = withStatus(object({ colour: TEXT }));
  const after = withStatus(
    object({ colour: TEXT }, { 'x-kubernetes-validations': [{ rule: "self.colour != 'red'" }] }),
  );
  const args = ['check', '-f', fileOf(place, after), '--from', fileOf(place, before, coloured), '--kube-version'];
  const [old, recent, wrong] = await Promise.all(['v1.32.3', '1.34', '32'].map((one) => offline([...args, one])));
  expect(old).toMatchObject({ code: 1, stdout: expect.stringContaining('[objects-stuck]') });
  expect(recent).toMatchObject({ code: 0, stdout: expect.stringContaining('[objects-invalid]') });
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('Write it like 1.32') });
});
