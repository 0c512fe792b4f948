import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installGuard, startGuard } from '../../scripts/control-plane/guard.ts';
import { waitFor } from '../../scripts/control-plane/process.ts';
import { waitUntilServed } from '../../src/cluster/serving.ts';
import { STORAGE_RECORD_ANNOTATION } from '../../src/kube/names.ts';
import { cliJson } from '../support/cli.ts';
import { createCrd, getCrd, listObjects, mergePatch, objectPath, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, widgets } from '../support/crds.ts';
import { startRelay, throttling } from '../support/relay.ts';
import { changeCrd, letMutationMiss, storedObjects, storing, UNSEEN } from '../support/storage.ts';

const plane = useControlPlane();
/** By API group, what happens while the server's next list of the objects is held up. */
const duringScan = new Map();

beforeAll(async () => {
  const installed = await installGuard(plane);
  plane.relay = await startRelay(plane, installed.kubeconfig);
  plane.relay.before = (url) => {
    const group = url.split('/')[2];
    const action = duringScan.get(group);
    duringScan.delete(group);
    return action?.();
  };
  plane.guard = await startGuard(plane, installed, { kubeconfig: plane.relay.kubeconfig });
  await letMutationMiss(plane);
});
afterAll(() => Promise.all([plane.guard?.stop(), plane.relay?.stop()]));

const INTEGER = { type: 'integer' };
const [WIDE, NARROW] = [object({ size: INTEGER, unused: INTEGER }), object({ size: INTEGER })];
const MISSED = { fieldManager: UNSEEN };
const SILENT = { warnings: '' };

const populated = (crd = widgets(storing('v1', WIDE))) => createCrd(plane, crd, [objectOf(crd, 'a', { spec: {} })]);
const pathOf = (crd) => objectPath(crd, objectOf(crd, 'a'));
const storedAt = async (crd) => (await storedObjects(plane, crd))[0].storedAt;
const recordOf = async (crd) => (await getCrd(plane, crd)).metadata.annotations?.[STORAGE_RECORD_ANNOTATION];
const withRecord = (record) => ({ metadata: { annotations: { [STORAGE_RECORD_ANNOTATION]: record } } });
const label = (crd, options) => changeCrd(plane, crd, { metadata: { labels: { team: 'a' } } }, options);
const trimTo = (crd, ...storedVersions) =>
  changeCrd(plane, crd, { status: { storedVersions } }, { subresource: 'status' });

async function switchTo(crd, storage, options = {}) {
  const { error, warnings } = await changeCrd(plane, crd, { spec: { versions: storing(storage, NARROW) } }, options);
  expect(error).toBeUndefined();
  await waitUntilServed(plane.api, [crd.metadata.name]);
  return warnings;
}

const rewrite = (crd, storage) =>
  waitFor(`a write at ${storage}`, async () => {
    await mergePatch(plane, pathOf(crd), {});
    return (await storedAt(crd)) === storage;
  });

async function expectTrimDenied(crd, storage = 'v2') {
  expect(await storedAt(crd)).not.toBe(storage);
  const { error } = await trimTo(crd, storage);
  expect(error?.message).toMatch(/1 Widget \(default\/a\) still stored at .*\[objects-unmigrated\]/);
}

async function expectTrimUnproved(crd, storage = 'v2') {
  expect((await trimTo(crd, storage)).error?.message).toMatch(/may still be stored at .*\[objects-unmigrated\]/);
}

/** A CRD that now stores v2, with an object that was written between the record and the switch. */
async function writtenDuringScan() {
  const crd = await populated();
  duringScan.set(crd.spec.group, () => mergePatch(plane, pathOf(crd), { spec: { size: 1 } }));
  expect(await switchTo(crd, 'v2')).toBe('');
  const [stored] = await storedObjects(plane, crd);
  expect(stored).toMatchObject({ storedAt: 'v1', spec: { size: 1 } });
  expect(stored.revision).toBeGreaterThan(Number(JSON.parse(await recordOf(crd)).spans.at(-1).until));
  return crd;
}

