import { once } from 'node:events';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { pino } from 'pino';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { encodeRelease } from '../../src/helm/release.ts';
import { Scanner, scanThread } from '../../src/server/scans/scanner.ts';
import { createCrd, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, version, widgets } from '../support/crds.ts';

const plane = useControlPlane();
const change = { type: 'update' };
const MINUTE = 60_000;
const PRUNED = { findings: [{ rule: 'fields-pruned', count: 1 }] };

beforeAll(async () => {
  const crd = widgets([version('v1', object({ kept: { type: 'string' }, dropped: { type: 'string' } }))]);
  change.before = await createCrd(plane, crd, [objectOf(crd, 'a', { spec: { dropped: 'x' } })]);
  const versions = [version('v1', object({ kept: { type: 'string' } }))];
  change.after = { ...change.before, spec: { ...change.before.spec, versions } };
});

/** The built thread, on a clock that the test moves. `faulty` is the code of a stand-in for the first thread. */
function rig(faulty) {
  const threads = [];
  const start = () => {
    const standIn = faulty && threads.length === 0 && new Worker(faulty, { eval: true });
    threads.push(
      standIn || scanThread({ cluster: { kubeconfig: plane.kubeconfig }, name: 'crd-keeper' }, pathToFileURL(MAIN)),
    );
    return threads.at(-1);
  };
  const scanner = new Scanner(start, pino({ level: 'silent' }), () => {});
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => {
    scanner.stop();
    vi.useRealTimers();
  });
  const scan = (onEnd) => scanner.scan({ change, ignored: [], denying: [], deadline: Date.now() + MINUTE }, onEnd);
  return { threads, scan, scanner };
}

test('a thread starts with the first scan, and ends five minutes after its last work', async () => {
  const { threads, scan } = rig();
  expect(threads).toHaveLength(0);
  await scan();
  vi.advanceTimersByTime(4 * MINUTE);
  await scan();
  vi.advanceTimersByTime(4 * MINUTE);
  await scan();
  expect(threads).toHaveLength(1);

  vi.advanceTimersByTime(5 * MINUTE);
  await once(threads[0], 'exit');
  expect(threads).toHaveLength(1);
  expect(await scan()).toMatchObject(PRUNED);
  expect(threads).toHaveLength(2);
});

test('a thread does not end under a scan that was asked for at the last moment', async () => {
  const { threads, scan } = rig();
  await scan();
  vi.advanceTimersByTime(5 * MINUTE - 1);
  const late = scan();
  vi.advanceTimersByTime(1000);
  expect(await late).toMatchObject(PRUNED);
  expect(threads).toHaveLength(1);
});

test('a large release with a very long number in it fits in the thread', async () => {
  const manifest = `${'# a comment\n'.repeat(400_000)}---\n${JSON.stringify(widgets())}`;
  const release = await encodeRelease({ name: 'large', chart: {}, config: { id: 2n ** 60n }, manifest });
  const secret = { type: 'helm.sh/release.v1', data: { release } };
  expect((await rig().scanner.readRelease(secret, Date.now() + MINUTE)).templated).toHaveLength(1);
});

test('a stuck thread costs a request no more than its deadline, and is then replaced', async () => {
  const { threads, scan } = rig('for (;;);');
  const onEnd = vi.fn();
  const stuck = scan(onEnd);
  vi.advanceTimersByTime(MINUTE);
  await expect(stuck).rejects.toThrow('still checking');
  expect(onEnd).not.toHaveBeenCalled();
  vi.advanceTimersByTime(30_000);
  await once(threads[0], 'exit');
  expect(onEnd).toHaveBeenCalledOnce();
  expect(await scan()).toMatchObject(PRUNED);
});

test('a thread that crashes fails its request, and the next gets a new one', async () => {
  const { scan } = rig('throw new Error("out of order")');
  await expect(scan()).rejects.toThrow('internal error in the scan thread: out of order');
  expect(await scan()).toMatchObject(PRUNED);
});
