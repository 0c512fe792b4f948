import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { installGuard, startGuard } from '../../scripts/control-plane/guard.ts';
import { freePort, must, waitFor } from '../../scripts/control-plane/process.ts';
import { connect } from '../../src/client/api.ts';
import { collectionPath, corePath, crdPath } from '../../src/client/paths.ts';
import { findGrant, isEnforced, readGrantedCrds, readListedGroups } from '../../src/cluster/server-rights.ts';
import { OPTIONS } from '../support/chart.ts';
import { cliJson, fileOf } from '../support/cli.ts';
import { createCrd, mergePatch, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { gate } from '../support/gate.ts';
import { logged } from '../support/log.ts';
import { startRelay } from '../support/relay.ts';

const plane = useControlPlane();
const GRANT = '/apis/rbac.authorization.k8s.io/v1/clusterroles/crd-keeper-objects';
const precious = widgets();

const kubectl = (...args) => must(plane.kubectl(args));
const grant = () => findGrant(plane.api, 'crd-keeper');
const granted = async () => [...(await readGrantedCrds(plane.api, 'crd-keeper'))];
const remove = (crd, query) => plane.api.json({ method: 'DELETE', path: crdPath(crd.metadata.name), query });
const tryDelete = (crd) =>
  remove(crd, { dryRun: 'All' }).then(
    () => 'admitted',
    (error) => error.message,
  );
const named = (plural, group, metadata = {}) =>
  widgets(undefined, {
    group,
    names: { plural, kind: `K${plural}` },
    metadata: { name: `${plural}.${group}`, ...metadata },
  });
const codeFor = (kubeconfig, path) =>
  connect({ kubeconfig })
    .text({ path })
    .then(
      () => 200,
      (error) => error.code,
    );

beforeAll(() => createCrd(plane, precious, [objectOf(precious, 'a', { spec: { size: 1 } })]));

describe('by default', () => {
  const rig = {};
  const metrics = () => rig.server.metrics();

  beforeAll(async () => {
    rig.installed = await installGuard(plane, { values: { ci: OPTIONS.access.ci } });
    rig.installed.container.args = ['serve', '--namespace=crd-keeper'];
    rig.relay = await startRelay(plane, rig.installed.kubeconfig);
    rig.server = await startGuard(plane, rig.installed, { kubeconfig: rig.relay.kubeconfig });
    await waitFor('the first grant', async () => String(await granted()) === precious.metadata.name);
  });
  afterAll(() => Promise.all([rig.server?.stop(), rig.relay?.stop()]));

  test('the grant holds exactly the resources of the CRDs, as they come and go', async () => {
    const approved = { annotations: { 'api-approved.kubernetes.io': 'unapproved, a test' } };
    const added = [
      named('bs', 'a.example.com'),
      named('as', 'a.example.com'),
      named('cs', 'gateway.networking.k8s.io', approved),
    ];
    // The admission policy would refuse this group, and with it the whole role.
    const builtIn = named('ds', 'storage.k8s.io', approved);
    await Promise.all([...added, builtIn].map((crd) => createCrd(plane, crd)));
    const verbs = ['list', 'watch'];
    const rules = async () => (await grant()).rules;
    const preciousRule = { apiGroups: [precious.spec.group], resources: ['widgets'], verbs };
    const gatewayRule = { apiGroups: ['gateway.networking.k8s.io'], resources: ['cs'], verbs };
    const byGroup = (a, b) => (a.apiGroups[0] < b.apiGroups[0] ? -1 : 1);
    await expect
      .poll(rules)
      .toEqual(
        [{ apiGroups: ['a.example.com'], resources: ['as', 'bs'], verbs }, gatewayRule, preciousRule].sort(byGroup),
      );
    expect(await tryDelete(builtIn)).toContain('the permission to list ds.storage.k8s.io is missing');

    for (const crd of added) await remove(crd);
    await expect.poll(rules).toEqual([preciousRule]);
    expect(await codeFor(rig.installed.kubeconfig, corePath('kube-system', 'secrets'))).toBe(403);
    expect(await readListedGroups(plane.api, 'crd-keeper')).toBeUndefined();
  });

  test('the grant is not written again for each CRD of a burst of deletes', async () => {
    const doomed = await Promise.all(Array.from({ length: 12 }, () => createCrd(plane, widgets())));
    const names = doomed.map(({ metadata }) => metadata.name);
    const stillGranted = async () => (await granted()).filter((name) => names.includes(name));
    await expect.poll(stillGranted).toHaveLength(names.length);
    const writes = () => rig.relay.answers.filter(({ url, method }) => url.startsWith(GRANT) && method === 'PATCH');
    const before = writes().length;
    for (const crd of doomed) await remove(crd).then(() => sleep(200));
    await expect.poll(stillGranted).toEqual([]);
    expect(writes().length - before).toBeLessThan(names.length / 2);
  });

  test('a review that comes before the grant waits for it', async () => {
    const released = gate();
    rig.relay.before = (url) => url.startsWith(GRANT) && released;
    onTestFinished(released.open);
    const crd = widgets();
    await createCrd(plane, crd, [objectOf(crd, 'a')]);
    expect(await granted()).not.toContain(crd.metadata.name);

    const answer = tryDelete(crd);
    expect(await Promise.race([answer, sleep(1000, 'no answer yet')])).toBe('no answer yet');
    released.open();
    expect(await answer).toContain('[objects-deleted]');
  });

  test('once in force, the grant is not on the path of a verdict', async () => {
    const released = gate();
    expect(await tryDelete(precious)).toContain('[objects-deleted]');
    rig.relay.before = (url) => url.includes('authorization.k8s.io') && released;
    onTestFinished(released.open);
    expect(await tryDelete(precious)).toContain('[objects-deleted]');
  });

  test('applying the manifests again leaves the grant alone, and no tool sees drift', async () => {
    const { rules } = await grant();
    const writes = (await logged([rig.server], 'wrote the grant')).length;
    for (const flags of [[], ['--server-side']]) {
      await must(plane.kubectl(['apply', '-f', '-', ...flags], rig.installed.manifests));
      expect(await must(plane.kubectl(['diff', '-f', '-', ...flags], rig.installed.manifests))).toBe('');
      expect((await grant()).rules).toEqual(rules);
    }
    expect(await logged([rig.server], 'wrote the grant')).toHaveLength(writes);
  });

  test('two replicas repair a grant that was wiped or widened, and then leave it alone', async () => {
    const other = await startGuard(plane, rig.installed, { port: await freePort() });
    onTestFinished(() => other.stop());
    const { rules } = await grant();
    const foreign = { apiGroups: ['', 'gone.example.com'], resources: ['secrets', '*'], verbs: ['list', 'watch'] };
    for (const damaged of [null, [...rules, foreign]]) {
      const writes = (await logged([rig.server, other], 'wrote the grant')).length;
      await mergePatch(plane, GRANT, { rules: damaged });
      await expect.poll(grant).toMatchObject({ rules });
      await expect.poll(() => logged([rig.server, other], 'wrote the grant')).toHaveLength(writes + 1);
      await expect.poll(() => tryDelete(precious)).toContain('[objects-deleted]');
    }
  });

  test('the role for CI can check a change, and can neither write nor read a Secret', async () => {
    await kubectl('create', 'serviceaccount', 'ci');
    const kubeconfig = await plane.kubeconfigFor({ token: (await kubectl('create', 'token', 'ci')).trim() });
    const harmful = fileOf(plane, withVersions(precious, [version('v1', object({}))]));
    expect(await cliJson(plane, ['check', '-f', harmful], { kubeconfig })).toMatchObject({
      code: 1,
      crds: [{ verdict: 'deny', findings: [{ rule: 'fields-pruned', count: 1 }] }],
    });
    expect(await codeFor(kubeconfig, corePath('crd-keeper', 'secrets'))).toBe(403);
    expect(await codeFor(kubeconfig, `${corePath('crd-keeper', 'configmaps')}/crd-keeper-policy`)).toBe(200);
    const rights = await kubectl('auth', 'can-i', '--list', '--as=system:serviceaccount:default:ci');
    const writable = rights.split('\n').filter((line) => /create|update|patch|delete|\[\*\]$/.test(line));
    expect(writable.filter((line) => !line.startsWith('selfsubject'))).toEqual([]);
  });

  test('a missing admission policy or binding is reported', async () => {
    for (const kind of ['validatingadmissionpolicy', 'validatingadmissionpolicybinding']) {
      await kubectl('delete', kind, 'crd-keeper-limits');
      await expect.poll(metrics).toContain('\ncrd_keeper_admission_policy_present 0\n');
      expect(await isEnforced(plane.api, 'crd-keeper-limits')).toBe(false);
      await rig.installed.apply();
      await expect.poll(metrics).toContain('\ncrd_keeper_admission_policy_present 1\n');
      expect(await isEnforced(plane.api, 'crd-keeper-limits')).toBe(true);
    }
    expect(rig.server.output().match(/the ValidatingAdmissionPolicy or its binding is missing/g)).toHaveLength(2);
  });

  test('without escalate, a new CRD fails closed and the fault is reported', async () => {
    const path = '/apis/rbac.authorization.k8s.io/v1/clusterroles/crd-keeper';
    const { rules } = await plane.api.json({ path });
    await mergePatch(plane, path, { rules: rules.filter(({ verbs }) => !verbs.includes('escalate')) });
    const canEscalate = ['auth', 'can-i', 'escalate', 'clusterroles/crd-keeper-objects'];
    await expect
      .poll(() => plane.kubectl([...canEscalate, `--kubeconfig=${rig.installed.kubeconfig}`]))
      .toMatchObject({ code: 1 });
    const crd = await createCrd(plane, widgets());
    expect(await tryDelete(crd)).toMatch(/the permission to list \S+ is missing.*\[check-incomplete\]/);
    expect(await tryDelete(precious)).toContain('[objects-deleted]');
    expect(await metrics()).toContain('\ncrd_keeper_grant_current 0\n');
    await expect.poll(rig.server.output).toContain('cannot keep the grant up to date');

    await rig.installed.apply();
    await expect.poll(() => tryDelete(crd)).toBe('admitted');
    await expect.poll(metrics).toContain('\ncrd_keeper_grant_current 1\n');
  });

  test('a list in rbac.apiGroups takes over without a restart, and needs no escalate', async () => {
    const outside = await createCrd(plane, widgets());
    const apiGroups = [precious.spec.group];
    const { manifests, kubeconfig } = await installGuard(plane, {
      values: { rbac: { apiGroups } },
      port: rig.installed.port,
    });
    await kubectl('delete', 'clusterrole,clusterrolebinding', 'crd-keeper-objects');
    expect(manifests).not.toContain('escalate');
    expect(await readListedGroups(plane.api, 'crd-keeper')).toEqual(apiGroups);

    await expect.poll(() => tryDelete(outside)).toContain(`the permission to list ${outside.metadata.name} is missing`);
    expect(await tryDelete(precious)).toContain('[objects-deleted]');
    expect(await codeFor(kubeconfig, collectionPath(outside, 'v1'))).toBe(403);
    await expect.poll(metrics).toContain('\ncrd_keeper_grant_current 1\n');
  });
});
