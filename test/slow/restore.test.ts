import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { apiPath, crdPath, subPath } from '../../src/client/paths.ts';
import { findCrd } from '../../src/cluster/crds.ts';
import { cli, cliJson, scratch } from '../support/cli.ts';
import { createCrd, createObject, listObjects, mergePatch, objectPath, useControlPlane } from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';
import { startWebhook } from '../support/object-webhook.ts';
import {
  afterWrites,
  collectorLostKind,
  createCore,
  createOwner,
  deleteOwner,
  expectWhole,
  find,
  killAt,
  ownedBy,
  removeCrd,
  throughRelay,
  WITH_STATUS,
  withoutNamespaces,
} from '../support/owners.ts';

const plane = useControlPlane({ controllers: true });

const INTEGER = { type: 'integer' };
const NAMESPACES = apiPath`/api/v1/namespaces`;

const restore = (folder, ...flags) => cliJson(plane, ['restore', folder, '--yes', ...flags]);
const setVersions = (crd, versions) => mergePatch(plane, crdPath(crd.metadata.name), { spec: { versions } });
const setStatus = (crd, item, status) => mergePatch(plane, subPath(objectPath(crd, item), 'status'), { status });
const namesIn = async (crd) =>
  (await listObjects(plane, crd)).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);

async function backUp(...crds) {
  const folder = scratch(plane);
  const { crds: saved } = await cliJson(plane, ['backup', ...crds.map((crd) => crd.metadata.name), '--to', folder]);
  return { folder, copy: saved[0].path };
}

function editManifest(copy, fields) {
  const file = join(copy, 'MANIFEST');
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), ...fields }));
}

/**
 * Leaves `dependents` as a collector that is behind would: alive, and naming an owner whose CRD is gone. It cannot act on
 * them for as long as it cannot look the owner up.
 */
async function removeAheadOfCollector({ crd, owner }, paths) {
  for (const path of paths) await mergePatch(plane, path, { metadata: { ownerReferences: null } });
  await removeCrd(plane, crd);
  await waitFor(
    'the kind to leave discovery',
    async () => !(await plane.api.text({ path: apiPath`/apis` })).includes(crd.spec.group),
  );
  await collectorLostKind(plane, crd);
  for (const path of paths) await mergePatch(plane, path, { metadata: ownedBy(owner) });
}

describe.concurrent('restore, with the garbage collector behind,', { timeout: 300_000 }, () => {
  /** The writes that bring back one owner whose dependent names its dead uid, in order. */
  const STEPS = [
    'detaching',
    'creating the CRD',
    'creating the object',
    'writing its status',
    'finishing the object',
    'finishing the CRD',
    'linking',
  ];

  test('points 30 dependents that it leaves unchanged at their new owner', async ({ expect }) => {
    const [made, children] = await Promise.all([createOwner(plane), createCrd(plane, widgets())]);
    const items = Array.from({ length: 30 }, (_, i) => objectOf(children, `c${i}`, { metadata: ownedBy(made.owner) }));
    await Promise.all(items.map((item) => createObject(plane, children, item)));
    const { folder } = await backUp(made.crd, children);
    await removeAheadOfCollector(made, [made.secret.path, ...items.map((item) => objectPath(children, item))]);

    const { code, crds } = await restore(folder);
    expect([code, crds.find(({ crd }) => crd === children.metadata.name).unchanged]).toEqual([0, 30]);
    expect(crds[0].relinked + crds[1].relinked).toBe(31);
    await expectWhole(plane, made);
    const [owner] = await listObjects(plane, made.crd);
    const metadata = (await listObjects(plane, children)).map(({ metadata: { ownerReferences, annotations } }) => ({
      ownerReferences,
      annotations,
    }));
    expect(metadata).toEqual(Array(30).fill(ownedBy(owner)));
  });

  async function loseOneOfTwoOwners() {
    const made = await createOwner(plane);
    const other = await createCore(plane, 'configmaps');
    const { folder } = await backUp(made.crd);
    await removeAheadOfCollector(made, [made.secret.path]);
    await mergePatch(plane, made.secret.path, { metadata: ownedBy(made.owner, other) });
    return { made, other, folder };
  }

  test('keeps a dependent whose second owner is gone too', async ({ expect }) => {
    const { made, other, folder } = await loseOneOfTwoOwners();
    await killAt(plane, ['restore', folder, '--yes'], afterWrites(STEPS.indexOf('creating the CRD')));
    await deleteOwner(plane, other, [made.secret]);
    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ relinked: 1 }] });
    await expectWhole(plane, made);
  });

  test('links a dependent with a second owner for a user who may not get the stand-in owner', async ({ expect }) => {
    const { made, other, folder } = await loseOneOfTwoOwners();
    const kubeconfig = await withoutNamespaces(plane, 'no-namespaces', made.crd);
    const result = await cliJson(plane, ['restore', folder, '--yes'], { kubeconfig });
    expect(result).toMatchObject({ code: 0, crds: [{ relinked: 1 }] });
    const [owner] = await listObjects(plane, made.crd);
    const uids = (await find(plane, made.secret)).metadata.ownerReferences.map(({ uid }) => uid);
    expect(uids.sort()).toEqual([owner.metadata.uid, other.metadata.uid].sort());
  });

  test.for([...STEPS, 'nothing'])(
    'links a dependent that no copy records, after a kill while %s',
    async (step, { expect }) => {
      const made = await createOwner(plane);
      const { folder, copy } = await backUp(made.crd);
      editManifest(copy, { dependents: undefined });
      await removeAheadOfCollector(made, [made.secret.path]);
      if (STEPS.includes(step)) await killAt(plane, ['restore', folder, '--yes'], afterWrites(STEPS.indexOf(step)));
      const result = await throughRelay(plane, (options) => cliJson(plane, ['restore', folder, '--yes'], options));
      expect(result).toMatchObject({ code: 0, crds: [{ relinked: 1 }] });
      if (step === 'nothing') expect(result.writes).toHaveLength(STEPS.length);
      await expectWhole(plane, made);
    },
  );
});

