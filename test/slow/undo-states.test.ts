// Exit 0 means that all that any copy of the loss holds is in the cluster, and will stay. Each test is a way to break that.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { startControlPlane } from '../../scripts/control-plane/control-plane.ts';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { must, run, waitFor } from '../../scripts/control-plane/process.ts';
import { APPLY_PATCH } from '../../src/client/api.ts';
import { crdPath } from '../../src/client/paths.ts';
import { findCrd } from '../../src/cluster/crds.ts';
import { listHolds } from '../../src/recovery/holds/holds.ts';
import { cli, cliJson, fileOf, scratch } from '../support/cli.ts';
import { createCrd, createObject, getCrd, listObjects, mergePatch, objectPath } from '../support/cluster.ts';
import { startConverter } from '../support/converter.ts';
import { FREE_FORM, object, objectOf, version } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { startWebhook } from '../support/object-webhook.ts';
import {
  afterWrites,
  collectorCaughtUp,
  createCore,
  createOwner,
  expectWhole,
  find,
  killAt,
  ownedBy,
  removeCrd,
  throughRelay,
  WITH_STATUS,
} from '../support/owners.ts';
import { contentsOf, inMode, shortcutsFor, snapshotsOf, TEXT, withObjects } from '../support/snapshots.ts';
import { approvalIn, deleteCrd, eventually, setVersions } from '../support/verdicts.ts';

const plane = useGuard({ controllers: true, values: { webhook: { timeoutSeconds: 30 } } });
beforeAll(() =>
  plane.setPolicy({
    exceptions: [
      { crds: ['*.warn.example.com'], mode: 'warn' },
      { crds: ['*.never.example.com'], mode: 'warn', snapshots: 'never' },
    ],
  }),
);

const { undo, edit, touch, specsOf } = shortcutsFor(plane);
const finalizers = ['example.com/cleanup'];

const having = (...names) => object(Object.fromEntries(names.map((name) => [name, TEXT])));
const withStatus = (mode) => inMode(mode, [version('v1', FREE_FORM, WITH_STATUS)]);
const owner = (mode, options = {}) => createOwner(plane, { definition: withStatus(mode), ...options });
const remove = (crd, name) => plane.api.text({ method: 'DELETE', path: objectPath(crd, objectOf(crd, name)) });
const restore = (...args) => cliJson(plane, ['restore', ...args, '--yes']);
const again = ({ apiVersion, kind, metadata: { name }, spec }, changes = {}) =>
  createCrd(plane, { apiVersion, kind, metadata: { name }, spec: { ...spec, ...changes } });
/** The arguments of the first crd-keeper command in quotes that begins with `name`. */
const quoted = (text, name) => text.match(new RegExp(`"crd-keeper (${name} [^"]*)"`))[1].split(' ');

async function backUp(crd, folder = scratch(plane)) {
  return { folder, copy: (await cliJson(plane, ['backup', crd.metadata.name, '--to', folder])).crds[0].path };
}

/** Makes an update, and waits until reads show it. */
async function update(crd, versions, specs, at = undefined) {
  await must(setVersions(plane, crd, versions));
  await eventually(
    () => specsOf(crd, at),
    (it) => it.toEqual(specs),
  );
}

/** Two versions behind a webhook, stored at v1. */
async function converted(context, convert = undefined, schemas = [FREE_FORM, FREE_FORM]) {
  const converter = await startConverter(convert);
  context.onTestFinished(converter.stop);
  const versions = schemas.map((spec, index) =>
    version(`v${index + 1}`, spec, { ...WITH_STATUS, storage: index === 0 }),
  );
  const definition = inMode('warn', versions);
  definition.spec.conversion = converter.conversion;
  return { converter, versions, crd: await createCrd(plane, definition) };
}

