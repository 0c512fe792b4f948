// The chart's protectObjects. No server runs, and the garbage collector and the namespace controller do.
import { beforeAll, describe, test } from 'vitest';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { ifFound } from '../../src/client/errors.ts';
import { apiPath, collectionPath } from '../../src/client/paths.ts';
import { render } from '../support/chart.ts';
import { createCrd, createObject, getCrd, mergePatch, objectPath, useControlPlane } from '../support/cluster.ts';
import { FREE_FORM, objectOf, version, widgets } from '../support/crds.ts';
import { operatorRelease } from '../support/operator-chart.ts';
import { eventually } from '../support/verdicts.ts';

const plane = useControlPlane({ controllers: true });
const ALLOW = 'crd-keeper/allow-delete';
const DENIAL = 'crd-keeper protects this object from deletion';

const databases = widgets([version('v1'), version('v2', FREE_FORM, { storage: false })]);
const providers = widgets(undefined, { scope: 'Cluster' });
const doomed = widgets();
const unprotected = widgets();

const kubectl = (...args) => plane.kubectl(args);
const create = (crd, name, metadata) => createObject(plane, crd, objectOf(crd, name, { metadata }));
const find = (crd, object) => ifFound(plane.api.json({ path: objectPath(crd, object) }));
const remove = (path, query) => plane.api.json({ method: 'DELETE', path, query });
const annotate = (crd, object, value) =>
  mergePatch(plane, objectPath(crd, object), { metadata: { annotations: { [ALLOW]: value } } });
const isGone = (read) => eventually(read, (it) => it.toBeUndefined());
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});

beforeAll(async () => {
  await Promise.all([databases, providers, doomed, unprotected].map((crd) => createCrd(plane, crd)));
  const protectObjects = [databases, providers, doomed].map(({ metadata }) => metadata.name);
  const items = (await render({ protectObjects })).filter(({ metadata }) => metadata.name.endsWith('-protect-objects'));
  await must(plane.kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items })));
  const probe = await create(providers, 'probe');
  const isRefused = (error) => error.message.includes(DENIAL);
  await waitFor('the policy to be in force', () =>
    remove(objectPath(providers, probe), { dryRun: 'All' }).then(() => false, isRefused),
  );
});

