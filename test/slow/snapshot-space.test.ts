// How long snapshots and holds last, and what happens when their space runs short.
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { callEtcd } from '../../scripts/control-plane/etcd-client.ts';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { collectionPath, corePath, subPath } from '../../src/client/paths.ts';
import { poll } from '../../src/client/poll.ts';
import { patchCrd, deleteCrd as sendDelete } from '../../src/cluster/crds.ts';
import { listSnapshots } from '../../src/recovery/snapshots/list.ts';
import { cli } from '../support/cli.ts';
import { createCrd, createObject, useControlPlane } from '../support/cluster.ts';
import { startConverter } from '../support/converter.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';
import { deleteSnapshot, useReplicas } from '../support/replicas.ts';
import {
  connectAs,
  deleteObject,
  forceDelete,
  holdOf,
  incompressible,
  metricOf,
  savedSnapshots,
  savedSpecs,
  snapshotsOf,
  TEXT,
  undoIdIn,
  untilGone,
  withObjects,
} from '../support/snapshots.ts';
import { approvalIn, deleteCrd, eventually, expectDenied, setVersions } from '../support/verdicts.ts';

const plane = useControlPlane({ controllers: true });
const { server } = useReplicas(plane);
const crds = {};
const withStatus = (fields) => [
  { ...version('v1'), schema: { openAPIV3Schema: object({ spec: FREE_FORM, status: object(fields) }) } },
];
const storedAt = (storage) => ['v1', 'v2'].map((name) => version(name, FREE_FORM, { storage: name === storage }));

beforeAll(async () => {
  const wanted = {
    churning: [1],
    flapping: [1, () => ({ spec: {}, status: { phase: 'Ready' } }), widgets(withStatus({ phase: TEXT }))],
    besideChurn: [1, incompressible(100)],
    besideFlaps: [1],
    pruned: [1, incompressible(200)],
    next: [1, incompressible(200)],
    last: [1, incompressible(200)],
    huge: [2, incompressible(300)],
    afterPrecaution: [1, incompressible(300)],
    old: [1],
    recreated: [1],
    replaced: [1],
    reinstalled: [1],
    unenforced: [1],
    unheld: [1],
  };
  await Promise.all(
    Object.entries(wanted).map(async ([name, args]) => (crds[name] = await withObjects(plane, ...args))),
  );
});

const pushedThrough = async (crd) => undoIdIn(await forceDelete(plane, crd), crd);

test('a denied delete that is retried while objects come and go leaves room for other CRDs', async () => {
  const crd = crds.churning;
  const guard = await server({ args: ['--snapshot-max-size=500Ki'] });
  const controller = connectAs(plane, 'controller');
  for await (const { number } of poll({ everyMs: 100 })) {
    await expect(sendDelete(plane.api, crd.metadata.name)).rejects.toThrow('denied');
    await createObject(plane, crd, objectOf(crd, `w${number}`, incompressible(20)()));
    await deleteObject(controller, crd, `w${number - 1}`);
    if (guard.output().includes('exceed its share')) break;
  }
  await pushedThrough(crds.besideChurn);
});

test('two owners that keep overwriting a CRD take only its share, and each small snapshot writes little', async () => {
  const crd = crds.flapping;
  await server({ args: ['--snapshot-max-size=40Ki'] });
  const flap = async () => {
    await patchCrd(plane.api, crd.metadata.name, { spec: { versions: withStatus({ phase: TEXT }) } });
    await waitFor('the field to show', async () =>
      (await plane.api.text({ path: collectionPath(crd, 'v1') })).includes('"Ready"'),
    );
    return setVersions(plane, crd, withStatus({}));
  };
  let last = await flap();
  for (let round = 0; round < 30 && !last.stderr.includes('exceed its share'); round++) last = await flap();
  expect(last).toMatchObject({ code: 0, stderr: expect.stringMatching(/has \d+ snapshots .* exceed its share/) });
  expect((await snapshotsOf(plane, crd)).length).toBeGreaterThan(2);
  await pushedThrough(crds.besideFlaps);

  const stored = async (prefix) => {
    const range = { key: btoa(prefix), range_end: btoa(`${prefix}~`) };
    const { kvs } = await callEtcd(plane, 'range', range);
    return kvs.reduce((sum, { value, version }) => sum + atob(value).length * Number(version), 0);
  };
  const [index, secrets] = await Promise.all(
    ['leases', 'secrets'].map((it) => stored(`/registry/${it}/crd-keeper/crd-keeper-snapshot-`)),
  );
  expect(index).toBeLessThan(secrets / 2);
});

test('the only copy is never pushed out: the next loss is denied until there is room', async () => {
  const { pruned, next, last, huge } = crds;
  const guard = await server({ args: ['--snapshot-max-size=500Ki', '--hold-duration=2s'] });
  expectDenied(await deleteCrd(plane, pruned));
  await deleteObject(connectAs(plane, 'pruner'), pruned, 'w0');
  await createObject(plane, pruned, objectOf(pruned, 'other'));
  const [only] = await savedSnapshots(plane, pruned, 1);
  const second = await pushedThrough(next);

  for (const [crd, cause] of [
    [huge, 'larger than snapshots.maxSize, which is 500 KiB'],
    [last, '2 snapshots that must be kept'],
  ]) {
    await must(plane.kubectl(approvalIn((await deleteCrd(plane, crd)).stderr)));
    expect(expectDenied(await deleteCrd(plane, crd), 'snapshot-failed')).toContain(cause);
  }
  expect((await listSnapshots(plane.api, 'crd-keeper')).map(({ id }) => id)).toEqual([second, only.id]);
  expect(await metricOf(guard, 'snapshot_bytes')).toBeGreaterThan(400 * 1024);

  await deleteSnapshot(plane, second);
  await eventually(
    () => deleteCrd(plane, last),
    (it) => it.toMatchObject({ code: 0 }),
  );
  expect(Object.keys(await savedSpecs(plane, pruned))).toEqual(['w0']);
});