describe.concurrent('objects that are Terminating under a CRD that is not', { timeout: 400_000 }, () => {
  async function stuck() {
    const made = await owner('warn', { finalizers });
    const other = await createObject(plane, made.crd, objectOf(made.crd, 'other', { metadata: ownedBy(made.owner) }));
    await collectorCaughtUp(plane, made.crd);
    await remove(made.crd, 'db');
    const expectBack = async () => {
      await expectWhole(plane, made);
      const [db, { metadata }] = await listObjects(plane, made.crd);
      expect(metadata).toMatchObject({ uid: other.metadata.uid, ...ownedBy(db) });
    };
    return { ...made, expectBack, folder: scratch(plane) };
  }

  test.for(['undo', 'rescue'])('are saved, released and restored by %s, with no snapshot', async (command) => {
    const { name, folder, expectBack } = await stuck();
    const args = [command, name, '--to', folder, '--yes'];
    expect(await must(cli(plane, [...args, '--dry-run']))).toMatch(/release 1 Widget.*detach 1 Secret, 1 Widget/s);
    expect(readdirSync(folder)).toEqual([]);
    expect(await cliJson(plane, args)).toMatchObject({ code: 0 });
    await expectBack();
    const [copy] = readdirSync(join(folder, name));
    expect(readFileSync(join(folder, name, copy, 'objects.json'), 'utf8')).toContain('"phase":"Ready"');
    expect(await throughRelay(plane, (via) => cliJson(plane, args, via))).toMatchObject({ code: 0, writes: [] });
  });

  test('come back after a kill that left them in the folder alone, which another folder is told of', async () => {
    const { crd, name, folder, expectBack } = await stuck();
    // Two dependents are detached, the CRD is marked, and the object is released.
    await killAt(plane, ['undo', name, '--to', folder, '--yes'], afterWrites(4));
    expect(Object.keys(await contentsOf(plane, crd))).toEqual(['other']);
    const elsewhere = await cli(plane, ['undo', name, '--to', scratch(plane), '--yes']);
    expect(elsewhere).toMatchObject({ code: 2, stderr: expect.stringContaining(folder) });
    expect(await undo(crd, '--to', folder)).toMatchObject({ code: 0, restored: { restored: 1 } });
    await expectBack();
  });

  test('keep their newest edit when an older backup is restored', async () => {
    const made = await owner('warn', { finalizers });
    const { folder } = await backUp(made.crd);
    await edit(made.crd, 'db', { spec: { size: 4 } });
    await remove(made.crd, 'db');
    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ restored: 1, relinked: 1 }] });
    await expectWhole(plane, { ...made, owner: { ...made.owner, spec: { size: 4 } } });
  });

  test.for(['undo', 'restore'])('give way whole to an earlier namesake under %s --overwrite', async (command) => {
    const crd = await createCrd(plane, withStatus('warn'));
    await createObject(plane, crd, objectOf(crd, 'db', { spec: { size: 3 } }), { fieldManager: 'git' });
    await edit(crd, 'db', { status: { phase: 'Ready' } }, 'status');
    const [before, { folder }] = await Promise.all([contentsOf(plane, crd), backUp(crd)]);
    await removeCrd(plane, crd);
    await again(crd);
    const later = objectOf(crd, 'db', { metadata: { finalizers }, spec: { size: 4 } });
    await createObject(plane, crd, later, { fieldManager: 'git' });
    const byController = { metadata: { labels: { volume: 'empty' } }, spec: { volume: 'empty' } };
    await mergePatch(plane, objectPath(crd, later), byController, { fieldManager: 'controller' });
    await edit(crd, 'db', { status: { phase: 'Failed', error: 'no data' } }, 'status');
    await remove(crd, 'db');

    const result = await (command === 'undo' ? undo(crd, '--overwrite') : restore(folder, '--overwrite'));
    expect([result.code, await contentsOf(plane, crd)]).toEqual([0, before]);
  });

  test('are not released into a namespace that is going too, unless it may be created again', async () => {
    const crd = await createCrd(plane, inMode('warn'));
    await must(plane.kubectl(['create', 'namespace', 'going']));
    await createObject(
      plane,
      crd,
      objectOf(crd, 'a', { metadata: { namespace: 'going', finalizers }, spec: { n: 1 } }),
    );
    await must(plane.kubectl(['delete', 'namespace', 'going', '--wait=false']));
    await waitFor('the delete', async () => (await listObjects(plane, crd))[0].metadata.deletionTimestamp);
    const refused = await cli(plane, ['undo', crd.metadata.name, '--to', scratch(plane), '--yes']);
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/going is being deleted.*--create-namespace/),
    });
    expect(await listObjects(plane, crd)).toMatchObject([{ metadata: { finalizers } }]);
  });
});

