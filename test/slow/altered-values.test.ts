// A mutating webhook changes a saved value as it is written. No run may count that object as back until someone has acted.
import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { cliJson, scratch } from '../support/cli.ts';
import { createCrd, createObject, listObjects, useControlPlane } from '../support/cluster.ts';
import { FREE_FORM, objectOf, version, widgets } from '../support/crds.ts';
import { startWebhook } from '../support/object-webhook.ts';
import { createCore, ownedBy, WITH_STATUS } from '../support/owners.ts';
import { deleteObject, shortcutsFor } from '../support/snapshots.ts';

const plane = useControlPlane();
const { edit } = shortcutsFor(plane);

const SAVED = { spec: { size: 3, zone: 'a' }, status: { phase: 'Ready' } };

const failingFor = (paths) => ({
  code: 2,
  crds: [
    {
      restored: 0,
      kept: [],
      failures: [{ cause: expect.stringContaining(`the cluster changed or dropped ${paths}:`) }],
    },
  ],
});

/** Backs up and deletes `db`. */
async function lost(metadata) {
  const crd = await createCrd(plane, widgets([version('v1', FREE_FORM, WITH_STATUS)]));
  await createObject(plane, crd, objectOf(crd, 'db', { metadata, spec: SAVED.spec }), { fieldManager: 'controller' });
  await edit(crd, 'db', { status: SAVED.status }, 'status');
  const folder = scratch(plane);
  await cliJson(plane, ['backup', crd.metadata.name, '--to', folder]);
  await deleteObject(plane.api, crd, 'db');
  return {
    crd,
    restore: (...flags) => cliJson(plane, ['restore', folder, '--yes', ...flags]),
    live: async () => (await listObjects(plane, crd))[0],
  };
}

/** Until `mend` is called, a webhook replaces whichever of `fields` a write has. */
async function lostBehindWebhook({ onTestFinished }, fields, { operations = ['CREATE'], metadata = {} } = {}) {
  const made = await lost(metadata);
  let isMended = false;
  const admit = (item, operation) => {
    const present = fields.map((field) => field.split('.')).filter(([part, key]) => item[part]?.[key] !== undefined);
    const patch = present.map((steps) => ({ op: 'replace', path: `/${steps.join('/')}`, value: 'altered' }));
    return isMended || !operations.includes(operation) || patch.length === 0 ? {} : { patch };
  };
  onTestFinished((await startWebhook(plane, made.crd, admit, ['CREATE', 'UPDATE'])).stop);
  return {
    ...made,
    mend() {
      isMended = true;
    },
  };
}

