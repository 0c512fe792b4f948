// `check --chart` foretells an upgrade, and then the real Helm makes it.
import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { helmBinary } from '../../scripts/control-plane/binaries.ts';
import { must } from '../../scripts/control-plane/process.ts';
import { ifFound } from '../../src/client/errors.ts';
import { accountWith, cli, cliJson, fileOf } from '../support/cli.ts';
import { createObject, getCrd, listObjects, useControlPlane } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { chartOf, withPrograms } from '../support/folders.ts';
import { useGuard } from '../support/guard.ts';
import { eventually } from '../support/verdicts.ts';

const precious = widgets();
const bare = useControlPlane();
const guarded = useGuard({ values: { protectObjects: [precious.metadata.name] } });

const CRD = 'templates/crd.yaml';
const KEEP = { 'helm.sh/resource-policy': 'keep' };
const annotated = (one, annotations) => ({ ...one, metadata: { ...one.metadata, annotations } });
const when = (condition, one) => `{{- if ${condition} }}\n${stringify(one)}{{- end }}\n`;
const hasApi = (api) => `(.Capabilities.APIVersions.Has "${api}")`;
const namesOf = async (plane, crd) => (await listObjects(plane, crd)).map(({ metadata }) => metadata.name);
const deletesOf = ({ code, crds }) => [code, ...crds.filter((one) => one.operation === 'delete').map(({ crd }) => crd)];
const withoutSecrets = (plane, name, crd) =>
  accountWith(plane, name, [
    { apiGroups: ['apiextensions.k8s.io', crd.spec.group], resources: ['*'], verbs: ['get', 'list'] },
  ]);

/** A release of a chart of its own, with an object of `crd` that it does not hold. */
async function installed(plane, major, crd, files, { namespace = 'default', flags = [] } = {}) {
  const name = `app-${randomBytes(4).toString('hex')}`;
  const chart = (contents) =>
    chartOf(plane, { 'Chart.yaml': { apiVersion: 'v2', name, version: '1.0.0' }, ...contents });
  const helm = (verb, contents, ...args) => plane.helm(major, [verb, name, chart(contents), '-n', namespace, ...args]);
  await must(helm('install', files, ...flags));
  await eventually(
    () => createObject(plane, crd, objectOf(crd, 'mine')),
    (it) => it.toBeDefined(),
  );
  const tools = withPrograms(plane, await helmBinary(major));
  return {
    name,
    upgrade: (contents) => must(helm('upgrade', contents)),
    check: (contents, args = [], options = {}) =>
      cliJson(plane, ['check', '--chart', chart(contents), ...args], { ...tools, ...options }),
    run: (command, contents, args = [], options = {}) =>
      cli(plane, [command, '--chart', chart(contents), ...args], { ...tools, ...options }),
  };
}

describe.concurrent.each([3, 4])('with Helm %i', (major) => {
  test('an upgrade that drops a kept CRD fails for the objects that Helm deletes', async () => {
    const [crd, other] = [widgets(), { 'templates/other.yaml': widgets() }];
    const held = { 'templates/held.yaml': objectOf(crd, 'held', { metadata: { namespace: undefined } }) };
    const kept = { 'templates/kept.yaml': annotated(objectOf(crd, 'kept'), KEEP) };
    const release = await installed(guarded, major, crd, { ...other, [CRD]: crd });
    await release.upgrade({ ...other, [CRD]: crd, ...held, ...kept });

    const kubeconfig = await withoutSecrets(guarded, release.name, crd);
    for (const result of [await release.check(other), await release.check(other, [], { kubeconfig })]) {
      expect(deletesOf(result)).toEqual([1, crd.metadata.name]);
      const { findings, approvalToken } = result.crds.at(-1);
      expect([approvalToken, ...findings.map(({ message }) => message)]).toEqual([
        undefined,
        `the CRD stays, but Helm release default/${release.name} would delete 1 Widget (default/held), with no hold and no snapshot`,
      ]);
    }
    expect(deletesOf(await release.check({ ...other, ...held }))).toEqual([0]);
    expect(deletesOf(await release.check({ ...other, [CRD]: crd }))).toEqual([0]);

    const { waivers } = await release.check(other, ['--print-waiver']);
    const policy = { apiVersion: 'crd-keeper/v1', waivers: [{ ...waivers[0], reason: 'retired' }] };
    expect(deletesOf(await release.check(other, ['--policy', fileOf(guarded, policy)]))).toEqual([
      0,
      crd.metadata.name,
    ]);

    await release.upgrade(other);
    expect(await namesOf(guarded, crd)).toEqual(['kept', 'mine']);
  });

  const conditional = (condition) => (crd) => {
    const files = { [CRD]: when(condition(crd), crd), 'crds/other.yaml': widgets() };
    return { before: files, after: files };
  };
  test.for<[string, (crd: object) => object]>([
    ['gives way to another', () => ({ after: { [CRD]: widgets() } })],
    [
      "only the release's values had turned on",
      (crd) => {
        const after = { 'crds/other.yaml': widgets() };
        return { before: { ...after, [CRD]: when('.Values.crds', crd) }, after, flags: ['--set=crds=true'] };
      },
    ],
    ['is rendered only on install', conditional(() => '.Release.IsInstall')],
    ['is rendered only while its API is missing', conditional(({ spec }) => `not ${hasApi(`${spec.group}/v1`)}`)],
    [
      'is rendered only while lookup does not find it',
      conditional(({ apiVersion, kind, metadata }) => `not (lookup "${apiVersion}" "${kind}" "" "${metadata.name}")`),
    ],
    ['becomes a hook', (crd) => ({ after: { [CRD]: annotated(crd, { 'helm.sh/hook': 'pre-install' }) } })],
    [
      'has Keep, which only an uninstall takes for keep',
      (crd) => {
        const other = { 'templates/other.yaml': widgets() };
        return { before: { ...other, [CRD]: annotated(crd, { 'helm.sh/resource-policy': 'Keep' }) }, after: other };
      },
    ],
  ])('an upgrade deletes a CRD that %s', async ([, story]) => {
    const crd = widgets();
    const { before = { [CRD]: crd }, after, ...options } = story(crd);
    const release = await installed(bare, major, crd, before, options);
    expect(deletesOf(await release.check(after))).toEqual([1, crd.metadata.name]);
    await release.upgrade(after);
    await eventually(
      () => ifFound(getCrd(bare, crd)),
      (it) => it.toBeUndefined(),
    );
  });
});