describe.concurrent('after a delete', { timeout: 400_000 }, () => {
  test('an object that Git has created again gets its status, its links and what its controller had set', async () => {
    const crd = await createCrd(plane, withStatus('warn'));
    const parent = await createCore(plane, 'configmaps');
    const fromGit = (spec) => createObject(plane, crd, objectOf(crd, 'db', { spec }), { fieldManager: 'git' });
    const first = await fromGit({ size: 3, removedInGit: true });
    const annotations = { 'example.com/external-name': 'db-17' };
    const byController = { metadata: { annotations, ...ownedBy(parent) }, spec: { volume: 'vol-1' } };
    await mergePatch(plane, objectPath(crd, first), byController, { fieldManager: 'controller' });
    await edit(crd, 'db', { status: { phase: 'Ready', id: 17 } }, 'status');
    const secret = await createCore(plane, 'secrets', ownedBy(first));
    await removeCrd(plane, crd);
    await again(crd);
    const { metadata } = await fromGit({ size: 4 });
    await edit(crd, 'db', { status: { phase: 'Pending' } }, 'status');

    expect(await undo(crd)).toMatchObject({ code: 0, plan: { fillInObjects: 1 }, restored: { restored: 1, kept: [] } });
    const [live] = await listObjects(plane, crd);
    expect([live.spec, live.status]).toEqual([
      { size: 4, volume: 'vol-1' },
      { phase: 'Pending', id: 17 },
    ]);
    expect(live.metadata).toMatchObject({ uid: metadata.uid, annotations, ...ownedBy(parent) });
    expect((await find(plane, secret)).metadata).toMatchObject(ownedBy(live));
  });

  test('a default status does not pass for the lost one, also if the new object was lost in its turn', async () => {
    const status = { ...object({ phase: TEXT }), default: { phase: 'Unknown' } };
    const schema = { openAPIV3Schema: object({ spec: FREE_FORM, status }) };
    const made = await createOwner(plane, {
      definition: inMode('warn', [version('v1', FREE_FORM, { ...WITH_STATUS, schema })]),
    });
    for (const _ of [1, 2]) {
      await removeCrd(plane, made.crd);
      await again(made.crd);
      await createObject(plane, made.crd, objectOf(made.crd, 'db', { spec: { size: 3 } }));
    }
    expect(await undo(made.crd)).toMatchObject({ code: 0, restored: { restored: 1 } });
    expect((await contentsOf(plane, made.crd)).db.status).toEqual({ phase: 'Ready' });
  });

  test('the held dependents are linked again, and only then does the hold end', async () => {
    const made = await owner('warn');
    await collectorCaughtUp(plane, made.crd);
    await removeCrd(plane, made.crd);
    const isHeld = async () => (await listHolds(plane.api, 'crd-keeper')).some(({ crd }) => crd === made.name);
    await killAt(plane, ['undo', made.name, '--yes'], (url) => url.includes('/db/status'));
    expect(await isHeld()).toBe(true);
    expect(await undo(made.crd)).toMatchObject({ code: 0, restored: { relinked: 1, holdEnded: true } });
    expect(await isHeld()).toBe(false);
    await expectWhole(plane, made);
    expect((await snapshotsOf(plane, made.crd)).filter(({ undoneAt }) => !undoneAt)).toEqual([]);
  });

  test('the hold stays for the dependents of an object that was not brought back', async () => {
    const made = await owner('warn');
    const { folder } = await backUp(made.crd);
    const late = await createCore(
      plane,
      'secrets',
      ownedBy(await createObject(plane, made.crd, objectOf(made.crd, 'late'))),
    );
    await removeCrd(plane, made.crd);
    const notes = [expect.stringMatching(/hold stays for 1 Secret.*crd-keeper release/)];
    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ holdEnded: false, notes }] });
    await expectWhole(plane, made);
    expect(await find(plane, late)).toBeDefined();
  });

  test.for(['gone', 'empty'])(
    "a child that is undone first is linked, if its owner's CRD is %s by then",
    async (state) => {
      const [made, children] = await Promise.all([owner('warn'), createCrd(plane, inMode('warn'))]);
      await createObject(plane, children, objectOf(children, 'child', { metadata: ownedBy(made.owner) }));
      for (const crd of [children, made.crd]) await removeCrd(plane, crd);
      if (state === 'empty') await again(made.crd);
      expect(await undo(children)).toMatchObject({ code: state === 'gone' ? 2 : 0 });
      expect(await undo(made.crd)).toMatchObject({ code: 0 });
      const [[db], [{ metadata }]] = [await listObjects(plane, made.crd), await listObjects(plane, children)];
      expect([metadata.ownerReferences, metadata.annotations]).toEqual([ownedBy(db).ownerReferences, undefined]);
    },
  );

  test('field managers that need a dead conversion webhook come back on a later run', async (context) => {
    const { converter, crd } = await converted(context);
    const item = objectOf(crd, 'w0', { at: 'v2', spec: { n: 1 } });
    const apply = { method: 'PATCH', contentType: APPLY_PATCH, query: { fieldManager: 'git' } };
    await plane.api.json({ ...apply, path: objectPath(crd, item), body: item });
    await edit(crd, 'w0', { status: { phase: 'Ready' } }, 'status');
    const [{ metadata }] = await listObjects(plane, crd);
    await removeCrd(plane, crd);
    converter.state = 'dead';

    const failures = [{ object: 'default/w0', cause: expect.stringContaining('without its field managers') }];
    for (const _ of [1, 2]) expect(await undo(crd)).toMatchObject({ code: 2, failures });
    converter.state = 'working';
    await edit(crd, 'w0', { status: { phase: 'Later' } }, 'status');
    expect(await undo(crd)).toMatchObject({ code: 0 });
    const [live] = await listObjects(plane, crd);
    expect([live.spec, live.status, live.metadata.annotations]).toEqual([{ n: 1 }, { phase: 'Later' }, undefined]);
    expect(live.metadata.managedFields).toContainEqual(metadata.managedFields.find(({ manager }) => manager === 'git'));
  });

  test('an approval that is still open is withdrawn, or the next try would take everything again', async () => {
    const crd = await withObjects(plane, 2);
    await remove(crd, 'w0');
    await must(plane.kubectl(approvalIn((await deleteCrd(plane, crd)).stderr)));
    expect(await undo(crd)).toMatchObject({ code: 0, restored: { restored: 1 } });
    expect(await deleteCrd(plane, crd, '--dry-run=server')).toMatchObject({ code: 1 });
  });

  test('a CRD whose scope has changed gets the cause and the steps, from check too', async () => {
    const crd = await withObjects(plane, 1, undefined, inMode('never'));
    const manifest = { ...crd, metadata: { name: crd.metadata.name }, spec: { ...crd.spec, scope: 'Cluster' } };
    const checked = await cli(plane, ['check', '-f', fileOf(plane, manifest)]);
    expect(checked).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/scope.*crd-keeper delete .*kubectl create/s),
    });
    const { folder } = await backUp(crd);
    await removeCrd(plane, crd);
    await again(crd, { scope: 'Cluster' });

    const { code, stderr } = await cli(plane, ['restore', folder, '--yes']);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/the scope Cluster.*saved with the scope Namespaced/)]);
    for (const step of ['delete', 'restore']) await must(cli(plane, [...quoted(stderr, step), '--yes']));
    expect(await specsOf(crd)).toEqual([{ n: 0 }]);
  });
});

