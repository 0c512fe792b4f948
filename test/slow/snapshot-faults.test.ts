import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { MERGE_PATCH } from '../../src/client/api.ts';
import { ifFound } from '../../src/client/errors.ts';
import { collectionPath, crdPath } from '../../src/client/paths.ts';
import { poll } from '../../src/client/poll.ts';
import { deleteCrd as sendDelete } from '../../src/cluster/crds.ts';
import { retryWhileChecking } from '../../src/cluster/failures.ts';
import { listSnapshots } from '../../src/recovery/snapshots/list.ts';
import { createObject, getCrd, mergePatch, objectPath, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, version } from '../support/crds.ts';
import { gate } from '../support/gate.ts';
import { useReplicas } from '../support/replicas.ts';
import { post, reviewOf } from '../support/reviews.ts';
import {
  compactEtcd,
  connectAs,
  contentsOf,
  deleteObject,
  incompressible,
  inMode,
  metricOf,
  restartWatchCache,
  savedSpecs,
  shortcutsFor,
  snapshotsOf,
  TEXT,
  undoIdIn,
  withObjects,
} from '../support/snapshots.ts';
import {
  approvalIn,
  deleteCrd,
  eventsOn,
  eventually,
  expectDenied,
  expectIntact,
  setVersions,
} from '../support/verdicts.ts';

const plane = useControlPlane({ controllers: true, fresh: true });
const { server, pair, relayed } = useReplicas(plane);
const { undo } = shortcutsFor(plane);
const THREE = { w0: { n: 0 }, w1: { n: 1 }, w2: { n: 2 } };
const WITH_B = [version('v1', object({ a: TEXT, b: TEXT }))];
const WITHOUT_B = [version('v1', object({ a: TEXT }))];
const crds = {};

beforeAll(async () => {
  const withB = (mode) => [3, () => ({ spec: { a: 'a', b: 'b' } }), inMode(mode, WITH_B)];
  const wanted = {
    slow: [3],
    slowUpdate: withB('deny'),
    slowWarn: [3, undefined, inMode('warn')],
    compacted: [120],
    quota: [3],
    quotaEmptied: [3],
    quotaWarn: [3, undefined, inMode('warn')],
    quotaRequired: [3, undefined, inMode('required')],
    quotaBestEffort: [3, undefined, inMode('best-effort')],
    raced: [3],
    racedEmpty: [0],
    orphaned: [3],
    killed: [3, incompressible(300), inMode('warn')],
    madeAgain: [3, incompressible(400), inMode('warn')],
    forgotten: [3],
  };
  await Promise.all(
    Object.entries(wanted).map(async ([name, args]) => (crds[name] = await withObjects(plane, ...args))),
  );
});

const approve = async (change) => must(plane.kubectl(approvalIn(expectDenied(await change()))));
const deleteObjects = (crd, api = plane.api) =>
  api.text({ method: 'DELETE', path: collectionPath(crd, 'v1', 'default') });
const isCopyPage = (url) => /widgets\?.*limit=\d\d/.test(url) && !url.includes('resourceVersion');

/** Holds back each list of whole objects until `release` is called, and after that every further one for good. */
function holdCopies(relay) {
  let hold = gate();
  relay.before = (url) => isCopyPage(url) && hold;
  return () => {
    hold.open();
    hold = gate();
  };
}

test('100 CRDs are denied together over two replicas, their objects go, and the retries pass: all are saved', {
  timeout: 400_000,
}, async () => {
  const many = await Promise.all(Array.from({ length: 100 }, () => withObjects(plane, 3)));
  await pair();
  const send = (crd) => sendDelete(plane.api, crd.metadata.name);
  const answers = await Promise.allSettled(many.map(send));
  expect(answers.filter(({ status }) => status === 'fulfilled')).toEqual([]);
  const pruner = connectAs(plane, 'pruner');
  await Promise.all(many.map((crd) => deleteObjects(crd, pruner)));
  const retry = async (crd) => {
    for await (const _ of poll({ everyMs: 5000 }))
      if (
        await ifFound(send(crd)).then(
          () => true,
          () => false,
        )
      )
        return;
  };
  await Promise.all(many.map(retry));

  const snapshots = (await listSnapshots(plane.api, 'crd-keeper')).filter(({ contents }) => contents);
  const objectsOf = ({ metadata }) =>
    snapshots.filter(({ crd }) => crd === metadata.name).reduce((sum, { contents }) => sum + contents.objects, 0);
  expect(many.filter((crd) => objectsOf(crd) < 3)).toEqual([]);
  expect(await savedSpecs(plane, many[0])).toEqual(THREE);
});

