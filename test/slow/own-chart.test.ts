import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { LOOPBACK_SERVICE, MAIN, startGuard, workloadOf } from '../../scripts/control-plane/guard.ts';
import { freePort, must, run, waitFor } from '../../scripts/control-plane/process.ts';
import { CHART } from '../../scripts/manifests/render.ts';
import { crdPath } from '../../src/client/paths.ts';
import { findCrd } from '../../src/cluster/crds.ts';
import { readGrantedCrds } from '../../src/cluster/server-rights.ts';
import { OPTIONS, render } from '../support/chart.ts';
import { createCrd, listObjects, mergePatch, useControlPlane } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';

const plane = useControlPlane();
const crd = widgets();
beforeAll(() => createCrd(plane, crd, [objectOf(crd, 'a')]));

const get = async (...args) => JSON.parse(await must(plane.kubectl(['get', ...args, '-o=json'])));
const CONFIGURATIONS = 'validatingwebhookconfigurations,mutatingwebhookconfigurations';
const caBundles = async () =>
  Object.fromEntries(
    (await get(CONFIGURATIONS)).items.flatMap(({ webhooks }) =>
      webhooks.map(({ name, clientConfig }) => [name.split('.')[0], clientConfig.caBundle]),
    ),
  );
const tryDelete = () =>
  plane.api.json({ method: 'DELETE', path: crdPath(crd.metadata.name), query: { dryRun: 'All' } }).then(
    () => 'admitted',
    (error) => error.message,
  );

/** Installs a release named `name` in the namespace `namespace`, and runs the server as its Deployment would. */
async function install(major, { release, name, namespace, set = [], mounted }) {
  const port = await freePort();
  const helm = (...args) => must(plane.helm(major, [...args, '-n', namespace]));
  await helm('install', release, CHART, '--create-namespace', `--set=service.port=${port}`, ...set);
  onTestFinished(() => plane.helm(major, ['uninstall', release, '-n', namespace]));
  await must(
    plane.kubectl(['patch', 'service', name, '-n', namespace, '-p', JSON.stringify({ spec: LOOPBACK_SERVICE })]),
  );
  const workload = await workloadOf(plane, await get('deployment', name, '-n', namespace), port);
  if (mounted)
    workload.container.args = workload.container.args.map((arg) => arg.replace('/etc/crd-keeper/tls', mounted));
  const guard = await startGuard(plane, workload);
  onTestFinished(() => guard.stop());
  return { helm, guard };
}

test.for([
  { major: 3, release: 'crd-keeper', name: 'crd-keeper', namespace: 'crd-keeper' },
  { major: 4, release: 'prod', name: 'prod-crd-keeper', namespace: 'platform' },
])('Helm $major installs, upgrades and uninstalls the release $release', async ({ major, ...names }) => {
  const { release } = names;
  const { helm, guard } = await install(major, names);
  const upgrade = (...set) => helm('upgrade', release, CHART, '--reset-then-reuse-values', ...set);
  const { crds: ca } = await caBundles();
  const path = await guard.pathOf('/validate');
  expect(await tryDelete()).toContain('[objects-deleted]');

  // Paused, so that the server cannot hide a lost caBundle, path or grant by repairing it.
  process.kill(guard.pid, 'SIGSTOP');
  await upgrade('--set=helm.keep=false,helm.preflight=true,policy.mode=warn');
  expect(await caBundles()).toStrictEqual({
    crds: ca,
    deletes: ca,
    'storage-record': ca,
    'helm-releases': undefined,
  });
  expect(await guard.pathOf('/validate')).toBe(path);
  expect(await readGrantedCrds(plane.api, names.name)).toContain(crd.metadata.name);
  process.kill(guard.pid, 'SIGCONT');
  await expect.poll(caBundles).toMatchObject({ 'helm-releases': ca });
  await expect.poll(tryDelete).toBe('admitted');

  // The escape in docs/operations.md, and the way back.
  await must(plane.kubectl(['delete', 'validatingwebhookconfiguration', names.name]));
  await upgrade('--set=policy.mode=enforce');
  await expect.poll(tryDelete).toContain('[objects-deleted]');

  await helm('uninstall', release);
  await guard.stop();
  const kinds = `${CONFIGURATIONS},clusterroles,clusterrolebindings,roles,rolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings,flowschemas,prioritylevelconfigurations`;
  expect((await get(kinds, '-A', '-l=app.kubernetes.io/name=crd-keeper')).items).toEqual([]);
  await expect.poll(tryDelete).toBe('admitted');
  expect(await listObjects(plane, crd)).toHaveLength(1);
});

