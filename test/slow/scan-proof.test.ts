import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { findConda } from '../../scripts/control-plane/binaries.ts';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { startConverter } from '../support/converter.ts';
import { gate } from '../support/gate.ts';
import { useSlowScans } from '../support/slow-scans.ts';
import { expectAdmitted, expectDenied } from '../support/verdicts.ts';

/** Sets the doomed field on one object. The watch cache's conversion of that write hangs until the gate is opened. */
async function writeBehindStall(scan, converter) {
  const stall = gate();
  const stalled = gate();
  converter.before = (objects) => {
    if (!objects.some(({ spec }) => spec.dropped)) return undefined;
    converter.before = undefined;
    stalled.open();
    return stall;
  };
  await scan.write(3, 'x');
  await stalled;
  // Returning the gate itself would wait for it.
  return { open: stall.open };
}

async function converted(rig, { onTestFinished }) {
  const converter = await startConverter();
  onTestFinished(converter.stop);
  return { converter, scan: await rig.stalling({ converter }) };
}

// Only conda-forge has an etcd that old.
describe.runIf(findConda() && !process.env.KUBEBUILDER_ASSETS)('where etcd does not report its progress', () => {
  const rig = useSlowScans({ etcdVersion: '3.4' });

  test.concurrent('a scan that fits the deadline is made again, and sees a write that the watch does not', async (t) => {
    const { scan, converter } = await converted(rig, t);
    const dryRun = scan.attempt();
    await waitFor('the scan to start', async () => scan.started > 0);
    // This makes it a slow scan, though one that still fits the deadline.
    await sleep(1500);
    scan.pages.open();
    expectAdmitted(await dryRun);

    const stall = await writeBehindStall(scan, converter);
    expect(await scan.apply()).toMatchObject({ code: 403, rules: ['fields-pruned'] });
    expect(scan.started).toBe(2);
    stall.open();
  });

  test.concurrent('a longer scan whose watch is silent passes only with a warning', async (t) => {
    const { scan, converter } = await converted(rig, t);
    await scan.outlastRequest();
    scan.pages.open();
    expect(await scan.verdict()).toMatchObject({ code: 0 });

    const stall = await writeBehindStall(scan, converter);
    expect(expectAdmitted(await scan.verdict(), 'check-incomplete')).toContain('gives no proof');
    stall.open();
    expect(expectDenied(await scan.verdict(), 'fields-pruned')).toContain('1 Widget (default/w03)');
  });
});

describe('where etcd reports its progress', () => {
  const rig = useSlowScans({ etcdArgs: ['--experimental-watch-progress-notify-interval=250ms'] });

  test('a long scan passes in silence on proof, and not at all while its watch is held up', async (t) => {
    const { scan, converter } = await converted(rig, t);
    await scan.outlastRequest();
    scan.pages.open();
    await must(rig.plane.kubectl(['create', 'configmap', 'elsewhere']));
    expectAdmitted(await scan.verdict());

    const stall = await writeBehindStall(scan, converter);
    expect(expectDenied(await scan.attempt(), 'check-incomplete')).toContain('watch has not caught up');
    stall.open();
    expect(expectDenied(await scan.verdict(), 'fields-pruned')).toContain('1 Widget (default/w03)');
    expect(scan.started).toBe(1);
  });
});
