import { cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { CHART } from '../../scripts/manifests/render.ts';
import { cli } from '../support/cli.ts';
import { getCrd, listObjects } from '../support/cluster.ts';
import { objectOf, widgets, withVersions } from '../support/crds.ts';
import { untilGone } from '../support/snapshots.ts';
import { approvalIn, deleteCrd, eventually, expectIntact } from '../support/verdicts.ts';
import { startArgoCd } from './support/argo-cd.ts';
import {
  cluster,
  createRestrictedNamespace,
  NARROW,
  settledPods,
  untilProtected,
  useCluster,
  WIDE,
} from './support/cluster.ts';
import { REPOSITORY } from './support/names.ts';

useCluster();
const argo = {};
const SUCCEEDED = { phase: 'Succeeded' };
const SPECS = ['a', 'b', 'c'].map((name) => ({ kept: name, dropped: name }));

beforeAll(async () => {
  Object.assign(argo, await startArgoCd());
  await createRestrictedNamespace();
  await cp(CHART, join(argo.repository, 'crd-keeper'), { recursive: true });
  await argo.addApplication('crd-keeper', 'crd-keeper', { helm: { valueFiles: ['ours.json'] } });
  await setValues({});
  await settledPods();
});
afterAll(() => argo.stop?.());

async function setValues(values) {
  await writeFile(
    join(argo.repository, 'crd-keeper/ours.json'),
    JSON.stringify({ image: { repository: REPOSITORY }, ...values }),
  );
  const outcome = await argo.sync('crd-keeper');
  expect(outcome, outcome.message).toMatchObject(SUCCEEDED);
}

/** Makes these documents the whole of an application, and syncs it. */
async function syncTo(name, documents) {
  const folder = join(argo.repository, name);
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder);
  await writeFile(join(folder, '.gitkeep'), '');
  for (const document of documents)
    await writeFile(join(folder, `${document.metadata.name}.json`), JSON.stringify(document));
  return argo.sync(name);
}

const objectsOf = (crd) => SPECS.map((spec) => objectOf(crd, spec.kept, { spec }));
const liveSpecs = async (crd) => (await listObjects(cluster, crd)).map(({ spec }) => spec);

/** An application with a CRD and three objects. Argo CD prunes a CRD only if it carries the application's mark. */
async function deploy(name) {
  const group = `${name}.example.com`;
  const mark = `${name}:apiextensions.k8s.io/CustomResourceDefinition:default/widgets.${group}`;
  const crd = widgets(WIDE, { group, metadata: { annotations: { 'argocd.argoproj.io/tracking-id': mark } } });
  await argo.addApplication(name, 'default');
  // Argo CD waits only three seconds for a new CRD to be served.
  await eventually(
    () => syncTo(name, [crd, ...objectsOf(crd)]),
    (it) => it.toMatchObject(SUCCEEDED),
  );
  await Promise.all([expectNoDrift(name), untilProtected(crd)]);
  return crd;
}

/** Argo CD compares with its own cache of the cluster, which can be a moment behind. */
async function expectNoDrift(name) {
  const drift = async () => {
    const { sync, health, resources } = await argo.refresh(name);
    expect(resources.length).toBeGreaterThan(0);
    return { sync: sync.status, health: health.status, drifted: resources.filter(({ status }) => status !== 'Synced') };
  };
  await eventually(drift, (it) => it.toEqual({ sync: 'Synced', health: 'Healthy', drifted: [] }));
}

test('the chart is Synced with no drift, after the server has written its CA and its own rights', async () => {
  const crd = await deploy('plain');
  await expectNoDrift('crd-keeper');

  await setValues({});
  await untilProtected(crd);
  await expectNoDrift('crd-keeper');
});

test('a harmful CRD is refused, and a waiver in Git lets it through', async () => {
  const crd = await deploy('waived');
  const harmful = [withVersions(crd, NARROW), ...objectsOf(crd)];
  expect(await syncTo('waived', harmful)).toMatchObject({
    phase: 'Failed',
    message: expect.stringContaining('[fields-pruned]'),
  });
  expect(await liveSpecs(crd)).toEqual(SPECS);

  const until = new Date(Date.now() + 7 * 86_400_000).toISOString().slice(0, 10);
  const waiver = { crds: [crd.metadata.name], rules: ['fields-pruned'], until, reason: 'The field is no longer read' };
  await setValues({ policy: { waivers: [waiver] } });
  await eventually(
    () => syncTo('waived', harmful),
    (it) => it.toMatchObject(SUCCEEDED),
  );
  expect((await getCrd(cluster, crd)).spec.versions).toEqual(NARROW);
  await expectNoDrift('crd-keeper');
});

test('a prune is stopped by protectObjects', async () => {
  const crd = await deploy('protected');
  await setValues({ protectObjects: [crd.metadata.name] });
  const tryDelete = () => cluster.kubectl(['delete', crd.metadata.name, 'a', '--dry-run=server']);
  await eventually(
    async () => (await tryDelete()).stderr,
    (it) => it.toContain('crd-keeper/allow-delete'),
  );

  expect(await syncTo('protected', [])).toMatchObject({
    phase: 'Failed',
    message: expect.stringContaining('crd-keeper/allow-delete'),
  });
  await expectIntact(cluster, crd, 3);
  expect(await liveSpecs(crd)).toEqual(SPECS);
  await expectNoDrift('crd-keeper');
});

test('a prune of a CRD with its objects is undone', async () => {
  const crd = await deploy('pruned');
  // The deletes race. The CRD's is denied unless every object went first, and the hold then keeps those that are left.
  const pruned = await syncTo('pruned', []);
  if (pruned.phase !== SUCCEEDED.phase) {
    // Somebody pastes the approval, which also ends the hold on Argo CD.
    const rehearsal = await deleteCrd(cluster, crd, '--dry-run=server');
    if (rehearsal.code !== 0) await must(cluster.kubectl(approvalIn(rehearsal.stderr)));
    expect(await syncTo('pruned', [])).toMatchObject(SUCCEEDED);
  }
  await untilGone(cluster, crd);

  await must(cli(cluster, ['undo', crd.metadata.name, '--yes']));
  expect(await liveSpecs(crd)).toEqual(SPECS);
  expect(await syncTo('pruned', [crd, ...objectsOf(crd)])).toMatchObject(SUCCEEDED);
  await Promise.all([expectNoDrift('pruned'), expectNoDrift('crd-keeper')]);
});
