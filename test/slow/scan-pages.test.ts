import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { waitFor } from '../../scripts/control-plane/process.ts';
import { cliJson, fileOf, scratch } from '../support/cli.ts';
import { getCrd } from '../support/cluster.ts';
import { startConverter } from '../support/converter.ts';
import { version, withVersions } from '../support/crds.ts';
import { logged } from '../support/log.ts';
import { startRelay } from '../support/relay.ts';
import { NARROW, useSlowScans } from '../support/slow-scans.ts';
import { eventually, expectDenied } from '../support/verdicts.ts';

const rig = useSlowScans();
const { plane, stalling } = rig;
const BROKEN = { code: 500, message: 'etcdserver: leader changed' };

const problemsLogged = async ({ crd }, message) =>
  (await logged([rig.guard], message)).filter((line) => line.crd === crd.metadata.name).map(({ problem }) => problem);

test.concurrent('a failed page is asked for again from its continue token', async () => {
  const scan = await stalling();
  await scan.write(69, 'x');
  const faults = [BROKEN, { code: 504, message: 'timed out' }];
  scan.fault = (url) => url.includes('continue=') && faults.shift();
  scan.pages.open();
  expect(expectDenied(await scan.verdict(), 'fields-pruned')).toContain('1 Widget (default/w69)');
  expect(scan.started).toBe(1);
  expect(await problemsLogged(scan, 'a scan is held up')).toEqual([BROKEN.message, 'timed out']);
});

test.concurrent('a page that keeps failing is named in the denial and the log, and a later retry passes', async () => {
  const scan = await stalling();
  scan.fault = (url) => url.includes('continue=') && BROKEN;
  scan.pages.open();
  await scan.until(`checked 50 of 70, still checking, try again (held up because ${BROKEN.message})`);
  await eventually(
    () => problemsLogged(scan, 'a scan was given up'),
    (it) => it.toEqual([BROKEN.message]),
  );
  expect(expectDenied(await scan.attempt(), 'check-incomplete')).toContain(BROKEN.message);
  scan.fault = undefined;
  expect(await scan.verdict()).toMatchObject({ code: 0 });
});

test.concurrent('"try again" is passed over by check, and waited out by apply', async ({ onTestFinished }) => {
  const { crd, pages } = await stalling();
  const narrow = withVersions(crd, [version('v1', NARROW)]);
  const file = fileOf(plane, narrow);
  const seen = await startRelay(plane, plane.kubeconfig);
  onTestFinished(seen.stop);
  const applying = cliJson(plane, ['apply', '-f', file, '--yes'], { kubeconfig: seen.kubeconfig });
  expect(await cliJson(plane, ['check', '-f', file])).toMatchObject({ code: 0, crds: [{ verdict: 'allow' }] });
  await waitFor('apply to be told to try again', async () =>
    seen.answers.some(({ method, code }) => method === 'PATCH' && code === 403),
  );
  pages.open();
  expect(await applying).toMatchObject({ code: 0, crds: [{ verdict: 'allow' }] });
  expect((await getCrd(plane, crd)).spec.versions).toEqual(narrow.spec.versions);
});

test.concurrent('backup rides out a 503 with Retry-After, and a page that fails', async ({ onTestFinished }) => {
  const { crd } = await stalling();
  const relay = await startRelay(plane, plane.kubeconfig);
  onTestFinished(relay.stop);
  const stopping = [{ code: 503, message: 'shutting down', headers: { 'retry-after': 1 } }];
  const pages = [BROKEN];
  relay.fault = (url) => (url.includes('continue=') ? pages : stopping).shift();
  const args = ['backup', crd.metadata.name, '--to', join(scratch(plane), 'copy')];
  expect(await cliJson(plane, args, { kubeconfig: relay.kubeconfig })).toMatchObject({
    code: 0,
    crds: [{ objects: 70 }],
  });
  expect([...stopping, ...pages]).toEqual([]);
});

// A warm watch cache holds objects that are converted already, and the API server may take later pages from it.
describe('without a watch cache', () => {
  const uncached = useSlowScans({ apiServerArgs: ['--watch-cache=false'] });

  test('slow conversions keep pages small, so that the scan shows progress', async ({ onTestFinished }) => {
    const converter = await startConverter();
    onTestFinished(converter.stop);
    const scan = await uncached.stalling({ converter, count: 300 });
    converter.before = (objects) => sleep(65 * objects.length);
    scan.pages.open();
    expect(await scan.verdict()).toMatchObject({ code: 0 });
    const limits = scan.answers('continue=').map(({ url }) => Number(url.match(/limit=(\d+)/)[1]));
    expect(limits.length).toBeGreaterThan(2);
    expect(Math.max(...limits)).toBeLessThan(200);
    expect(scan.started).toBe(1);
  });
});
