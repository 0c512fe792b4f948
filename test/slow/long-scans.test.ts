import { expect, test } from 'vitest';
import { callEtcd } from '../../scripts/control-plane/etcd-client.ts';
import { must } from '../../scripts/control-plane/process.ts';
import { createObject, objectPath } from '../support/cluster.ts';
import { gate } from '../support/gate.ts';
import { STILL, useSlowScans } from '../support/slow-scans.ts';
import { deleteCrd, eventually, expectDenied } from '../support/verdicts.ts';

const rig = useSlowScans({ timeoutSeconds: 2 });
const { plane, stalling } = rig;

test.concurrent('one scan outlives its requests, and answers a retry only after taking in every write since', async () => {
  const scan = await stalling();
  await scan.outlastRequest();
  const [again, deleted] = await Promise.all([scan.attempt(), deleteCrd(plane, scan.crd, '--dry-run=server')]);
  expect(expectDenied(again)).toContain(STILL);
  expectDenied(deleted, 'objects-deleted');

  // One object is already checked, and the other is read later from an older snapshot.
  await Promise.all([scan.write(0, 'x'), scan.write(60, 'x')]);
  scan.pages.open();
  expect(expectDenied(await scan.verdict(), 'fields-pruned')).toContain('from 2 Widgets');

  await scan.write(0, null);
  await plane.api.json({ method: 'DELETE', path: objectPath(scan.crd, scan.named(60)) });
  // A write elsewhere moves etcd past anything that the collection's watch will report.
  await must(plane.kubectl(['create', 'configmap', 'elsewhere']));
  // scan-proof.test.ts shows when the answer comes with a warning, which depends on the etcd.
  expect(await scan.verdict()).toMatchObject({ code: 0 });

  await createObject(plane, scan.crd, scan.named(99, { dropped: 'x' }));
  expect(expectDenied(await scan.verdict(), 'fields-pruned')).toContain('1 Widget (default/w99)');
  expect(scan.started).toBe(1);
});

test.concurrent('a harmed object is reported before the scan ends', async () => {
  const scan = await stalling();
  await scan.write(1, 'x');
  await scan.until('from at least 1 Widget (default/w01) [fields-pruned]');
  scan.pages.open();
});

test('nine long scans that are all started before any is retried all pass, each after one scan', async () => {
  const scans = await Promise.all(Array.from({ length: 9 }, () => stalling()));
  for (const scan of scans) {
    await scan.outlastRequest();
    scan.pages.open();
  }
  for (const scan of scans) expect(await scan.verdict()).toMatchObject({ code: 0 });
  expect(scans.map(({ started }) => started)).toEqual(Array(9).fill(1));
});

test('a scan goes on when its continue token has expired', async () => {
  const scan = await stalling();
  await scan.write(69, 'x');
  // The restart would otherwise expire the watch, and the scan would be dropped for that.
  scan.watches = gate();
  await scan.outlastRequest();
  const { header } = await callEtcd(plane, 'put', { key: btoa('later'), value: '' });
  await callEtcd(plane, 'compaction', { revision: header.revision, physical: true });
  // The API server would otherwise serve the page from its own copy of the snapshot.
  await plane.restartApiServer();
  const scanned = async () => Number((await rig.guard.metrics()).match(/^crd_keeper_scanned_objects_total (\d+)$/m)[1]);
  const before = await scanned();
  scan.pages.open();
  await eventually(scanned, (it) => it.toBe(before + 70));
  expect(scan.codes('continue=').filter((code) => code !== 429)).toEqual([410, 200]);
  scan.watches.open();
  expect(expectDenied(await scan.verdict())).toContain('from 1 Widget (default/w69) [fields-pruned]');
});

test('a finished scan is not trusted while its watch is cut off, nor once that has expired', async () => {
  const scan = await stalling();
  await scan.outlastRequest();
  scan.pages.open();
  expect(await scan.verdict()).toMatchObject({ code: 0 });

  scan.watches = gate();
  rig.relay.dropConnections();
  await scan.write(5, 'x');
  expect(expectDenied(await scan.attempt(), 'check-incomplete')).toContain('still checking');
  // A restart empties the API server's watch history.
  await plane.restartApiServer();
  scan.watches.open();
  expect(expectDenied(await scan.verdict())).toContain('1 Widget (default/w05) [fields-pruned]');
  expect(scan.started).toBeGreaterThan(1);
});