test('a new storage version behind a conversion webhook has a precaution, which gives way to a loss', async () => {
  const converter = await startConverter();
  onTestFinished(converter.stop);
  const crd = await withObjects(
    plane,
    1,
    incompressible(300),
    widgets(storedAt('v1'), { conversion: converter.conversion }),
  );
  await server({ args: ['--snapshot-max-size=500Ki'] });
  await must(setVersions(plane, crd, storedAt('v2')));
  expect(await snapshotsOf(plane, crd)).toMatchObject([{ precaution: true, contents: { objects: 1 } }]);
  await pushedThrough(crds.afterPrecaution);
  expect(await snapshotsOf(plane, crd)).toEqual([]);
});

test('with a dead conversion webhook, the denial names it, and a second approval goes ahead', async () => {
  const converter = await startConverter();
  onTestFinished(converter.stop);
  const crd = await withObjects(plane, 1, undefined, widgets(storedAt('v1'), { conversion: converter.conversion }));
  await server();
  await must(setVersions(plane, crd, storedAt('v2')));
  // Objects at two versions cannot be listed at either.
  await waitFor('an object at v2', async () => {
    const { metadata } = await createObject(
      plane,
      crd,
      objectOf(crd, undefined, { at: 'v2', metadata: { generateName: 'x' } }),
    );
    const { kvs } = await callEtcd(plane, 'range', {
      key: btoa(`/registry/${crd.spec.group}/widgets/default/${metadata.name}`),
    });
    return atob(kvs[0].value).startsWith(`{"apiVersion":"${crd.spec.group}/v2"`);
  });
  converter.state = 'dead';
  await must(
    setVersions(
      plane,
      crd,
      storedAt('v2').map((one) => ({
        ...one,
        additionalPrinterColumns: [{ name: 'A', type: 'string', jsonPath: '.spec.a' }],
      })),
    ),
  );
  await must(plane.kubectl(approvalIn((await deleteCrd(plane, crd, '--wait=false')).stderr)));
  const denial = expectDenied(await deleteCrd(plane, crd, '--wait=false'), 'snapshot-failed');
  expect(denial).toContain('the conversion webhook failed');
  await must(plane.kubectl(approvalIn(denial)));
  await must(deleteCrd(plane, crd, '--wait=false'));
  converter.state = 'working';
  await untilGone(plane, crd);
});

test('a snapshot and its hold end at their age, unless a lost object exists again', async () => {
  const { old, recreated, replaced } = crds;
  const guard = await server({ args: ['--snapshot-max-age=30s'] });
  const comeBackAs = async (crd, name) => {
    await pushedThrough(crd);
    await createCrd(plane, widgets(undefined, { group: crd.spec.group }), [objectOf(crd, name)]);
  };
  await Promise.all([comeBackAs(recreated, 'w0'), comeBackAs(replaced, 'another')]);
  await pushedThrough(old);
  for (const crd of [old, replaced]) {
    await savedSnapshots(plane, crd, 0);
    expect(await holdOf(plane, crd)).toBeUndefined();
  }
  expect(await holdOf(plane, recreated)).toMatchObject({ lost: { recreated: true } });
  expect(await metricOf(guard, 'holds{state="recreated"}')).toBe(1);
  await savedSnapshots(plane, recreated, 1);

  await must(cli(plane, ['release', recreated.metadata.name, '--yes']));
  await savedSnapshots(plane, recreated, 0);
  await eventually(
    () => metricOf(guard, 'snapshot_bytes'),
    (it) => it.toBe(0),
  );
});

test('holds survive a reinstall of their policy, and without their ServiceAccount nothing is blocked', async () => {
  const { reinstalled: crd, unenforced, unheld } = crds;
  const guard = await server();
  const isHeld = () =>
    deleteObject(plane.api, crd, 'w0', { dryRun: 'All' }).then(
      () => false,
      ({ code }) => code === 403,
    );
  const untilHeld = (expected) => eventually(isHeld, (it) => it.toBe(expected));
  const untilReported = (present) =>
    eventually(
      () => metricOf(guard, 'admission_policy_present'),
      (it) => it.toBe(present),
    );
  await untilReported(1);
  expectDenied(await deleteCrd(plane, crd));
  await must(
    plane.kubectl(['delete', 'validatingadmissionpolicy,validatingadmissionpolicybinding', 'crd-keeper-holds']),
  );
  await untilHeld(false);
  await untilReported(0);
  expect(await forceDelete(plane, unenforced)).toContain('are not held: the admission policy crd-keeper-holds');
  await plane.installed.apply();
  await untilHeld(true);
  await untilReported(1);
  await must(cli(plane, ['release', crd.metadata.name, '--yes']));
  await untilHeld(false);
  expectDenied(await deleteCrd(plane, crd));
  await untilHeld(true);

  await plane.api.text({
    method: 'DELETE',
    path: subPath(corePath('crd-keeper', 'serviceaccounts'), 'crd-keeper-holds'),
  });
  onTestFinished(plane.installed.apply);
  await untilHeld(false);
  const warnings = await forceDelete(plane, unheld);
  undoIdIn(warnings, unheld);
  expect(warnings).toMatch(/are not held: serviceaccounts "crd-keeper-holds" not found/);
});
