import { expect, test } from 'vitest';
import { install, widgetCrd } from '../../bench/fixtures.ts';
import { memoryOf } from '../../bench/measure.ts';
import { version } from '../support/crds.ts';
import { NARROW, useSlowScans, WIDE } from '../support/slow-scans.ts';
import { eventually, setVersions } from '../support/verdicts.ts';

const rig = useSlowScans();
const { plane } = rig;
const KIB = 1024;

/** Only the last object has the field that is dropped, so a denial that names it has read them all. */
function withObjects(sizes) {
  const specOf = (i) => ({ kept: 'x'.repeat(sizes[i]), ...(i === sizes.length - 1 && { dropped: 'x' }) });
  return install(plane, widgetCrd('guard', WIDE), sizes.length, specOf);
}

const untilDenied = (crd) =>
  eventually(
    async () => (await setVersions(plane, crd, [version('v1', NARROW)], '--dry-run=server')).stderr,
    (it) => it.toMatch(/from 1 Widget \(.*\) \[fields-pruned\]/),
  );

test('large objects after tiny ones make pages shrink and stay small, and none is abandoned', async () => {
  const crd = await withObjects([...Array(120).fill(1), ...Array(70).fill(700 * KIB)]);
  await untilDenied(crd);
  const pages = rig.relay.answers.filter(({ url }) => url.includes(crd.spec.group) && /limit=50$|continue=/.test(url));
  const [first, second, ...later] = pages.map(({ url }) => Number(url.match(/limit=(\d+)/)[1]));
  expect([first, second]).toEqual([50, 100]);
  expect(later.slice(0, 5)).toEqual([10, 3, 3, 3, 3]);
  expect(pages.filter((page) => !rig.relay.completed.has(page))).toEqual([]);
});

test('eight scans of 100 objects of 300 KiB all finish, within the memory that the chart allows', {
  timeout: 300_000,
}, async () => {
  const crds = [];
  for (let i = 0; i < 8; i++) crds.push(await withObjects(Array(100).fill(300 * KIB)));
  await Promise.all(crds.map(untilDenied));
  expect(rig.guard.output()).not.toContain('the scan thread failed');
  expect(Number(memoryOf(rig.guard, 'VmHWM'))).toBeLessThan(256);
});