test('in a burst, only a delete that can do without its snapshot stops waiting early', async () => {
  const BURST = 400;
  const relay = await relayed();
  const guard = await server({ kubeconfig: relay.kubeconfig });
  const emptyCrd = (mode) => withObjects(plane, 0, undefined, inMode(mode));
  const [needed, optional] = await Promise.all(['deny', 'best-effort'].map(emptyCrd));
  for (const crd of [needed, optional]) await must(deleteCrd(plane, crd, '--dry-run=server'));
  const histories = gate();
  relay.before = (url) => url.includes('customresourcedefinitions/') && histories;
  const counted = () => relay.answers.filter(({ url }) => url.startsWith(`/apis/${needed.spec.group}/`)).length;
  const before = counted();

  const send = (crd) => post(guard, reviewOf(crd), '/validate?timeout=30s');
  const burst = Array.from({ length: BURST }, () => send(needed));
  await waitFor('the burst to wait for its history', async () => counted() >= before + BURST);
  // The two are sent together, because the burst's own time may be running out by now.
  const waiting = send(needed);
  expect(await send(optional)).toMatchObject({ allowed: true, warnings: [expect.stringContaining('being made')] });
  histories.open();
  expect(await waiting).toMatchObject({ allowed: true });
  await Promise.all(burst);
});

test('a snapshot that outlasts the timeout denies with "try again", and another replica builds on it', async () => {
  const { slow, slowUpdate, slowWarn } = crds;
  const relays = await Promise.all([relayed(), relayed()]);
  const { replicas, routeTo } = await pair(...relays.map(({ kubeconfig }) => ({ kubeconfig })));
  const changes = [() => deleteCrd(plane, slow), () => setVersions(plane, slowUpdate, WITHOUT_B)];
  await routeTo(replicas[0]);
  await Promise.all(changes.map(approve));
  // The update's scan reads pages too, so only the lists that follow a read of the whole CRD are held back.
  const release = holdCopies(relays[0]);
  const holding = relays[0].before;
  let isScanned = false;
  relays[0].before = (url) => {
    const isOfUpdate = url.includes(slowUpdate.spec.group);
    isScanned ||= isOfUpdate && url.includes('customresourcedefinitions/');
    return (isScanned || !isOfUpdate) && holding(url);
  };
  const [warned, ...denied] = await Promise.all([deleteCrd(plane, slowWarn), ...changes.map((change) => change())]);
  expect(warned).toMatchObject({ code: 0, stderr: expect.stringMatching(/still being made.*\[snapshot-failed\]/) });
  for (const denial of denied) expect(expectDenied(denial)).toMatch(/try again/);
  expect(denied[0].stderr).not.toContain('kubectl annotate');
  release();
  for (const crd of [slow, slowUpdate]) {
    await eventually(
      () => snapshotsOf(plane, crd),
      (it) => it.toMatchObject([{ contents: { objects: 3 } }]),
    );
  }
  // Its copy could not be read any more, but the watch saw the objects go.
  await eventually(
    () => savedSpecs(plane, slowWarn),
    (it) => it.toEqual(THREE),
  );
  await replicas[0].stop();

  await mergePatch(plane, objectPath(slow, objectOf(slow, 'w0')), '{"spec":{"n":9007199254740993,"text":"a\u2028b"}}');
  await createObject(plane, slow, objectOf(slow, 'late', { spec: { n: 9 } }));
  await mergePatch(plane, objectPath(slowUpdate, objectOf(slowUpdate, 'w1')), { spec: { b: 'edited' } });
  const before = [await contentsOf(plane, slow), await contentsOf(plane, slowUpdate)];
  await routeTo(replicas[1]);
  for (const [index, crd] of [slow, slowUpdate].entries()) {
    const id = undoIdIn((await changes[index]()).stderr, crd);
    expect((await snapshotsOf(plane, crd)).filter(({ contents }) => contents.objects === 3)).toMatchObject([{ id }]);
    expect(await undo(crd, '--snapshot', id)).toMatchObject({ code: 0 });
    expect(await contentsOf(plane, crd)).toEqual(before[index]);
  }
  expect(await plane.api.text({ path: objectPath(slow, objectOf(slow, 'w0')) })).toContain('9007199254740993');
});