describe.concurrent('a value that a webhook changed', () => {
  test.for([
    ['spec.size', ['CREATE']],
    ['spec.size', ['CREATE', 'UPDATE']],
    ['spec.size', ['UPDATE']],
    ['status.phase', ['UPDATE']],
  ])('at %s on %s fails every run, until --overwrite brings it back', async ([field, operations], context) => {
    const { crd, restore, live, mend } = await lostBehindWebhook(context, [field], { operations });
    expect(await restore()).toMatchObject(failingFor(field));
    await edit(crd, 'db', { spec: { added: true } });
    expect(await restore()).toMatchObject(failingFor(field));
    mend();
    for (const flags of [[], ['--dry-run']]) expect(await restore(...flags)).toMatchObject(failingFor(field));

    expect(await restore('--overwrite')).toMatchObject({ code: 0, crds: [{ restored: 1 }] });
    const { spec, status, metadata } = await live();
    expect({ spec, status, annotations: metadata.annotations }).toEqual(SAVED);
  });

  test('during --overwrite fails the next plain run too', async (context) => {
    const { crd, restore } = await lostBehindWebhook(context, ['spec.size'], { operations: ['UPDATE'] });
    await createObject(plane, crd, objectOf(crd, 'db', { spec: { size: 4 } }));
    for (const flags of [['--overwrite'], []]) expect(await restore(...flags)).toMatchObject(failingFor('spec.size'));
  });

  test('while a new object is filled in fails that run and the next', async (context) => {
    const { crd, restore } = await lostBehindWebhook(context, ['spec.zone'], { operations: ['UPDATE'] });
    await createObject(plane, crd, objectOf(crd, 'db', { spec: { other: 1 } }), { fieldManager: 'git' });
    for (const _ of [1, 2]) expect(await restore()).toMatchObject(failingFor('spec.zone'));
  });

  test('fails an object that waits for its owner too', async (context) => {
    const owner = await createCore(plane, 'configmaps');
    const options = { operations: ['UPDATE'], metadata: ownedBy(owner) };
    const { restore } = await lostBehindWebhook(context, ['status.phase'], options);
    await plane.api.text({ method: 'DELETE', path: owner.path });
    expect(await restore()).toMatchObject(failingFor('status.phase'));
  });

  test('gives way to an edit of that value', async (context) => {
    const { crd, restore, live } = await lostBehindWebhook(context, ['spec.size', 'spec.zone']);
    expect(await restore()).toMatchObject(failingFor('spec.size, spec.zone'));
    await edit(crd, 'db', { spec: { size: 5 } });
    expect(await restore()).toMatchObject(failingFor('spec.zone'));
    await edit(crd, 'db', { spec: { zone: 'a' } });
    expect(await restore()).toMatchObject({ code: 0, crds: [{ kept: ['default/db'] }] });
    const { spec, metadata } = await live();
    expect([spec, metadata.annotations]).toEqual([{ size: 5, zone: 'a' }, undefined]);
  });

  test('is accepted with the command that the failure gives', async (context) => {
    const { restore } = await lostBehindWebhook(context, ['spec.size']);
    const [{ cause }] = (await restore()).crds[0].failures;
    await must(plane.kubectl(/kubectl (.*)$/.exec(cause)[1].split(' ')));
    expect(await restore()).toMatchObject({ code: 0, crds: [{ kept: ['default/db'] }] });
  });
});

/** A webhook puts a new value under the key `stamp` of the map at `steps`, in each of these operations. */
async function lostBehindStamp({ onTestFinished }, steps, operations, metadata = {}) {
  const made = await lost(metadata);
  const admit = (item, operation) => {
    const value = { ...steps.reduce((part, step) => part?.[step], item), stamp: randomUUID() };
    return operations.includes(operation) ? { patch: [{ op: 'add', path: `/${steps.join('/')}`, value }] } : {};
  };
  onTestFinished((await startWebhook(plane, made.crd, admit, ['CREATE', 'UPDATE'])).stop);
  return made;
}

describe.concurrent('a webhook that stamps', () => {
  const restoredWith = (path) => ({
    code: 0,
    crds: [{ restored: 1, failures: [], differences: [{ paths: [path] }] }],
  });

  test.for(['metadata.annotations', 'metadata.labels', 'spec'])(
    'every write in %s, where no stamp was saved, fails nothing',
    async (map, context) => {
      const { restore, live } = await lostBehindStamp(context, map.split('.'), ['CREATE', 'UPDATE']);
      expect(await restore()).toMatchObject(restoredWith(`${map}.stamp`));
      expect(await live()).toMatchObject(SAVED);
    },
  );

  test.for(['annotations', 'labels'])('each update anew in its %s fails nothing', async (map, context) => {
    const { restore, live } = await lostBehindStamp(context, ['metadata', map], ['UPDATE'], {
      [map]: { stamp: 'old' },
    });
    expect(await restore()).toMatchObject(restoredWith(`metadata.${map}.stamp`));
    expect(await live()).toMatchObject(SAVED);
  });

  test('each update does not fail a new object that is filled in', async (context) => {
    const saved = { annotations: { stamp: 'old' } };
    const { crd, restore, live } = await lostBehindStamp(context, ['metadata', 'annotations'], ['UPDATE'], saved);
    await createObject(plane, crd, objectOf(crd, 'db', { spec: { other: 1 } }), { fieldManager: 'git' });
    expect(await restore()).toMatchObject({ code: 0, crds: [{ restored: 1 }] });
    expect(await live()).toMatchObject(SAVED);
  });
});