describe.concurrent('a protected object', () => {
  test.for([
    ['namespaced', databases],
    ['cluster-scoped', providers],
  ])('that is %s is deleted only after the command in the denial', async ([, crd], { expect }) => {
    const object = await create(crd, 'pasted');
    const denied = await kubectl('delete', crd.metadata.name, 'pasted');
    expect(denied.stderr).toContain('Error from server (Forbidden)');
    await annotate(crd, object, 'yes');
    expect((await kubectl('delete', crd.metadata.name, 'pasted')).stderr).toContain(DENIAL);

    await must(kubectl(...denied.stderr.match(/kubectl (annotate .*)/)[1].split(' ')));
    await must(kubectl('delete', crd.metadata.name, 'pasted'));
    expect(await find(crd, object)).toBeUndefined();
  });

  test('is protected at every version, and from a delete of its collection', async ({ expect }) => {
    const object = await create(databases, 'listed', { labels: { batch: 'a' } });
    const refusal = { code: 403, message: expect.stringContaining(`${databases.metadata.name} listed -n default`) };
    await expect(remove(`${collectionPath(databases, 'v2', 'default')}/listed`)).rejects.toMatchObject(refusal);
    const all = remove(collectionPath(databases, 'v1', 'default'), { labelSelector: 'batch=a' });
    await expect(all).rejects.toMatchObject(refusal);
    expect(await find(databases, object)).toEqual(object);
  });

  test('that is already terminating can be deleted again', async ({ expect }) => {
    const object = await create(databases, 'ending', {
      annotations: { [ALLOW]: 'true' },
      finalizers: ['example.com/a'],
    });
    await remove(objectPath(databases, object));
    await annotate(databases, object, null);
    expect(await remove(objectPath(databases, object))).toHaveProperty('metadata.deletionTimestamp');
  });

  test('holds its namespace in Terminating, while everything else there goes', async ({ expect }) => {
    const path = apiPath`/api/v1/namespaces/leaving`;
    await must(kubectl('create', 'namespace', 'leaving'));
    const kept = await create(databases, 'a', { namespace: 'leaving' });
    const other = await create(unprotected, 'a', { namespace: 'leaving' });
    await remove(path);
    await eventually(
      async () => JSON.stringify((await plane.api.json({ path })).status),
      (it) => it.toContain(DENIAL),
    );
    expect(await find(databases, kept)).toEqual(kept);
    expect(await find(unprotected, other)).toBeUndefined();

    await annotate(databases, kept, 'true');
    await isGone(() => ifFound(plane.api.json({ path })));
  });

  test('outlives its owner, and the garbage collector takes it once that is allowed', async ({ expect }) => {
    const owner = await create(unprotected, 'owner');
    const kept = await create(databases, 'owned', ownedBy(owner));
    const sibling = await create(unprotected, 'sibling', ownedBy(owner));
    await remove(objectPath(unprotected, owner));
    await isGone(() => find(unprotected, sibling));
    expect(await find(databases, kept)).toEqual(kept);

    await annotate(databases, kept, 'true');
    await isGone(() => find(databases, kept));
  });

  test('holds up a foreground delete of an owner that it blocks', async ({ expect }) => {
    const owner = await create(unprotected, 'blocked');
    const [reference] = ownedBy(owner).ownerReferences;
    const kept = await create(databases, 'blocking', { ownerReferences: [{ ...reference, blockOwnerDeletion: true }] });
    const sibling = await create(unprotected, 'beside', ownedBy(owner));
    await remove(objectPath(unprotected, owner), { propagationPolicy: 'Foreground' });
    await isGone(() => find(unprotected, sibling));
    expect(await find(databases, kept)).toEqual(kept);
    expect((await find(unprotected, owner)).metadata.finalizers).toEqual(['foregroundDeletion']);

    await annotate(databases, kept, 'true');
    await isGone(() => find(unprotected, owner));
  });

  test.for([3, 4])('outlives the release that holds it, under Helm %i', async (major, { expect }) => {
    const release = operatorRelease(plane, major);
    const object = objectOf(databases, release.name);
    await must(release.install('1', { templated: [object] }));
    expect((await release.helm('uninstall')).code).toBe(1);
    expect((await find(databases, object)).metadata.deletionTimestamp).toBeUndefined();
    expect(await release.image()).toBe('');

    await annotate(databases, object, 'true');
    await must(release.helm('uninstall'));
    expect(await find(databases, object)).toBeUndefined();
  });

  test('keeps what it owns, as a Provider does its CRDs', async ({ expect }) => {
    const provider = await create(providers, 'provider');
    const owned = await createCrd(plane, widgets(undefined, { metadata: ownedBy(provider) }));
    for (const cascade of ['background', 'foreground']) {
      const { stderr } = await kubectl('delete', providers.metadata.name, 'provider', `--cascade=${cascade}`);
      expect(stderr).toContain(DENIAL);
    }
    expect(await find(providers, provider)).toEqual(provider);
    expect((await getCrd(plane, owned)).metadata.deletionTimestamp).toBeUndefined();
  });

  test('goes with its CRD, whose delete is for the server to judge', async () => {
    await create(doomed, 'a');
    await must(kubectl('delete', 'crd', doomed.metadata.name, '--wait=false'));
    await isGone(() => ifFound(getCrd(plane, doomed)));
  });
});

test('nothing is protected by default', async ({ expect }) => {
  expect((await render({})).filter(({ metadata }) => metadata.name.endsWith('-protect-objects'))).toEqual([]);
});
