// Every other test file relies on this for its empty control plane.
import { expect, test } from 'vitest';
import { installGuard } from '../../scripts/control-plane/guard.ts';
import { must } from '../../scripts/control-plane/process.ts';
import { createCrd, listObjects, useControlPlane } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { deleteCrd } from '../support/verdicts.ts';

const plane = useControlPlane();

test('a wipe leaves no object, no edit and nothing in force, even of an install whose server is down', async () => {
  const kubectl = (...args) => must(plane.kubectl(args));
  const KINDS = 'crd,namespaces,clusterroles,validatingwebhookconfigurations,validatingadmissionpolicies,secrets';
  const everything = () => kubectl('get', KINDS, '-A', '-o=custom-columns=:metadata.name,:metadata.labels');
  const before = await everything();
  const crd = widgets();
  await createCrd(plane, crd, [objectOf(crd, 'held', { metadata: { finalizers: ['example.com/cleanup'] } })]);
  await kubectl('label', 'namespace', 'default', 'edited=yes');
  await kubectl('delete', 'clusterrole', 'view');
  await installGuard(plane);
  await expect.poll(async () => (await deleteCrd(plane, crd, '--dry-run=server')).code).toBe(1);

  await plane.wipe();
  expect(await everything()).toBe(before);
  await createCrd(plane, crd);
  expect(await listObjects(plane, crd)).toEqual([]);
  await must(deleteCrd(plane, crd));
});