test('a snapshot that meets a compaction denies with "try again"', async () => {
  const crd = crds.compacted;
  const relay = await relayed();
  await server({ kubeconfig: relay.kubeconfig });
  await approve(() => deleteCrd(plane, crd));
  // A watch cache may go on serving a compacted revision, so the relay answers as etcd would.
  relay.fault = (url) => isCopyPage(url) && { code: 410, message: 'The provided continue parameter is too old' };
  expect(expectDenied(await deleteCrd(plane, crd), 'snapshot-failed')).toMatch(/compacted meanwhile, try again/);
  relay.fault = undefined;
  await compactEtcd(plane);
  await retryWhileChecking(() => sendDelete(plane.api, crd.metadata.name));
  expect(Object.keys(await savedSpecs(plane, crd))).toHaveLength(120);
});

test('with a full quota, the policy decides: denied with the cause and a second approval, denied, or warned', async () => {
  const { quota, quotaEmptied, quotaWarn, quotaRequired, quotaBestEffort } = crds;
  const guard = await server();
  await must(plane.kubectl(['create', 'quota', 'full', '--hard=secrets=0', '-n', 'crd-keeper']));
  onTestFinished(() => plane.kubectl(['delete', 'quota', 'full', '-n', 'crd-keeper']));
  // No controller fills in the status here.
  const status = { hard: { secrets: '0' }, used: { secrets: '0' } };
  const path = '/api/v1/namespaces/crd-keeper/resourcequotas/full/status';
  await plane.api.text({ method: 'PATCH', path, body: { status }, contentType: MERGE_PATCH });

  const needsSecondApproval = async (crd, objects) => {
    const denial = expectDenied(await deleteCrd(plane, crd), 'snapshot-failed');
    expect(denial).toMatch(/exceeded quota.*To go ahead without a snapshot/s);
    await expectIntact(plane, crd, objects);
    await must(plane.kubectl(approvalIn(denial)));
    await onlyWarns(crd);
  };
  const onlyWarns = async (crd) => {
    expect(await deleteCrd(plane, crd)).toMatchObject({ code: 0, stderr: expect.stringContaining('exceeded quota') });
    const event = expect.objectContaining({ type: 'Warning', reason: 'SnapshotFailed' });
    await eventually(
      () => eventsOn(plane, crd),
      (it) => it.toContainEqual(event),
    );
  };
  const [required] = await Promise.all([
    deleteCrd(plane, quotaRequired),
    approve(() => deleteCrd(plane, quota)).then(() => needsSecondApproval(quota, 3)),
    deleteObjects(quotaEmptied).then(() => needsSecondApproval(quotaEmptied, 0)),
    approve(() => deleteCrd(plane, quotaBestEffort)).then(() => onlyWarns(quotaBestEffort)),
    onlyWarns(quotaWarn),
  ]);
  expect(expectDenied(required, 'snapshot-failed')).not.toContain('kubectl annotate');
  expect(await metricOf(guard, 'snapshots_total{reason="admitted",result="failed"}')).toBeGreaterThanOrEqual(7);
});

test('objects that are created while a delete is judged and saved come back', async () => {
  const relay = await relayed();
  await server({ kubeconfig: relay.kubeconfig });
  for (const crd of [crds.raced, crds.racedEmpty]) {
    const acknowledged = Object.keys(await contentsOf(plane, crd));
    const create = (name) => createObject(plane, crd, objectOf(crd, name)).then(() => acknowledged.push(name));
    if (crd === crds.raced) await approve(() => deleteCrd(plane, crd));
    // One for each request of the server's after its count, and others without a pause until the CRD refuses them.
    let creating: Promise<void> | undefined;
    relay.before = async (url) => {
      if (!url.includes('crd-keeper-holds') && !creating) return;
      creating ??= (async () => {
        for (let n = 0; ; n++) await create(`stream${n}`);
      })().catch(() => {});
      await create(`step${Math.random().toString(36).slice(2)}`).catch(() => {});
    };
    await plane.api.text({ method: 'DELETE', path: crdPath(crd.metadata.name) });
    await creating;
    relay.before = undefined;
    expect(acknowledged.length).toBeGreaterThan(5);
    await eventually(
      async () => Object.keys(await savedSpecs(plane, crd)).sort(),
      (it) => it.toEqual(acknowledged.sort()),
    );
    expect(await undo(crd)).toMatchObject({ code: 0 });
    expect(Object.keys(await contentsOf(plane, crd)).sort()).toEqual(acknowledged);
  }
});