describe.concurrent('after an update', { timeout: 400_000 }, () => {
  const twoFields = (mode = 'warn') =>
    withObjects(plane, 1, () => ({ spec: { a: 'a', b: 'b' } }), inMode(mode, [version('v1', having('a', 'b'))]));

  test('a value that cannot be placed in an edited list is named, with exit 2, every time', async () => {
    const rules = (...names) => [version('v1', object({ rules: { type: 'array', items: having(...names) } }))];
    const spec = { rules: [1, 2].map((n) => ({ host: `h${n}`, key: `k${n}` })) };
    const crd = await withObjects(plane, 1, () => ({ spec }), inMode('warn', rules('host', 'key')));
    await update(crd, rules('host'), [{ rules: [{ host: 'h1' }, { host: 'h2' }] }]);
    await edit(crd, 'w0', { spec: { rules: [{ host: 'renamed' }, { host: 'h2' }] } });
    const failures = [{ object: 'default/w0', cause: expect.stringContaining('spec.rules[*].key cannot be placed') }];
    for (const _ of [1, 2]) expect(await undo(crd)).toMatchObject({ code: 2, failures });
    expect(await specsOf(crd)).toEqual([{ rules: [{ host: 'renamed' }, spec.rules[1]] }]);
  });

  test('a value that a webhook changes fails every run, until it is removed and returned', async (context) => {
    const crd = await twoFields();
    await update(crd, [version('v1', having('a'))], [{ a: 'a' }]);
    await touch(crd, 'w0');
    let isMended = false;
    const patch = [{ op: 'replace', path: '/spec/b', value: 'altered' }];
    const admit = ({ spec }) => (spec?.b && !isMended ? { patch } : {});
    context.onTestFinished((await startWebhook(plane, crd, admit, ['CREATE', 'UPDATE'])).stop);
    const failures = [{ object: 'default/w0', cause: expect.stringContaining('changed or dropped spec.b:') }];
    for (const _ of [1, 2]) expect(await undo(crd)).toMatchObject({ code: 2, failures });

    isMended = true;
    await edit(crd, 'w0', { spec: { b: null } });
    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    expect(await contentsOf(plane, crd)).toEqual({ w0: { spec: { a: 'a', b: 'b' }, labels: expect.anything() } });
  });

  test('that was meant, and a delete, a second undo changes nothing', async () => {
    const crd = await twoFields();
    await update(crd, [version('v1', having('a'))], [{ a: 'a' }]);
    await touch(crd, 'w0');
    const [meant] = await snapshotsOf(plane, crd);
    await removeCrd(plane, crd);
    expect(await undo(crd)).toMatchObject({ code: 0, restored: { restored: 1 }, next: meant.id });
    const second = await throughRelay(plane, (via) => cli(plane, ['undo', crd.metadata.name, '--yes'], via));
    expect(second).toMatchObject({ code: 0, writes: [], stdout: expect.stringContaining('nothing to undo') });
    expect(second.stdout).toContain(`--snapshot ${meant.id}`);
    expect(await specsOf(crd)).toEqual([{ a: 'a' }]);
  });

  test('that added a narrower preferred version, the values survive the next kubectl label', async () => {
    const crd = await twoFields();
    await update(crd, [...crd.spec.versions, version('v2', having('a'), { storage: false })], [{ a: 'a' }], 'v2');
    const label = (value) =>
      must(plane.kubectl(['label', '--overwrite', `widgets.v2.${crd.spec.group}`, 'w0', `l=${value}`]));
    await waitFor('kubectl to know v2', () => label(1));
    expect(await specsOf(crd)).toEqual([{ a: 'a' }]);
    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    await label(2);
    expect(await specsOf(crd)).toEqual([{ a: 'a', b: 'b' }]);
  });

  test('of a default, the old value is written, whether or not the new one was stored, but not over an edit', async () => {
    const defaulting = (value) => [version('v1', object({ onDelete: { ...TEXT, ...(value && { default: value }) } }))];
    const crd = await withObjects(plane, 3, () => ({ spec: {} }), inMode('warn', defaulting()));
    await update(crd, defaulting('Retain'), Array(3).fill({ onDelete: 'Retain' }));
    await update(crd, defaulting('Wipe'), Array(3).fill({ onDelete: 'Wipe' }));
    await touch(crd, 'w1');
    for (const onDelete of ['Other', 'Wipe']) await edit(crd, 'w2', { spec: { onDelete } });
    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 2 } });
    expect(await specsOf(crd)).toEqual(['Retain', 'Retain', 'Wipe'].map((onDelete) => ({ onDelete })));
    expect((await getCrd(plane, crd)).spec.versions).toEqual(defaulting('Wipe'));
  });

  test.for(['written', 'not yet written'])(
    'of the storage version behind a forgetful webhook, an object that is %s keeps its values',
    async (state, context) => {
      const convert = ({ a, b }, to) => (to === 'v2' ? { a } : { a, b });
      const { crd, versions } = await converted(context, convert, [having('a', 'b'), having('a', 'b')]);
      await createObject(plane, crd, objectOf(crd, 'w0', { spec: { a: 'a', b: 'b' } }));
      await must(
        setVersions(
          plane,
          crd,
          versions.map((one) => ({ ...one, storage: !one.storage })),
        ),
      );
      const query = state === 'written' ? {} : { dryRun: 'All' };
      await eventually(
        () =>
          mergePatch(
            plane,
            objectPath(crd, objectOf(crd, 'w0')),
            { status: {}, metadata: { labels: { at: `${Date.now()}` } } },
            query,
          ),
        (it) => it.not.toHaveProperty('spec.b'),
      );
      for (const _ of [1, 2]) expect(await undo(crd)).toMatchObject({ code: 0 });
      await touch(crd, 'w0');
      expect(await specsOf(crd, 'v1')).toEqual([{ a: 'a', b: 'b' }]);
    },
  );

  test('of the storage version behind a faithful webhook, there is nothing to undo', async (context) => {
    const { crd, versions } = await converted(context);
    await createObject(plane, crd, objectOf(crd, 'w0', { spec: { a: 'a' } }));
    await must(
      setVersions(
        plane,
        crd,
        versions.map((one) => ({ ...one, storage: !one.storage })),
      ),
    );
    expect(await must(cli(plane, ['undo', crd.metadata.name, '--yes']))).toContain('nothing to undo');
  });

  test('of one CRD last week, a pattern takes only the incident', async () => {
    const crds = await Promise.all([twoFields(), twoFields()]);
    await update(crds[0], [version('v1', having('a'))], [{ a: 'a' }]);
    const [{ secrets, namespace, ...origin }] = await snapshotsOf(plane, crds[0]);
    const createdAt = new Date(Date.now() - 6 * 86_400_000).toISOString();
    const annotations = { 'crd-keeper/snapshot-origin': JSON.stringify({ ...origin, createdAt }) };
    await mergePatch(plane, `/api/v1/namespaces/${namespace}/secrets/${secrets[0]}`, { metadata: { annotations } });
    await removeCrd(plane, crds[1]);
    const patterns = crds.map(({ spec }) => `*.${spec.group}`);
    const undone = await cliJson(plane, ['undo', ...patterns, '--yes']);
    expect(undone).toMatchObject({ code: 0, crds: [{ crd: crds[1].metadata.name }] });
    expect(await specsOf(crds[0])).toEqual([{ a: 'a' }]);
    await must(cli(plane, ['undo', ...patterns, '--since', '7d', '--yes']));
    expect(await specsOf(crds[0])).toEqual([{ a: 'a', b: 'b' }]);
  });
});

