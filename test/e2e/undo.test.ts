import { expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { cli, cliJson, scratch } from '../support/cli.ts';
import { createCrd, createObject, listObjects, objectPath } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { createCore, find, ownedBy } from '../support/owners.ts';
import { contentsOf, withObjects } from '../support/snapshots.ts';

const plane = useGuard();

const linesOf = (output) => output.trimEnd().split('\n');

test('one delete removes an operator, and one undo brings it back, linked', async () => {
  const crds = await Promise.all(
    ['a', 'b', 'c'].map((name) => createCrd(plane, widgets(undefined, { group: `${name}.operator.example.com` }))),
  );
  // Each object is owned by that of the next CRD, so the order of the names does not help.
  const chain = [];
  for (const crd of crds.toReversed()) {
    const metadata = chain[0] && ownedBy(chain[0]);
    chain.unshift(await createObject(plane, crd, objectOf(crd, 'w', { metadata, spec: { size: 1 } })));
  }
  const secret = await createCore(plane, 'secrets', ownedBy(chain[0]));

  const deleted = await must(cli(plane, ['delete', '*.operator.example.com', '--to', scratch(plane), '--yes']));
  expect(linesOf(deleted)).toEqual([
    expect.stringMatching(/^3 CRDs: saved with 3 objects in .*, and deleted$/),
    'Detached, and still in the cluster: 1 Secret',
    expect.stringMatching(/^To bring it back: crd-keeper restore \S+$/),
  ]);
  expect(linesOf(await must(cli(plane, ['undo', '--yes'])))).toEqual([
    'The plan for 3 CRDs:',
    ...crds.map(({ metadata }) =>
      expect.stringMatching(`^  ${metadata.name} +create the CRD; restore 1 Widget .*by admin`),
    ),
    expect.stringMatching(/^If an object already fails its own schema/),
    expect.stringMatching(/^In all: 3 CRDs created; objects: 3 restored.*1 dependent linked again.*0 failed$/),
  ]);
  const [a, b, c] = (await Promise.all(crds.map((crd) => listObjects(plane, crd)))).flat();
  expect([await find(plane, secret), a, b]).toMatchObject([a, b, c].map((owner) => ({ metadata: ownedBy(owner) })));
  expect(await must(cli(plane, ['undo', '--yes']))).toContain('3 CRDs: nothing to undo');
});

test('undo --history brings back the objects that were deleted while their CRD stayed', async () => {
  const crd = await withObjects(plane, 3);
  const { name } = crd.metadata;
  const { w0, w2 } = await contentsOf(plane, crd);
  for (const gone of ['w0', 'w1'])
    await plane.api.text({ method: 'DELETE', path: objectPath(crd, objectOf(crd, gone)) });

  const hint = expect.stringContaining(`"crd-keeper undo ${name} --history"`);
  expect(await cli(plane, ['undo', name, '--yes'])).toMatchObject({ code: 2, stderr: hint });
  expect(await cli(plane, ['undo', name, '--history', '-n', 'typo', '--yes'])).toMatchObject({ code: 2 });
  const plan = await must(cli(plane, ['undo', name, '--history', '--dry-run']));
  expect(plan).toMatch(/reaches back at least to 20.*restore 2 Widgets.*Widget default\/w0\n {2}Widget default\/w1\n/s);
  const undone = await cliJson(plane, ['undo', name, '--history', '-n', 'default', '--name', 'w0', '--yes']);
  expect(undone).toMatchObject({ code: 0, restored: { restored: 1 } });
  expect(await contentsOf(plane, crd)).toEqual({ w0, w2 });
});