test('an existing Secret is served, and every metric that the chart queries is exported', async () => {
  const mounted = join(plane.dir, 'mounted');
  await must(run(process.execPath, [MAIN, 'certs', '--namespace=supplied', `--dir=${mounted}`]));
  const set = ['--set=tls.existingSecret=serving'];
  const { guard } = await install(3, {
    release: 'crd-keeper',
    name: 'crd-keeper',
    namespace: 'supplied',
    set,
    mounted,
  });
  expect(await tryDelete()).toContain('[objects-deleted]');
  expect((await caBundles()).crds).toBe(await readFile(join(mounted, 'ca.crt'), 'base64'));

  const exported = [...(await guard.metrics()).matchAll(/^# TYPE (crd_keeper_\w+)/gm)].map(([, name]) => name);
  const queried = JSON.stringify(await render(OPTIONS.monitoring)).match(/crd_keeper_\w+/g);
  expect(exported).toEqual(expect.arrayContaining(queried.map((name) => name.replace(/_bucket$/, ''))));
});

describe('helm test', () => {
  const names = { release: 'crd-keeper', name: 'crd-keeper', namespace: 'tested' };
  const PROBE = 'selftests.crd-keeper.internal';
  const inNamespace = (...args) => must(plane.kubectl([...args, '-n', names.namespace]));

  /** Plays the kubelet for the test's pod: runs its command as its ServiceAccount, and reports how that ended. */
  async function helmTest(major) {
    await inNamespace('delete', 'pod', 'crd-keeper-test', '--ignore-not-found');
    const testing = plane.helm(major, ['test', names.release, '-n', names.namespace]);
    const find = () => get('pod', 'crd-keeper-test', '-n', names.namespace);
    await waitFor("the test's pod", find);
    const pod = await find();
    const { kubeconfig, container } = await workloadOf(plane, { ...pod, spec: { template: pod } });
    const { code, stdout, stderr } = await run(process.execPath, [MAIN, ...container.args, '--kubeconfig', kubeconfig]);
    const status = { phase: code === 0 ? 'Succeeded' : 'Failed' };
    await mergePatch(plane, `/api/v1/namespaces/${names.namespace}/pods/crd-keeper-test/status`, { status });
    return { code: (await testing).code, log: stdout + stderr, pod };
  }

  test('passes when the server answers, and leaves neither its CRD nor its rights', async () => {
    const set = ['--set=rbac.apiGroups={example.com}'];
    await install(3, { ...names, set });
    const { code, log, pod } = await helmTest(3);
    expect({ code, log }).toEqual({ code: 0, log: 'The API server reaches crd-keeper, and trusts its certificate.\n' });
    await expect.poll(() => findCrd(plane.api, PROBE)).toBeUndefined();
    const rights = await get(
      'clusterroles,clusterrolebindings,serviceaccounts',
      '-A',
      '--field-selector=metadata.name=crd-keeper-test',
    );
    expect(rights.items).toEqual([]);
    const { selector } = (await get('deployment', 'crd-keeper', '-n', names.namespace)).spec;
    expect(pod.metadata.labels).not.toMatchObject(selector.matchLabels);
  });

  test('tells warn mode from a server that is passed over', async () => {
    const set = ['--set=policy.mode=warn,webhook.failurePolicy=Ignore'];
    const { guard } = await install(4, { ...names, set });
    expect(await helmTest(4)).toMatchObject({ code: 0 });
    await guard.stop();
    expect(await helmTest(4)).toMatchObject({ code: 1, log: expect.stringContaining('went through unchecked') });
  });
});

test.for([
  ['hostNetwork=true,port=10261,replicas=1', ['with hostNetwork']],
  ['hostNetwork=true,port=10261', []],
  ['replicas=1', []],
  ['rbac.apiGroups={*}', ['rbac.apiGroups holds']],
])('installing with %s warns of %j', async ([set, warnings]) => {
  const notes = await must(plane.helm(3, ['install', 'noted', CHART, '--dry-run=server', `--set=${set}`]));
  expect(notes.match(/(?<=^WARNING: )\S+ \w+/gm) ?? []).toEqual(warnings);
});