describe.concurrent('restore', { timeout: 400_000 }, () => {
  test.for(['all', 'some', 'the status'])('stops at a backup that ran again after %s of it was lost', async (lost) => {
    const crd = await withObjects(plane, 2, () => ({ spec: {}, status: { id: 1 } }), inMode('never'));
    const before = await contentsOf(plane, crd);
    const { folder, copy } = await backUp(crd);
    for (const name of lost === 'all' ? ['w0', 'w1'] : ['w0']) await remove(crd, name);
    if (lost === 'the status') await createObject(plane, crd, objectOf(crd, 'w0', { spec: {} }));
    await backUp(crd, folder);
    const { code, stderr } = await cli(plane, ['restore', folder, '--yes']);
    expect([code, quoted(stderr, 'restore')]).toEqual([2, ['restore', copy]]);
    expect(await restore(copy)).toMatchObject({ code: 0 });
    expect(await contentsOf(plane, crd)).toEqual(before);
  });

  test('takes the newest copy, twice, where an earlier one only has what was deleted on purpose', async () => {
    const crd = await withObjects(plane, 2, undefined, inMode('never'));
    const { folder } = await backUp(crd);
    await remove(crd, 'w0');
    await backUp(crd, folder);
    await removeCrd(plane, crd);
    for (const _ of [1, 2]) expect(await restore(folder)).toMatchObject({ code: 0 });
    expect(await specsOf(crd)).toEqual([{ n: 1 }]);
  });

  test('fails while the CRD in the cluster has a version that would erase a restored value', async () => {
    const v1 = version('v1', having('a', 'b'));
    const crd = await withObjects(plane, 1, () => ({ spec: { a: 'a', b: 'b' } }), inMode('never', [v1]));
    const { folder } = await backUp(crd);
    await removeCrd(plane, crd);
    await again(crd, { versions: [v1, version('v2', having('a'), { storage: false })] });
    const failures = [{ cause: expect.stringContaining('does not keep spec.b') }];
    for (const _ of [1, 2]) expect(await restore(folder)).toMatchObject({ code: 2, crds: [{ failures }] });
  });

  test('fails for a value that only another version of the copy shows', async () => {
    const v1 = version('v1', having('a', 'b'));
    const crd = await withObjects(plane, 1, () => ({ spec: { a: 'a', b: 'b' } }), inMode('never', [v1]));
    await update(crd, [{ ...v1, storage: false }, version('v2', having('a'))], [{ a: 'a' }], 'v2');
    const { folder } = await backUp(crd);
    await removeCrd(plane, crd);
    const failures = [{ object: 'default/w0', cause: expect.stringMatching(/lacks spec.b.*objects.v1.jsonl/) }];
    expect(await restore(folder)).toMatchObject({ code: 2, crds: [{ failures }] });
  });

  test('into another cluster takes a flag, and the prompt names the context', async ({ onTestFinished }) => {
    const crd = await withObjects(plane, 1, undefined, inMode('never'));
    const [{ folder }, other] = await Promise.all([backUp(crd), startControlPlane()]);
    onTestFinished(() => other.stop());
    const refused = await cli(other, ['restore', folder, '--yes']);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/another cluster.*--other-cluster/) });
    expect(await findCrd(other.api, crd.metadata.name)).toBeUndefined();
    // `script` gives it a terminal.
    const typed = ['-qec', `'${process.execPath}' '${MAIN}' restore '${folder}' --other-cluster`, '/dev/null'];
    const { code, stdout } = await run('script', typed, { input: 'y\n', env: { KUBECONFIG: other.kubeconfig } });
    expect([code, stdout]).toEqual([0, expect.stringContaining(`in the context ${other.api.context}.`)]);
    expect(await listObjects(other, crd)).toMatchObject([{ spec: { n: 0 } }]);
  });
});

