import { afterAll, describe, expect, test, vi } from 'vitest';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { APPLY_PATCH, JSON_PATCH } from '../../src/client/api.ts';
import { pause, poll } from '../../src/client/poll.ts';
import { cli } from '../support/cli.ts';
import { createCrd, createObject, listObjects, mergePatch, objectPath } from '../support/cluster.ts';
import { FREE_FORM, objectOf, version, widgets } from '../support/crds.ts';
import { gate } from '../support/gate.ts';
import { useGuard } from '../support/guard.ts';
import { startWebhook } from '../support/object-webhook.ts';
import { changeCrd, storedObjects, storing } from '../support/storage.ts';

// For the server and the commands. Every write that is held here ends within that time.
vi.stubEnv('CRD_KEEPER_TEST_IN_FLIGHT_MS', '25000');
afterAll(() => vi.unstubAllEnvs());
const plane = useGuard();

/** Only v2 is served, so that nothing but the stored version can stand in the way of removing v1. */
const versions = (storage) => storing(storage).map((entry) => ({ ...entry, served: entry.name === 'v2' }));
const widget = (crd, name) => objectOf(crd, name, { at: 'v2', spec: { size: 1 } });
const pathOf = (crd, name = 'a') => objectPath(crd, widget(crd, name));
const storedAt = async (crd) => (await storedObjects(plane, crd)).map((stored) => stored.storedAt);
const migrate = (crd) => must(cli(plane, ['migrate', crd.metadata.name, '--yes']));
const trim = (crd) => changeCrd(plane, crd, { status: { storedVersions: ['v2'] } }, { subresource: 'status' });
const removeV1 = (crd) => changeCrd(plane, crd, { spec: { versions: [version('v2', FREE_FORM)] } });

function populated(...names) {
  const crd = widgets(versions('v1'));
  return createCrd(
    plane,
    crd,
    names.map((name) => widget(crd, name)),
  );
}

async function switchToV2(crd) {
  expect((await changeCrd(plane, crd, { spec: { versions: versions('v2') } })).error).toBeUndefined();
  // Discovery can show the new storage version a moment before writes use it.
  await waitFor('a write to be stored at v2', async () => {
    await createObject(plane, crd, widget(crd, 'probe'));
    const probe = (await storedObjects(plane, crd)).find(({ name }) => name === 'probe');
    await plane.api.text({ method: 'DELETE', path: pathOf(crd, 'probe') });
    return probe.storedAt === 'v2';
  });
}

/** The first answer to a trim that is not "try again". */
async function finalTrim(crd) {
  for await (const _ of poll({ everyMs: 1000 })) {
    const answer = await trim(crd);
    if (!answer.error?.message.includes('try again')) return answer;
  }
}

/** Switches the storage version while the operator's webhook holds `write`. Resolves to a function that lets it land. */
async function switchDuring(crd, write, { onTestFinished }) {
  const released = gate();
  let isHeld = false;
  const admit = async ({ spec }) => {
    if (!spec?.held) return {};
    isHeld = true;
    return released.then(() => ({}));
  };
  const webhook = await startWebhook(plane, crd, admit, ['CREATE', 'UPDATE']);
  onTestFinished(webhook.stop);
  const writing = write();
  await waitFor('the write to be held', () => isHeld);
  await switchToV2(crd);
  return () => {
    released.open();
    return writing;
  };
}

const heldPatch = (crd) => () => mergePatch(plane, pathOf(crd), { spec: { held: true } });
const heldCreate = (crd) => () => createObject(plane, crd, { ...widget(crd, 'a'), spec: { held: true } });

async function expectRemovable(crd) {
  expect(await storedAt(crd)).toEqual(['v2']);
  expect(await removeV1(crd)).toMatchObject({ warnings: '' });
  expect(await listObjects(plane, crd, 'v2')).toHaveLength(1);
}

describe.concurrent('a write that is held while the storage version changes', () => {
  test.for([
    ['an update', ['a'], heldPatch],
    ['the create of the first object', [], heldCreate],
  ])('%s stops the trim until migrate has run', async ([, names, write], context) => {
    const crd = await populated(...names);
    const land = await switchDuring(crd, write(crd), context);
    expect((await trim(crd)).error?.message).toContain('may still be in flight, try again');
    await land();
    expect(await storedAt(crd)).toEqual(['v1']);
    expect((await finalTrim(crd)).error?.message).toMatch(
      /\(default\/a\) that may still be stored at v1; .* in flight/,
    );
    await migrate(crd);
    await expectRemovable(crd);
  });

  test('is waited for by migrate', async (context) => {
    const crd = await populated();
    const land = await switchDuring(crd, heldCreate(crd), context);
    const migrating = migrate(crd);
    // Longer than migrate would take if it did not wait.
    await pause(12_000);
    await land();
    await migrating;
    await expectRemovable(crd);
  });

  test('and starts again after a migrator has been there, stops the trim or the removal', async (context) => {
    const crd = await populated('a');
    const land = await switchDuring(crd, heldPatch(crd), context);
    await mergePatch(plane, pathOf(crd), {});
    expect(await storedAt(crd)).toEqual(['v2']);
    await pause(1000);
    await land();
    expect(await storedAt(crd)).toEqual(['v1']);
    expect((await finalTrim(crd)).warnings).toContain('may still be stored at v1');
    expect((await removeV1(crd)).error?.message).toMatch(
      /removing v1 .* would make every list fail.*\[objects-unmigrated\]/,
    );
    await migrate(crd);
    await expectRemovable(crd);
  });
});

describe.concurrent('a migrator that rewrites everything and trims at once', () => {
  const send = (crd, request) => plane.api.text({ path: pathOf(crd), method: 'PATCH', ...request });
  const applyNothing =
    (fieldManager) =>
    (crd, { apiVersion, kind, metadata: { name, namespace, uid, resourceVersion } }) => {
      const body = { apiVersion, kind, metadata: { name, namespace, uid, resourceVersion } };
      return send(crd, { contentType: APPLY_PATCH, query: { fieldManager }, body });
    };

  test.for([
    ['Cluster API and StorageVersionMigration, which apply nothing', applyNothing('crdmigrator')],
    ['cert-manager, which sends the object back', (crd, body) => send(crd, { method: 'PUT', body })],
    [
      'Flux, which patches apiVersion',
      (crd, { apiVersion: value }) =>
        send(crd, { contentType: JSON_PATCH, body: [{ op: 'replace', path: '/apiVersion', value }] }),
    ],
  ])('gets through after "try again": %s', async ([, rewrite]) => {
    const crd = await populated('a');
    await switchToV2(crd);
    await rewrite(crd, (await listObjects(plane, crd, 'v2'))[0]);
    expect(await storedAt(crd)).toEqual(['v2']);
    expect((await trim(crd)).error?.message).toContain('try again in');
    expect(await finalTrim(crd)).toMatchObject({ warnings: '' });
    await expectRemovable(crd);
  });

  test('gets through although the controller wrote just after the switch', async () => {
    const crd = await populated('a');
    await switchToV2(crd);
    // The times in managedFields are whole seconds.
    await pause(1000);
    await mergePatch(plane, pathOf(crd), { status: { ready: true } });
    expect((await finalTrim(crd)).crd.status.storedVersions).toEqual(['v2']);
  });
});