describe.concurrent('restore', { timeout: 300_000 }, () => {
  test('says that a status is lost, and brings it back with --overwrite', async ({ expect }) => {
    const made = await createOwner(plane);
    const { folder } = await backUp(made.crd);
    await setStatus(made.crd, made.owner, null);
    expect(await restore(folder)).toMatchObject({ crds: [{ unchanged: 0, kept: ['default/db'] }] });
    expect(await restore(folder, '--overwrite')).toMatchObject({ code: 0, crds: [{ restored: 1 }] });
    await expectWhole(plane, made);
  });

  test('reports what the cluster changed, added or deleted again', async ({ expect, onTestFinished }) => {
    const definition = widgets([version('v1', object({ size: INTEGER }))]);
    const items = ['changed', 'deleted', 'defaulted'].map((name) => objectOf(definition, name, { spec: { size: 1 } }));
    const crd = await createCrd(plane, definition, items);
    const { folder } = await backUp(crd);
    for (const item of items) await plane.api.text({ method: 'DELETE', path: objectPath(crd, item) });
    await setVersions(crd, [version('v1', object({ size: INTEGER, added: { ...INTEGER, default: 7 } }))]);
    let isMended = false;
    const webhook = await startWebhook(plane, crd, ({ metadata }) =>
      metadata.name === 'changed' && !isMended ? { patch: [{ op: 'replace', path: '/spec/size', value: 2 }] } : {},
    );
    onTestFinished(webhook.stop);
    const written = () => listObjects(plane, crd);
    const deleteAgain = async (url, method) => {
      if (method !== 'GET' || !url.includes(`${crd.spec.group}/v1/widgets?`) || (await written()).length < 3) return;
      await plane.api.text({ method: 'DELETE', path: objectPath(crd, items[1]) });
    };
    const result = await throughRelay(
      plane,
      (options) => cliJson(plane, ['restore', folder, '--yes'], options),
      deleteAgain,
    );
    expect(result).toMatchObject({ code: 2, crds: [{ restored: 1 }] });
    expect(result.crds[0].failures).toEqual([
      {
        object: 'default/changed',
        cause: expect.stringMatching(/the cluster changed or dropped spec.size: .* --overwrite/),
      },
      { object: 'default/deleted', cause: 'was there, but something has deleted it again' },
    ]);
    expect(result.crds[0].differences).toContainEqual({ object: 'default/defaulted', paths: ['spec.added'] });

    isMended = true;
    expect(await restore(folder, '--overwrite')).toMatchObject({ code: 0 });
    expect((await listObjects(plane, crd)).map(({ spec }) => spec.size)).toEqual([1, 1, 1]);
  });

  const list = { type: 'array', items: object({ name: { type: 'string' } }, { required: ['name'] }) };
  const LOOSE = { size: INTEGER, list };
  const withRoot = (spec, status = FREE_FORM) => [
    version('v1', spec, { ...WITH_STATUS, schema: { openAPIV3Schema: object({ spec, status }) } }),
  ];
  const RATCHETED = {
    'a tighter bound': withRoot(object({ ...LOOSE, size: { ...INTEGER, maximum: 10 } })),
    'a new required field': withRoot(object({ ...LOOSE, more: INTEGER }, { required: ['more'] })),
    'a new rule': withRoot(object(LOOSE, { 'x-kubernetes-validations': [{ rule: 'self.size < 10' }] })),
    'another type': withRoot(object({ ...LOOSE, size: { type: 'string' } })),
    'repeated keys': withRoot(
      object({ ...LOOSE, list: { ...list, 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] } }),
    ),
    'a tighter status': withRoot(object(LOOSE), object({ phase: { type: 'string', enum: ['New'] } })),
  };

  async function ratcheted(versions) {
    const definition = widgets(withRoot(object(LOOSE)));
    const item = objectOf(definition, 'old', { spec: { size: 50, list: [{ name: 'a' }, { name: 'a' }] } });
    await createCrd(plane, definition, [item]);
    await setStatus(definition, item, { phase: 'Old' });
    const crd = await setVersions(definition, versions);
    const { folder } = await backUp(crd);
    await removeCrd(plane, crd);
    const expectBack = async (expect) => {
      const { metadata, spec } = await findCrd(plane.api, crd.metadata.name);
      expect([metadata.annotations, spec]).toEqual([undefined, crd.spec]);
      const [live] = await listObjects(plane, crd);
      expect([live.spec, live.status, live.metadata.annotations]).toEqual([item.spec, { phase: 'Old' }, undefined]);
    };
    return { crd, folder, expectBack };
  }

  test.for(Object.keys(RATCHETED))('brings back an object that lived on despite %s', async (change, { expect }) => {
    const { folder, expectBack } = await ratcheted(RATCHETED[change]);
    const notes = [expect.stringContaining('loosened for a moment to let in 1 Widget')];
    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ restored: 1, notes }] });
    await expectBack(expect);
  });

  test('says in its plan that it may lift validations, unless the schema has changed since', async ({ expect }) => {
    const { crd, folder } = await ratcheted(RATCHETED['a tighter bound']);
    const announces = async () =>
      (await cli(plane, ['restore', folder, '--dry-run'])).stdout.includes('validations are lifted for a moment');
    expect(await announces()).toBe(true);
    await createCrd(plane, { ...crd, metadata: { name: crd.metadata.name } });
    expect(await announces()).toBe(true);
    await setVersions(crd, RATCHETED['a new rule']);
    expect(await announces()).toBe(false);
  });

  test('puts the schema back after a kill while it was loose, which a backup points out', async ({ expect }) => {
    const { crd, folder, expectBack } = await ratcheted(RATCHETED['a tighter bound']);
    await killAt(plane, ['restore', folder, '--yes'], (url) => url.includes('/old/status'));
    expect(await must(cli(plane, ['backup', crd.metadata.name, '--to', scratch(plane)]))).toContain(
      'left its schema loosened',
    );
    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ restored: 1 }] });
    await expectBack(expect);
  });

  test('writes in one run the objects that a webhook refuses until others exist', async ({
    expect,
    onTestFinished,
  }) => {
    const definition = widgets();
    const chain = ['a', 'b', 'c', 'd'].map((name, i, all) =>
      objectOf(definition, name, { spec: { needs: all[i + 1] } }),
    );
    const crd = await createCrd(plane, definition, [
      ...chain,
      objectOf(definition, 'never', { spec: { needs: 'nobody' } }),
    ]);
    const { folder } = await backUp(crd);
    await plane.api.text({ method: 'DELETE', path: apiPath`/apis/${crd.spec.group}/v1/namespaces/default/widgets` });
    const webhook = await startWebhook(plane, crd, async ({ spec: { needs } = {} }) =>
      !needs || (await namesIn(crd)).includes(`default/${needs}`) ? {} : { refusal: `${needs} must exist first` },
    );
    onTestFinished(webhook.stop);
    const failures = [{ object: 'default/never', cause: expect.stringContaining('nobody must exist first') }];
    expect(await restore(folder)).toMatchObject({ code: 2, crds: [{ restored: 4, failures }] });
  });

  test('overwrites an object that was edited after a kill left it half written', async ({ expect }) => {
    const made = await createOwner(plane);
    const folder = scratch(plane);
    await must(cli(plane, ['delete', made.name, '--to', folder, '--yes']));
    await killAt(plane, ['restore', folder, '--yes'], (url) => url.includes('/db/status'));
    await mergePatch(plane, objectPath(made.crd, made.owner), { spec: { size: 4 } });
    expect(await restore(folder, '--overwrite')).toMatchObject({ code: 0, crds: [{ restored: 1, differences: [] }] });
    await expectWhole(plane, made);
  });

  test("goes on past one CRD's killed backup", async ({ expect }) => {
    const made = await Promise.all([createOwner(plane), createOwner(plane)]);
    const folder = scratch(plane);
    const isSecond = (url) => url.includes(made[1].crd.spec.group) && readdirSync(folder).length > 0;
    await killAt(plane, ['backup', made[0].name, made[1].name, '--to', folder], isSecond);
    await removeCrd(plane, made[0].crd);
    const failures = [{ cause: expect.stringContaining('was cut short') }];
    expect(await restore(folder)).toMatchObject({
      code: 2,
      crds: [
        { crd: made[0].name, restored: 1 },
        { crd: made[1].name, failures },
      ],
    });
  });

  test('goes by the objects that a copy holds, and not by its count', async ({ expect }) => {
    const { crd } = await createOwner(plane);
    const { folder, copy } = await backUp(crd);
    await removeCrd(plane, crd);
    editManifest(copy, { objects: 2 });
    expect(await cli(plane, ['restore', folder, '--yes'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('MANIFEST counts 2'),
    });
    editManifest(copy, { objects: 0 });
    const notes = [expect.stringContaining('MANIFEST counts 0')];
    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ restored: 1, notes }] });
  });

  test('takes a copy that has been through Git or an editor on Windows', async ({ expect }) => {
    const made = await createOwner(plane);
    const { folder, copy } = await backUp(made.crd);
    for (const file of readdirSync(copy).map((name) => join(copy, name))) {
      writeFileSync(file, `\ufeff${readFileSync(file, 'utf8').replaceAll('\n', '\r\n')}\r\n`);
    }
    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ unchanged: 1, notes: [] }] });
  });

  test('finishes an object whose annotations are at the limit, after a kill', async ({ expect }) => {
    const made = await createOwner(plane);
    const annotations = { a: 'x'.repeat(256 * 1024 - 1) };
    await mergePatch(plane, objectPath(made.crd, made.owner), { metadata: { annotations } });
    await mergePatch(plane, made.secret.path, { metadata: { annotations } });
    const folder = scratch(plane);
    await must(cli(plane, ['delete', made.name, '--to', folder, '--keep-dependents', '--yes']));
    await killAt(plane, ['restore', folder, '--yes'], (url) => url.includes('/db/status'));

    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ restored: 1, relinked: 1 }] });
    const [live] = await listObjects(plane, made.crd);
    expect([live.status, live.metadata.annotations]).toEqual([{ phase: 'Ready' }, annotations]);
    expect(live.metadata.managedFields.map(({ manager }) => manager)).not.toContain('crd-keeper/restoring');
    expect((await find(plane, made.secret)).metadata).toMatchObject({ annotations, ...ownedBy(live) });
  });

  test('still uses the backup when it is run again after a release', async ({ expect, onTestFinished }) => {
    const definition = widgets();
    const held = objectOf(definition, 'held', { metadata: { finalizers: ['example.com/cleanup'] }, spec: { n: 1 } });
    const [gone, edited] = ['gone', 'edited'].map((name) => objectOf(definition, name, { spec: { n: 1 } }));
    const crd = await createCrd(plane, definition, [held, gone, edited]);
    const { folder } = await backUp(crd);
    for (const item of [held, edited]) await mergePatch(plane, objectPath(crd, item), { spec: { n: 2 } });
    for (const item of [held, gone]) await plane.api.text({ method: 'DELETE', path: objectPath(crd, item) });
    const refusals = new Map([['gone', 'not yet']]);
    const webhook = await startWebhook(plane, crd, ({ metadata }) => ({ refusal: refusals.get(metadata.name) }));
    onTestFinished(webhook.stop);
    expect(await restore(folder)).toMatchObject({ code: 2, crds: [{ failures: [{ object: 'default/gone' }] }] });
    refusals.clear();

    const values = async () =>
      (await listObjects(plane, crd)).map(({ metadata, spec }) => `${metadata.name} ${spec.n}`);
    expect(await restore(folder)).toMatchObject({ code: 0 });
    expect(await values()).toEqual(['edited 2', 'gone 1', 'held 2']);
    expect(await restore(folder, '--overwrite')).toMatchObject({ code: 0 });
    expect(await values()).toEqual(['edited 1', 'gone 1', 'held 1']);
  });

  test('takes objects by namespace or name, and creates a namespace on request', async ({ expect }) => {
    const definition = widgets();
    await plane.api.json({ method: 'POST', path: NAMESPACES, body: { metadata: { name: 'shop' } } });
    const items = ['default', 'shop'].flatMap((namespace) =>
      ['a', 'b'].map((name) => objectOf(definition, name, { metadata: { namespace } })),
    );
    const crd = await createCrd(plane, definition, items);
    const { folder } = await backUp(crd);
    await removeCrd(plane, crd);
    // Emptying a namespace waits for every API group, and this one is empty already.
    const shop = await plane.api.json({ method: 'DELETE', path: subPath(NAMESPACES, 'shop') });
    await plane.api.json({
      method: 'PUT',
      path: subPath(NAMESPACES, 'shop', 'finalize'),
      body: { ...shop, metadata: { name: 'shop' }, spec: {} },
    });

    const typo = await cli(plane, ['restore', folder, '--yes', '-n', 'shpo']);
    expect(typo).toMatchObject({ code: 2, stderr: expect.stringContaining('no object in the backup matches -n shpo') });
    const planned = await must(cli(plane, ['restore', folder, '--dry-run', '--name', 'a']));
    expect([planned.match(/\d+ to restore/)[0], /restored|created/.test(planned)]).toEqual(['2 to restore', false]);
    await restore(folder, '--name', 'default/b');
    expect(await namesIn(crd)).toEqual(['default/b']);
    const failure = { cause: expect.stringContaining('--create-namespace') };
    expect(await restore(folder, '-n', 'shop')).toMatchObject({ code: 2, crds: [{ failures: [failure, failure] }] });
    const dry = await must(cli(plane, ['restore', folder, '-n', 'shop', '--create-namespace', '--dry-run']));
    expect([dry, await namesIn(crd)]).toEqual([
      expect.stringMatching(/2 to restore.*shop would be created/s),
      ['default/b'],
    ]);
    expect(await restore(folder, '-n', 'shop', '--create-namespace')).toMatchObject({
      code: 0,
      crds: [{ restored: 2 }],
    });
    expect(await namesIn(crd)).toEqual(['default/b', 'shop/a', 'shop/b']);
  });
});

test('backup --all saves every CRD that it can, and lists the others', async ({ expect }) => {
  const [{ name }, unserved] = await Promise.all([
    createOwner(plane),
    createCrd(plane, widgets([version('v1', FREE_FORM, { served: false })])),
  ]);
  const folder = scratch(plane);
  const { code, crds, failures } = await cliJson(plane, ['backup', '--all', '--to', folder]);
  const all = (await must(plane.kubectl(['get', 'crd', '-o', 'name']))).trim().split('\n');
  expect([code, crds.length, failures]).toEqual([
    2,
    all.length - 1,
    [{ crd: unserved.metadata.name, cause: expect.stringContaining('no version is served') }],
  ]);
  expect(crds.find(({ crd }) => crd === name)).toMatchObject({ objects: 1, dependents: { total: 1 } });
  expect(await cliJson(plane, ['restore', folder, '--dry-run'])).toMatchObject({
    code: 0,
    crds: { length: crds.length },
  });
});