test('what goes while no server runs is saved by the next, and the hold stays in force meanwhile', async () => {
  const crd = crds.orphaned;
  const first = await server();
  expectDenied(await deleteCrd(plane, crd));
  await first.stop();
  await expect(deleteObject(plane.api, crd, 'w0')).rejects.toThrow('crd-keeper denied your delete');
  await deleteObjects(crd, connectAs(plane, 'pruner'));
  await server();
  await eventually(
    () => savedSpecs(plane, crd),
    (it) => it.toEqual(THREE),
  );
  expect(await snapshotsOf(plane, crd)).toMatchObject([{ reason: 'denied', user: 'admin' }]);
});

test('objects that the watch cache has forgotten are read from etcd', async () => {
  const crd = crds.forgotten;
  // With this, the oldest revision that etcd has is one at which the objects exist, as on any cluster of some age.
  await compactEtcd(plane);
  await server();
  await deleteObjects(crd);
  await restartWatchCache(plane, crd);
  undoIdIn((await deleteCrd(plane, await getCrd(plane, crd))).stderr, crd);
  expect(await savedSpecs(plane, crd)).toEqual(THREE);
});

test('a server that is killed at any step leaves nothing that passes for complete, and the next one clears up', async () => {
  const crd = crds.killed;
  const isSnapshotWrite = (url, method) =>
    /POST|PATCH/.test(method) && /\/(leases|secrets)(\?|\/[\w-]+-snapshot)/.test(url);
  // The entry, the first part, the entry, and the last part.
  for (const writes of [1, 2, 3]) {
    const relay = await relayed();
    const guard = await server({ kubeconfig: relay.kubeconfig });
    let started = 0;
    relay.before = (url, method) => isSnapshotWrite(url, method) && ++started > writes && new Promise(() => {});
    const answer = deleteCrd(plane, crd);
    await waitFor('the snapshot to be midway', async () => started > writes, guard);
    await guard.stop();
    expect((await answer).code).toBe(1);
    await backdateEntries();
  }
  expect((await snapshotsOf(plane, crd)).map(({ contents }) => contents)).toEqual([undefined]);

  await server({ args: ['--snapshot-max-age=40s'] });
  const id = undoIdIn((await deleteCrd(plane, crd)).stderr, crd);
  await eventually(
    () => snapshotsOf(plane, crd),
    (it) => it.toMatchObject([{ id, contents: { objects: 3 } }]),
  );
});

test('a copy that was cut short and made again does not fail the undo', async () => {
  const crd = crds.madeAgain;
  const before = await contentsOf(plane, crd);
  const relay = await relayed();
  const guard = await server({ kubeconfig: relay.kubeconfig });
  let parts = 0;
  relay.before = (url, method) => method === 'POST' && /\/secrets\b/.test(url) && ++parts > 1 && new Promise(() => {});
  const answer = deleteCrd(plane, crd);
  await waitFor('the snapshot to be midway', async () => parts > 1, guard);
  await guard.stop();
  expect((await answer).code).toBe(1);

  await server();
  await eventually(
    () => deleteCrd(plane, crd),
    (it) => it.toMatchObject({ code: 0 }),
  );
  expect((await snapshotsOf(plane, crd)).map(({ contents }) => contents?.objects)).toEqual([3, undefined]);
  expect(await undo(crd)).toMatchObject({ code: 0 });
  expect(await contentsOf(plane, crd)).toEqual(before);
});

/** Makes the index say that its writers were last heard of three minutes ago. */
async function backdateEntries() {
  const path = '/apis/coordination.k8s.io/v1/namespaces/crd-keeper/leases';
  for (const { metadata } of (await plane.api.json({ path })).items) {
    const entry = { ...JSON.parse(metadata.annotations['crd-keeper/snapshot-entry']), touchedAt: Date.now() - 180_000 };
    const annotations = { 'crd-keeper/snapshot-entry': JSON.stringify(entry) };
    await mergePatch(plane, `${path}/${metadata.name}`, { metadata: { annotations } });
  }
}
