// Which state of a lost object comes back, where the history has a gap or several objects had its name.
import { expect, test } from 'vitest';
import { createCrd, createObject, listObjects, mergePatch, objectPath } from '../support/cluster.ts';
import { FREE_FORM, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { createCore, ownedBy, WITH_STATUS } from '../support/owners.ts';
import {
  compactEtcd,
  connectAs,
  contentsOf,
  deleteObject,
  forceDelete,
  restartWatchCache,
  shortcutsFor,
  untilGone,
} from '../support/snapshots.ts';
import { deleteCrd } from '../support/verdicts.ts';

const plane = useGuard({ values: { webhook: { timeoutSeconds: 30 } } });
const { edit, undo } = shortcutsFor(plane);
const SOURCES = ['a snapshot', 'the history'];
const newCrd = () => createCrd(plane, widgets([version('v1', FREE_FORM, WITH_STATUS)]));

async function undoFrom(source, crd) {
  if (source === 'a snapshot') {
    await forceDelete(plane, crd);
    await untilGone(plane, crd);
  }
  expect(await undo(crd, ...(source === 'a snapshot' ? [] : ['--history']))).toMatchObject({ code: 0 });
}

test.for(SOURCES)('objects that the watch cache has forgotten come back from %s as last written', async (source) => {
  const crd = await newCrd();
  const held = { finalizers: ['example.com/cleanup'] };
  for (const name of ['edited', 'same', 'stays']) await createObject(plane, crd, objectOf(crd, name, { spec: {} }));
  await createObject(plane, crd, objectOf(crd, 'torn-down', { metadata: held, spec: {} }));
  // The history now begins before the edits, as it does on any cluster of some age.
  await compactEtcd(plane);
  for (const name of ['edited', 'torn-down']) {
    await edit(crd, name, { spec: { disk: '500Gi' } });
    await edit(crd, name, { status: { volume: 'vol-17' } }, 'status');
  }
  const before = await contentsOf(plane, crd);
  for (const name of ['edited', 'same', 'torn-down']) await deleteObject(plane.api, crd, name);
  await edit(crd, 'torn-down', { status: null }, 'status');
  await edit(crd, 'torn-down', { metadata: { finalizers: null } });
  await restartWatchCache(plane, crd);

  await undoFrom(source, crd);
  expect(await contentsOf(plane, crd)).toEqual(before);
});

test.for(SOURCES)('a blank object that took the name and went too does not hide the first, in %s', async (source) => {
  const crd = await newCrd();
  const fromGit = (size) => createObject(plane, crd, objectOf(crd, 'db', { spec: { size } }), { fieldManager: 'git' });
  const owners = ownedBy(await createCore(plane, 'configmaps'));
  const annotations = { 'example.com/external-name': 'db-17' };
  const set = { metadata: { annotations, ...owners }, spec: { volume: 'vol-1' } };
  await mergePatch(plane, objectPath(crd, await fromGit(3)), set, { fieldManager: 'controller' });
  await edit(crd, 'db', { status: { id: 17 } }, 'status');
  if (source === 'a snapshot') expect(await deleteCrd(plane, crd)).toMatchObject({ code: 1 });
  await deleteObject(connectAs(plane, 'argo'), crd, 'db');
  await fromGit(4);
  if (source === 'the history') await deleteObject(plane.api, crd, 'db');

  await undoFrom(source, crd);
  expect(await listObjects(plane, crd)).toMatchObject([
    { metadata: set.metadata, spec: { size: 4, volume: 'vol-1' }, status: { id: 17 } },
  ]);
});