test('a CRD that no version can list, for a dead conversion webhook, blocks no recovery of another', {
  timeout: 400_000,
}, async (context) => {
  const [{ converter, crd, versions }, made] = await Promise.all([converted(context), owner('warn', { finalizers })]);
  await createObject(plane, crd, objectOf(crd, 'at-v1'));
  await must(
    setVersions(
      plane,
      crd,
      versions.map((one) => ({ ...one, storage: !one.storage })),
    ),
  );
  await createObject(plane, crd, objectOf(crd, 'at-v2', { at: 'v2' }));
  converter.state = 'dead';
  // A change of the spec empties the API server's cache of converted objects.
  await mergePatch(plane, crdPath(crd.metadata.name), { spec: { names: { shortNames: ['wd'] } } });
  await must(deleteCrd(plane, made.crd, '--wait=false'));
  const undone = await undo(made.crd, '--to', scratch(plane));
  converter.state = 'working';
  expect(undone).toMatchObject({
    code: 0,
    restored: { notes: expect.arrayContaining([expect.stringContaining(crd.metadata.name)]) },
  });
  await expectWhole(plane, made);
});

test('with the server down, the undo of an update gives the command that lets it through', async () => {
  const crd = await withObjects(
    plane,
    1,
    () => ({ spec: { a: 'a', b: 'b' } }),
    inMode('warn', [version('v1', having('a', 'b'))]),
  );
  await update(crd, [version('v1', having('a'))], [{ a: 'a' }]);
  await touch(crd, 'w0');
  await plane.guard.stop();
  const { code, stdout } = await cli(plane, ['undo', crd.metadata.name, '--yes']);
  const [, words, patch] = stdout.match(/kubectl (patch .* -p) '(.*)'$/m);
  expect(code).toBe(2);
  await must(plane.kubectl([...words.split(' '), patch]));
  await eventually(
    () => undo(crd),
    (it) => it.toMatchObject({ code: 0, values: { written: 1 } }),
  );
  expect(await specsOf(crd)).toEqual([{ a: 'a', b: 'b' }]);
  expect(await deleteCrd(plane, crd)).toMatchObject({ code: 1 });
});