describe.concurrent('a chart', () => {
  test('that needs APIs of the cluster is rendered, as a base too', async () => {
    const crd = widgets();
    const release = await installed(bare, 3, crd, { [CRD]: crd });
    const needs = `{{ if not (and ${hasApi(`${crd.spec.group}/v1`)} ${hasApi('v1/Secret')}) }}{{ fail "missing" }}{{ end }}`;
    const files = { [CRD]: crd, 'templates/needs.yaml': needs };
    expect(deletesOf(await release.check(files, ['--base', chartOf(bare, files)]))).toEqual([0]);
  });

  test('that renders a CRD only while it is missing still has it upgraded by apply', async () => {
    const crd = widgets();
    const ifMissing = (one) => ({ [CRD]: when(`not ${hasApi(`${crd.spec.group}/v1`)}`, one) });
    const release = await installed(bare, 3, crd, ifMissing(crd));
    await must(release.run('apply', ifMissing(annotated(crd, { note: 'new' })), ['--yes']));
    expect((await getCrd(bare, crd)).metadata.annotations).toMatchObject({ note: 'new' });
  });

  test('that looks up what the user may not read is rendered without the cluster, and a note says so', async () => {
    const crd = widgets();
    const files = { [CRD]: crd, 'templates/secret.yaml': '{{ $_ := lookup "v1" "Secret" "default" "password" }}' };
    const release = await installed(bare, 3, crd, files);
    const kubeconfig = await withoutSecrets(bare, release.name, crd);
    const note = expect.stringContaining('lookup finds nothing');
    expect((await release.check(files)).notes).not.toContainEqual(note);
    expect(await release.check(files, [], { kubeconfig })).toMatchObject({
      code: 0,
      notes: expect.arrayContaining([note]),
    });
  });

  test("is not taken for a new install because its release's namespace was left out", async () => {
    const crd = widgets();
    const release = await installed(bare, 3, crd, { [CRD]: crd }, { namespace: 'kube-public' });
    const [after, named] = [{ [CRD]: widgets() }, ['--release', release.name]];
    expect(await release.run('check', after, named)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`but kube-public/${release.name}: name its namespace with -n`),
    });
    expect(deletesOf(await release.check(after, [...named, '-n', 'kube-public']))).toEqual([1, crd.metadata.name]);
    expect((await release.check(after, ['--release', 'misspelt'])).notes).toContainEqual(
      expect.stringContaining('no Helm release default/misspelt was found'),
    );
  });

  test('that no longer renders a kept CRD passes, with a base too', async () => {
    const crd = widgets();
    const files = { [CRD]: when('.Release.IsInstall', annotated(crd, KEEP)) };
    const release = await installed(bare, 3, crd, files);
    expect(deletesOf(await release.check(files, ['--base', chartOf(bare, files)]))).toEqual([0]);
    await release.upgrade(files);
    expect(await namesOf(bare, crd)).toEqual(['mine']);
  });

  test('gets piped values each time that it is rendered', async () => {
    const crd = widgets();
    const files = {
      [CRD]: when('.Values.crds', crd),
      'values.yaml': { crds: true },
      'templates/other.yaml': widgets(),
    };
    const release = await installed(bare, 3, crd, files);
    const result = await release.check(files, ['--values', '-'], { input: 'crds: false' });
    expect(deletesOf(result)).toEqual([1, crd.metadata.name]);
  });

  test.for([3, 4])('that Helm %i cannot render is reported without the values', async (major) => {
    const [crd, password] = [widgets(), `it's a "hunter2"`];
    const values = fileOf(bare, { password });
    const release = await installed(bare, major, crd, { [CRD]: crd }, { flags: ['--values', values] });
    const schema = JSON.stringify({ properties: { password: { pattern: '^$' } } });
    for (const fault of [
      { 'values.schema.json': schema },
      { 'templates/a.yaml': '{{ range .Values.password }}{{ end }}' },
    ]) {
      for (const given of [[], ['--values', values], ['--set', `password=${password}`]]) {
        const { code, stderr } = await release.run('check', { [CRD]: crd, ...fault }, given);
        expect([code, stderr]).toEqual([2, expect.stringMatching(/password.*\*\*\*/)]);
        expect(stderr).not.toContain('hunter2');
      }
    }
  });
});

test.concurrent('objects under protectObjects outlive the upgrade that drops them and their CRD', async () => {
  const other = { 'templates/other.yaml': widgets() };
  const release = await installed(guarded, 3, precious, { ...other, [CRD]: precious });
  await release.upgrade({ ...other, [CRD]: precious, 'templates/held.yaml': objectOf(precious, 'held') });
  expect(deletesOf(await release.check(other))).toEqual([0]);
  await release.upgrade(other);
  expect(await namesOf(guarded, precious)).toEqual(['held', 'mine']);
});
