import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { LOOPBACK_SERVICE, MAIN, startGuard, workloadOf } from '../../scripts/control-plane/guard.ts';
import { freePort, must, run } from '../../scripts/control-plane/process.ts';
import { CHART } from '../../scripts/manifests/render.ts';
import { crdPath } from '../../src/cluster/paths.ts';
import { OPTIONS, render } from '../support/chart.ts';
import { createCrd, listObjects, useControlPlane } from '../support/cluster.ts';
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
  expect(await tryDelete()).toContain('[objects-deleted]');

  // Paused, so that the server cannot hide a lost caBundle by repairing it.
  process.kill(guard.pid, 'SIGSTOP');
  await upgrade('--set=helm.keep=false,helm.preflight=true,policy.mode=warn');
  expect(await caBundles()).toStrictEqual({
    crds: ca,
    deletes: ca,
    'storage-record': ca,
    'helm-releases': undefined,
  });
  process.kill(guard.pid, 'SIGCONT');
  await expect.poll(caBundles).toMatchObject({ 'helm-releases': ca });
  await expect.poll(tryDelete).toBe('admitted');

  // The escape in docs/operations.md, and the way back.
  await must(plane.kubectl(['delete', 'validatingwebhookconfiguration', names.name]));
  await upgrade('--set=policy.mode=enforce');
  await expect.poll(tryDelete).toContain('[objects-deleted]');

  await helm('uninstall', release);
  await guard.stop();
  const kinds = `${CONFIGURATIONS},clusterroles,clusterrolebindings,roles,rolebindings`;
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
