import { cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { CHART } from '../../scripts/manifests/render.ts';
import { cli } from '../support/cli.ts';
import { getCrd, listObjects } from '../support/cluster.ts';
import { objectOf, widgets, withVersions } from '../support/crds.ts';
import { eventually, expectIntact } from '../support/verdicts.ts';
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

test('race', async () => {
  const names = ['r1', 'r2', 'r3', 'r4', 'r5', 'r6', 'r7', 'r8'];
  const crds = [];
  for (const n of names) crds.push(await deploy(n));
  await new Promise((r) => setTimeout(r, 35000));
  for (const [i, n] of names.entries()) {
    const o = await syncTo(n, []);
    console.log(n, o.phase, o.message.slice(90, 220));
  }
});
