import { split } from 'shlex';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installGuard, startGuard } from '../../scripts/control-plane/guard.ts';
import { freePort, must, waitFor } from '../../scripts/control-plane/process.ts';
import { APPLY_PATCH } from '../../src/client/api.ts';
import { CRDS, corePath, crdPath, subPath, VALIDATING_WEBHOOKS } from '../../src/client/paths.ts';
import { accountWith, cli, cliJson, offline } from '../support/cli.ts';
import { createCrd, createObject, mergePatch, objectPath, useControlPlane } from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';

const plane = useControlPlane();

const nameOf = (group) => `widgets.${group}.example.com`;
const CLASHING = 'gadgets.clash.example.com';
const idsOf = ({ findings }) => findings.filter(({ crd }) => !crd).map(({ id }) => id);
const audit = (options) => cliJson(plane, ['audit'], options);
const release = (name) => ({ 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': 'default' });
const edit = (crd, spec) => mergePatch(plane, crdPath(crd.metadata.name), { spec });

function create(group, { versions, objects = 1, finalizers, ...rest } = {}) {
  const crd = widgets(versions, { group: `${group}.example.com`, ...rest });
  return createCrd(
    plane,
    crd,
    Array.from({ length: objects }, (_, i) => objectOf(crd, `w${i}`, { metadata: { finalizers } })),
  );
}

describe('with no guard', () => {
  const result = {};
  beforeAll(async () => {
    const both = (storage, v1) => [
      version('v1', FREE_FORM, { storage: storage === 'v1', ...v1 }),
      version('v2', FREE_FORM, { storage: storage === 'v2' }),
    ];
    const labels = { owner: 'helm', name: 'here', status: 'deployed' };
    await plane.api.text({
      method: 'POST',
      path: corePath('default', 'secrets'),
      body: { metadata: { name: 'r', labels } },
    });
    const url = `https://127.0.0.1:${await freePort()}/`;
    const webhook = (clientConfig) => ({
      strategy: 'Webhook',
      webhook: { conversionReviewVersions: ['v1'], clientConfig },
    });
    const lossy = [
      version('v1beta1', object({ disk: { type: 'string' } })),
      version('v1', object({}), { storage: false }),
    ];
    const gone = { apiVersion: 'v1', kind: 'Namespace', name: 'gone', uid: 'old' };
    await Promise.all([
      create('helm', { objects: 7, metadata: { annotations: release('here') } }),
      create('argo', {
        objects: 0,
        metadata: { annotations: { 'argocd.argoproj.io/tracking-id': 'shop\u001b[2J:a/b:/c' } },
      }),
      create('released', { metadata: { annotations: release('gone') } }),
      create('orphan', { metadata: { ownerReferences: [gone] } }),
      create('pending', { versions: both('v1') }).then((crd) => edit(crd, { versions: both('v2') })),
      create('behind', { versions: both('v1') }).then((crd) => edit(crd, { versions: both('v2') })),
      create('lossy', { objects: 0, versions: lossy }).then((crd) =>
        createObject(plane, crd, objectOf(crd, 'a', { spec: { disk: 'big' } })),
      ),
      create('clash', { objects: 0 }).then((crd) => {
        const names = { plural: 'gadgets', kind: 'Widget' };
        const body = widgets(undefined, { group: crd.spec.group, names, metadata: { name: CLASHING } });
        return plane.api.text({ method: 'POST', path: CRDS, body, query: { fieldManager: 'argocd-controller' } });
      }),
      create('unserved').then((crd) => edit(crd, { versions: [version('v1', FREE_FORM, { served: false })] })),
      create('refusing', { versions: both('v1') }).then((crd) => edit(crd, { conversion: webhook({ url }) })),
      create('serviceless', { objects: 0, conversion: webhook({ service: { namespace: 'default', name: 'none' } }) }),
      create('stuck', { finalizers: ['example.com/hold'] }).then((crd) =>
        plane.api.text({ method: 'DELETE', path: crdPath(crd.metadata.name) }),
      ),
      create('deprecated', { objects: 0, versions: both('v2', { deprecated: true }) }).then((crd) => {
        const body = objectOf(crd, 'a', { at: 'v1', spec: { a: 1 } });
        const request = {
          path: objectPath(crd, body),
          body,
          contentType: APPLY_PATCH,
          query: { fieldManager: 'argo' },
        };
        return plane.api.text({ method: 'PATCH', ...request });
      }),
    ]);
    // The API server takes up each edit a moment after it has stored it.
    await waitFor('all findings', async () => Object.assign(result, await audit()).findings.length >= 12);
  });

  test.for([
    ['released', 'owner-gone', 'Helm release default/gone'],
    ['orphan', 'owner-gone', 'Namespace gone'],
    ['pending', 'migration-pending', 'stored at v1'],
    ['unserved', 'no-version-served', 'no version is served'],
    ['refusing', 'conversion-webhook-down', 'cannot be read at v2'],
    ['serviceless', 'conversion-webhook-down', 'default/none does not exist'],
    ['stuck', 'stuck-terminating', 'example.com/hold (1 Widget)'],
    ['lossy', 'preferred-version-lossy', 'spec.disk (1 Widget)'],
    ['deprecated', 'deprecated-version-in-use', 'argo at v1 (1 Widget)'],
  ])('%s: %s', ([group, id, words]) => {
    const finding = { id, message: expect.stringContaining(words), command: expect.stringContaining(nameOf(group)) };
    expect(result.findings.filter(({ crd }) => crd === nameOf(group))).toMatchObject([finding]);
  });

  test('the table has counts and owners, and an unreadable CRD is unknown', async () => {
    expect([result.code, result.gaps, idsOf(result)]).toEqual([1, [], ['guard-missing']]);
    const { stdout } = await cli(plane, ['audit']);
    expect(stdout).toMatch(/^widgets.helm.example.com +7 +helm:default\/here +none$/m);
    expect(stdout).toMatch(/^widgets.argo.example.com +0 +argocd:shop\\u001b\[2J +none$/m);
    expect(stdout).toMatch(/^widgets.orphan.example.com +1 +Namespace\/gone +none$/m);
    expect(stdout).toMatch(/^widgets.unserved.example.com +unknown +- +none$/m);
  });

  // To accept a change to the output: npx vitest run test/e2e/cli-audit.test.ts --update
  test.for(['text', 'json'])('-o %s is as in its golden file', async (format) => {
    const { code, stdout } = await cli(plane, ['audit', '-o', format, '--ignore', `owner-gone:${nameOf('orphan')}`]);
    expect(code).toBe(1);
    await expect(
      stdout.replace(/\d{4}-[\d-]+T[\d:]+Z/g, 'TIME').replace(plane.api.server, 'SERVER'),
    ).toMatchFileSnapshot(`../golden/audit.${format}.golden`);
  });

  test.concurrent.for([
    [['--crd', '*.pending.*,*.stuck.*'], 1, ['guard-missing', 'stuck-terminating', 'migration-pending']],
    [['--only', 'migration-pending'], 1, ['migration-pending', 'migration-pending']],
    [['--only', 'owner-gone:*.orphan.*', '--only', CLASHING], 1, ['owner-gone', 'names-refused']],
    [['--crd', '*.pending.*', '--severity', 'medium'], 1, ['guard-missing']],
    [['--ignore', '*.example.com, guard-missing'], 0, []],
  ])('%j gives exit %i and %j', async ([args, code, ids], { expect }) => {
    const result = await cliJson(plane, ['audit', ...args]);
    expect([result.code, result.findings.map(({ id }) => id)]).toEqual([code, ids]);
  });

  test('a mistyped filter does not pass for a clean audit in silence', async () => {
    const refusal = (text) => ({ code: 2, stderr: expect.stringContaining(text) });
    expect(await cli(plane, ['audit', '--only', 'migration'])).toMatchObject(refusal('"migration" is not the id'));
    expect(await cli(plane, ['audit', '--crd', 'widgets.none'])).toMatchObject(refusal('no CRD matches widgets.none'));
    expect((await cliJson(plane, ['audit', '--only', '*.none'])).notes).toEqual(['no CRD matches *.none']);
  });

  test("completion offers the cluster's CRDs", async () => {
    const { stdout } = await offline(['complete', '--', 'backup', '--kubeconfig', plane.kubeconfig, 'widgets.re']);
    expect(stdout).toBe(`${nameOf('refusing')}\n${nameOf('released')}\n:4\n`);
  });

  test('a missing permission makes it incomplete', async () => {
    const rules = [{ apiGroups: ['apiextensions.k8s.io'], resources: ['*'], verbs: ['list'] }];
    const { code, crds, gaps } = await audit({ kubeconfig: await accountWith(plane, 'blind', rules) });
    expect(code).toBe(2);
    expect(new Set(crds.map(({ objects, protection }) => `${objects} ${protection}`))).toEqual(
      new Set(['null unknown']),
    );
    expect(gaps).toContainEqual({ crd: nameOf('helm'), message: expect.stringContaining('permission to list') });
  });

  test('check says that nothing enforces its verdict', async () => {
    const { code, notes } = await cliJson(plane, ['check', '--delete', nameOf('helm')]);
    expect([code, notes]).toEqual([1, [expect.stringContaining('not installed')]]);
  });

  test('the commands that edit a CRD fix their findings', async () => {
    for (const { command } of result.findings.filter(({ command }) => command?.startsWith('kubectl patch'))) {
      await must(plane.kubectl(split(command).slice(1)));
    }
    await waitFor('two findings to go', async () => (await audit()).findings.length === 10);
  });
});

describe('with a guard of another name that fails open', () => {
  const running = {};
  const setPolicy = (text) =>
    mergePatch(plane, subPath(corePath('crd-keeper', 'configmaps'), 'other-policy'), { data: { 'policy.yaml': text } });
  beforeAll(async () => {
    const values = { fullnameOverride: 'other', webhook: { failurePolicy: 'Ignore' } };
    running.guard = await startGuard(plane, await installGuard(plane, { values }));
  });
  afterAll(() => running.guard?.stop());

  test('protection follows its policy, which check uses too', async () => {
    const exceptions = [
      { crds: [nameOf('argo')], mode: 'warn' },
      { crds: [nameOf('helm')], groups: ['system:masters'], rules: { 'objects-deleted': 'ignore' } },
      { crds: [nameOf('orphan')], rules: { 'objects-deleted': 'ignore' } },
    ];
    await setPolicy(JSON.stringify({ apiVersion: 'crd-keeper/v1', exceptions, approvals: { groups: ['platform'] } }));
    const result = await audit();
    expect(idsOf(result)).toEqual([]);
    const protection = (group) => result.crds.find(({ crd }) => crd === nameOf(group)).protection;
    expect(['argo', 'helm', 'orphan'].map(protection)).toEqual(['warn', 'enforce', 'none']);
    const checked = await cliJson(plane, ['check', '--delete', nameOf('helm')]);
    expect(checked).toMatchObject({ code: 0, policy: 'ConfigMap crd-keeper/other-policy' });
    const refused = await cli(plane, ['approve', '--delete', nameOf('pending'), '--no-backup', '--yes']);
    expect(refused).toMatchObject({ code: 1, stdout: expect.stringContaining('admin is not an approver') });
  });

  test('a match condition that exempts the first CRD is a note, and no finding', async () => {
    const [{ crd: first }] = (await audit()).crds;
    const matchConditions = [{ name: 'not-the-first', expression: `oldObject.metadata.name != '${first}'` }];
    await plane.api.text({
      method: 'PATCH',
      path: subPath(VALIDATING_WEBHOOKS, 'other'),
      contentType: 'application/strategic-merge-patch+json',
      body: { webhooks: ['crds', 'deletes'].map((name) => ({ name: `${name}.crd-keeper.internal`, matchConditions })) },
    });
    const dryDelete = () => plane.kubectl(['delete', 'crd', first, '--dry-run=server']);
    await waitFor('the condition', async () => !(await dryDelete()).stderr.includes('[objects-deleted]'));
    const result = await audit();
    expect(idsOf(result)).toEqual([]);
    expect(result.notes).toContainEqual(expect.stringContaining('match conditions (not-the-first)'));
  });

  test('an invalid policy and a webhook that is down are findings', async () => {
    await setPolicy('mode: [');
    await running.guard.stop();
    expect(idsOf(await audit())).toEqual(['guard-not-answering', 'policy-invalid']);
  });
});