/** The trim is silent, and the objects are as they were but for their version. */
async function expectMigrated(crd, storage) {
  const content = async () =>
    (await listObjects(plane, crd, storage)).map(({ spec, metadata }) => ({
      spec,
      generation: metadata.generation,
      annotations: metadata.annotations,
      fields: metadata.managedFields?.map(({ manager, fieldsV1 }) => [manager, fieldsV1]),
    }));
  const before = await content();
  const relay = await startRelay(plane, plane.kubeconfig);
  try {
    const result = await cliJson(plane, ['migrate', crd.metadata.name, '--yes'], { kubeconfig: relay.kubeconfig });
    expect(result).toMatchObject({ code: 0 });
  } finally {
    relay.stop();
  }
  expect(relay.answers.filter(({ warning }) => warning)).toEqual([]);
  expect((await getCrd(plane, crd)).status.storedVersions).toEqual([storage]);
  expect(await storedAt(crd)).toBe(storage);
  expect(await content()).toEqual(before);
}

describe.concurrent('an object that is written while the switch is being checked', () => {
  test('stops a trim until it is rewritten', async () => {
    const crd = await writtenDuringScan();
    await expectTrimDenied(crd);
    await rewrite(crd, 'v2');
    expect(await trimTo(crd, 'v2')).toMatchObject(SILENT);
  });

  test('still does after later writes to the CRD', async () => {
    const crd = await writtenDuringScan();
    await label(crd);
    await changeCrd(plane, crd, { spec: { names: { shortNames: ['wd'] } } });
    await expectTrimDenied(crd);
  });

  test('still does if the next write to the CRD was missed', async () => {
    const crd = await writtenDuringScan();
    await label(crd, MISSED);
    await expectTrimUnproved(crd);
  });

  test('is not blamed after a rollback', async () => {
    const crd = await writtenDuringScan();
    await switchTo(crd, 'v1');
    expect(await trimTo(crd, 'v1')).toMatchObject(SILENT);
  });

  test('is blamed if it was the rollback that was being checked', async () => {
    const crd = await populated();
    await changeCrd(plane, crd, { spec: { versions: storing('v2', WIDE) } });
    await rewrite(crd, 'v2');
    duringScan.set(crd.spec.group, () => mergePatch(plane, pathOf(crd), { spec: { size: 1 } }));
    await switchTo(crd, 'v1');
    await expectTrimDenied(crd, 'v1');
  });
});

describe.concurrent('a migration by another tool', () => {
  test('passes in silence, though the CRD was changed after it', async () => {
    const crd = await populated();
    await switchTo(crd, 'v2');
    await rewrite(crd, 'v2');
    for (const name of ['x', 'y', 'z']) await changeCrd(plane, crd, { spec: { names: { shortNames: [name] } } });
    await label(crd);
    expect(await trimTo(crd, 'v2')).toMatchObject(SILENT);
  });

  test('needs `migrate` if a write to the CRD was missed', async () => {
    const crd = await populated();
    await switchTo(crd, 'v2');
    await rewrite(crd, 'v2');
    await label(crd, MISSED);
    await expectTrimUnproved(crd);
    await expectMigrated(crd, 'v2');
  });

  test('passes in silence with no record at all', async () => {
    const crd = await populated();
    await switchTo(crd, 'v2', MISSED);
    await rewrite(crd, 'v2');
    expect(await trimTo(crd, 'v2')).toMatchObject(SILENT);
  });
});

describe.concurrent('a switch that the mutating webhook misses', () => {
  test('says so, and the trim is denied', async () => {
    const crd = await populated();
    expect(await switchTo(crd, 'v2', MISSED)).toMatch(/could not be recorded.*\[objects-unmigrated\]/);
    expect(await recordOf(crd)).toBeUndefined();
    await expectTrimUnproved(crd);
  });

  test('leaves what was proven before', async () => {
    const crd = await populated();
    await switchTo(crd, 'v2');
    expect(await switchTo(crd, 'v1', MISSED)).toContain('could not be recorded');
    expect(await switchTo(crd, 'v2', MISSED)).toContain('could not be recorded');
    await expectTrimDenied(crd);
  });

  test('is noticed though the storage version has come back', async () => {
    const crd = await populated();
    await switchTo(crd, 'v2');
    await rewrite(crd, 'v2');
    await label(crd);
    await switchTo(crd, 'v1', MISSED);
    await rewrite(crd, 'v1');
    await switchTo(crd, 'v2', MISSED);
    await expectTrimUnproved(crd);
  });
});

