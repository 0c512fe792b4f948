import { afterAll, expect, test } from 'vitest';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { cli } from '../support/cli.ts';
import { createCrd, listObjects, mergePatch, objectPath } from '../support/cluster.ts';
import { object, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { renamingVersions, startRenamer } from '../support/renaming.ts';
import { storedObjects } from '../support/storage.ts';
import { expectAdmitted, setVersions } from '../support/verdicts.ts';

// Changes that are admitted without an approval, and that cost a value once the controller writes.

const plane = useGuard();
const renamer = await startRenamer();
afterAll(() => renamer.stop());

const undo = (crd) => must(cli(plane, ['undo', crd.metadata.name, '--yes']));
const specAtV1 = async (crd) => (await listObjects(plane, crd, 'v1'))[0].spec;

/** The controller writes until etcd holds this. */
function controllerStores(crd, isStored) {
  let turn = 0;
  return waitFor('the write to be stored', async () => {
    await mergePatch(plane, objectPath(crd, objectOf(crd, 'a', { at: 'v1' })), { status: { turn: turn++ } });
    return isStored((await storedObjects(plane, crd))[0]);
  });
}

test.concurrent('undo returns what a conversion webhook forgot once the storage version changed', async () => {
  const spec = { size: 3, disk: 'forgotten' };
  const crd = renamer.crd();
  await createCrd(plane, crd, [objectOf(crd, 'a', { spec })]);
  expectAdmitted(await setVersions(plane, crd, renamingVersions('v2')));
  await controllerStores(crd, ({ storedAt }) => storedAt === 'v2');
  expect(await specAtV1(crd)).toEqual({ size: 3 });

  await undo(crd);
  expect(await specAtV1(crd)).toEqual(spec);
});

test.concurrent('undo writes the default on which an object relied', async () => {
  const defaulting = (value) => [version('v1', object({ onDelete: { type: 'string', default: value } }))];
  const crd = widgets(defaulting());
  await createCrd(plane, crd, [objectOf(crd, 'a', { spec: {} })]);
  await must(setVersions(plane, crd, defaulting('Retain')));
  await waitFor('the default', async () => (await specAtV1(crd)).onDelete === 'Retain');
  expectAdmitted(await setVersions(plane, crd, defaulting('Wipe')), 'default-changed');
  await waitFor('the new default', async () => (await specAtV1(crd)).onDelete === 'Wipe');
  await controllerStores(crd, ({ spec }) => spec.onDelete === 'Wipe');

  await undo(crd);
  expect((await storedObjects(plane, crd))[0].spec).toEqual({ onDelete: 'Retain' });
});