describe.concurrent('a write through /status', () => {
  const STATUS = { subresource: 'status' };
  const forged = ({ metadata: { uid } }) =>
    JSON.stringify({ format: 1, uid, storage: 'v2', spans: [], generation: 2, settled: true });

  test.for([
    ['replace', (crd) => withRecord(forged(crd))],
    ['remove', () => withRecord(null)],
    ['fake a rollback in', () => ({ spec: { versions: storing('v1', NARROW) } })],
  ])('cannot %s the record', async ([, patchFor]) => {
    const crd = await populated();
    await switchTo(crd, 'v2');
    await label(crd);
    const record = await recordOf(crd);
    expect(await changeCrd(plane, crd, patchFor(crd), STATUS)).toMatchObject(SILENT);
    expect(await recordOf(crd)).toBe(record);
    await expectTrimDenied(crd);
  });

  test('cannot add a record', async () => {
    const crd = await populated();
    await switchTo(crd, 'v2', MISSED);
    expect(await changeCrd(plane, crd, withRecord(forged(crd)), STATUS)).toMatchObject(SILENT);
    expect(await recordOf(crd)).toBeUndefined();
    await expectTrimUnproved(crd);
  });
});

describe.concurrent('migrate finishes', () => {
  test('after a rollback whose record names no generation', async () => {
    const crd = await populated();
    const [{ revision }] = await storedObjects(plane, crd);
    await switchTo(crd, 'v2', MISSED);
    await switchTo(crd, 'v1', MISSED);
    const spans = [
      { until: String(revision - 1), versions: ['v1'] },
      { until: String(revision + 1), versions: ['v2'] },
    ];
    const record = JSON.stringify({ format: 1, uid: crd.metadata.uid, storage: 'v1', spans });
    await changeCrd(plane, crd, withRecord(record), MISSED);
    await expectMigrated(crd, 'v1');
  });

  test('where the record wrongly blames an object, even one with no managedFields', async () => {
    const crd = await populated();
    await switchTo(crd, 'v2');
    await rewrite(crd, 'v2');
    const { metadata } = await mergePatch(plane, pathOf(crd), { metadata: { managedFields: [{}] } });
    const spans = [{ until: metadata.resourceVersion, versions: ['v1'] }];
    const record = { ...JSON.parse(await recordOf(crd)), spans, settled: true };
    await changeCrd(plane, crd, withRecord(JSON.stringify(record)), MISSED);
    expect((await trimTo(crd, 'v2')).error?.message).toContain('[objects-unmigrated]');
    await expectMigrated(crd, 'v2');
  });

  test('with no record', async () => {
    const crd = await populated();
    await switchTo(crd, 'v2', MISSED);
    await expectMigrated(crd, 'v2');
  });

  test('though the CRD changes under it', async () => {
    const crd = await populated();
    await switchTo(crd, 'v2');
    const relay = await startRelay(plane, plane.kubeconfig);
    relay.before = (url, method) =>
      method === 'PATCH' &&
      url.includes('/widgets/a') &&
      changeCrd(plane, crd, { spec: { names: { shortNames: ['wd'] } } });
    const result = await cliJson(plane, ['migrate', crd.metadata.name, '--yes'], { kubeconfig: relay.kubeconfig });
    relay.stop();
    expect(result).toMatchObject({ code: 0 });
    expect(await getCrd(plane, crd)).toMatchObject({
      spec: { names: { shortNames: ['wd'] } },
      status: { storedVersions: ['v2'] },
    });
  });
});

test('a throttled server still records the switch, and says what it could not read', async () => {
  const crd = await populated(widgets(storing('v1', NARROW)));
  plane.relay.fault = throttling;
  const warnings = await switchTo(crd, 'v2').finally(() => {
    plane.relay.fault = undefined;
  });
  expect(warnings).toMatch(/recorded only in part .*\[objects-unmigrated\]/);
  await expectTrimDenied(crd);
});

test('150 CRDs that switch at once each get a record, or a warning that they did not', async () => {
  const crds = await Promise.all(Array.from({ length: 150 }, () => createCrd(plane, widgets(storing('v1')))));
  const results = await Promise.all(crds.map((crd) => changeCrd(plane, crd, { spec: { versions: storing('v2') } })));
  const admitted = results.filter(({ crd }) => crd);
  const unrecorded = admitted.filter(({ crd }) => !crd.metadata.annotations?.[STORAGE_RECORD_ANNOTATION]);
  expect(unrecorded.filter(({ warnings }) => !warnings.includes('could not be recorded'))).toEqual([]);
  expect(admitted.length).toBeGreaterThan(unrecorded.length);
});
