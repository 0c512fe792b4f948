import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Jobs } from '../../../src/server/scans/jobs.ts';
import { doubtOver, gapOver } from '../../../src/verdict/report.ts';

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DEADLINE = 8 * SECOND;
const STAKES = [{ rule: 'fields-pruned' }];
const PRUNED = { rule: 'fields-pruned', count: 1, samples: ['default/a'] };
const CLEAN = { findings: [], checked: 1, gap: undefined };

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const pass = (ms) => vi.advanceTimersByTimeAsync(ms);

/** Jobs that take `takes` milliseconds, and start with the other `traits`. The test may change any of them later. */
function rig(traits) {
  const started = [];
  const events = [];
  function start({ key }, listener) {
    const job = { key, listener, findings: [], proof: 'proven', schemaBytes: 1000, ...traits };
    job.paged = new Promise((resolve) => setTimeout(resolve, job.takes));
    job.follow = () => Object.assign(job, { following: true });
    job.stop = () => Object.assign(job, { stopped: true });
    job.prove = vi.fn(async () => job.proof);
    job.report = (unfinished) => {
      const cause = job.failure ?? unfinished;
      return { findings: job.findings, checked: 1, gap: cause && gapOver(STAKES, cause) };
    };
    job.reportInDoubt = (doubt) => ({ ...job.report(), gap: doubtOver(STAKES, doubt) });
    started.push(job);
    return job;
  }
  const jobs = new Jobs(start, (event) => events.push(event));
  function send({ key = 'a', generation = 1, uid = key, within = DEADLINE } = {}) {
    const change = { before: { metadata: { name: key, uid, generation } } };
    const sent = Date.now();
    const answer = jobs.answer({ key, change, ignored: [], denying: ['fields-pruned'], deadline: sent + within });
    return answer.then((report) => ({ ...report, after: Date.now() - sent }));
  }
  async function ask(request) {
    const answer = send(request);
    await pass(DEADLINE + 100);
    return answer;
  }
  return { started, events, send, ask, traits };
}

test('a scan that fits the deadline is made again for each request', async () => {
  const { started, ask } = rig({ takes: 6 * SECOND });
  expect(await ask()).toMatchObject(CLEAN);
  expect(await ask()).toMatchObject({ ...CLEAN, after: 6 * SECOND });
  expect(started).toHaveLength(2);
  expect(started[0].prove).not.toHaveBeenCalled();
  expect(started[0].stopped).toBe(true);
});

test('a short scan is not kept, and never watches', async () => {
  const { started, events, ask } = rig({ takes: SECOND });
  await ask();
  expect(started[0].stopped).toBe(true);
  expect(started[0].following).toBeUndefined();
  expect(events.at(-1)).toEqual({ type: 'load', running: 0, kept: 0 });
});

test('a request that arrives during a short scan gets one that started after it', async () => {
  const { started, send, traits } = rig({ takes: 2 * SECOND });
  const first = send();
  await pass(SECOND);
  traits.findings = [PRUNED];
  const later = [send(), send()];
  await pass(DEADLINE);
  expect(await first).toMatchObject(CLEAN);
  expect(await Promise.all(later)).toMatchObject([{ findings: [PRUNED] }, { findings: [PRUNED] }]);
  expect(started).toHaveLength(2);
});

test("a dry run's scan serves the real request, if that has less time than it took", async () => {
  const { started, ask } = rig({ takes: 6 * SECOND });
  await ask();
  expect(await ask({ within: DEADLINE / 2 })).toMatchObject(CLEAN);
  expect(started).toHaveLength(1);
  expect(started[0].prove).toHaveBeenCalledOnce();
});

/** A job that was too long for its first request, and has finished since. */
async function kept(traits) {
  const jobs = rig({ takes: MINUTE, ...traits });
  expect(await jobs.ask()).toMatchObject({ gap: { cause: 'still checking, try again', retry: true, running: true } });
  await pass(MINUTE);
  return { ...jobs, job: jobs.started[0] };
}

test('a long scan follows the writes, and is reused on proof', async () => {
  const { started, job, ask } = await kept();
  expect(job.following).toBe(true);
  expect(await ask()).toMatchObject(CLEAN);
  expect(started).toHaveLength(1);
});

test('without proof, the answer says so and can only warn', async () => {
  const { ask } = await kept({ proof: 'unproven' });
  expect((await ask()).gap).toEqual({
    cause: expect.stringContaining('gives no proof'),
    retry: false,
    running: false,
    open: [{ rule: 'fields-pruned', unproven: true }],
  });
});

test('a scan that is known to be behind does not pass', async () => {
  const { ask } = await kept({ proof: 'behind' });
  expect((await ask()).gap).toMatchObject({ retry: true, open: STAKES });
});

test('a scan that has missed writes is dropped at once, and made again', async () => {
  const { started, job, ask } = await kept();
  job.stale = true;
  job.listener.onStale();
  expect(job.stopped).toBe(true);
  expect((await ask()).gap).toMatchObject({ running: true });
  expect(started).toHaveLength(2);
});

test('a scan that turns out to have missed writes during its proof is made again', async () => {
  const { started, job, ask } = await kept();
  job.prove.mockImplementation(async () => Object.assign(job, { stale: true }).proof);
  expect((await ask()).gap).toMatchObject({ running: true });
  expect(started).toHaveLength(2);
});

test('a finished scan lasts six hours from when it was last asked for', async () => {
  const { started, job, ask } = await kept();
  for (const pause of [15 * MINUTE, 5 * HOUR, 5 * HOUR]) {
    await pass(pause);
    expect(await ask()).toMatchObject(CLEAN);
  }
  expect(started).toHaveLength(1);
  await pass(6 * HOUR);
  expect(job.stopped).toBe(true);
});

test('a client may dry-run 200 long scans before it applies any, and only the oldest gives way to more', async () => {
  const { started, ask } = rig({ takes: 10 * SECOND });
  const keys = Array.from({ length: 201 }, (_, i) => `crd${i}`);
  for (const key of keys) await ask({ key });
  await pass(MINUTE);
  for (const key of keys.slice(1)) expect(await ask({ key })).toMatchObject(CLEAN);
  expect(started).toHaveLength(201);
  expect(started.filter(({ stopped }) => stopped).map(({ key }) => key)).toEqual(['crd0']);
});

test('kept scans are also bounded by the size of their schemas', async () => {
  const { started, ask } = rig({ takes: 10 * SECOND, schemaBytes: 1.5 * 2 ** 20 });
  for (const key of ['a', 'b', 'c']) await ask({ key });
  await pass(MINUTE);
  expect(started.map(({ stopped }) => stopped)).toEqual([true, undefined, undefined]);
});

test('when too many long scans run, the newest give way, and all pass in the end', async () => {
  const { send } = rig({ takes: MINUTE });
  const round = async () => {
    const answers = Promise.all(Array.from({ length: 20 }, (_, i) => send({ key: `crd${i}` })));
    await pass(15 * MINUTE);
    return (await answers).map(({ gap }) => gap?.cause ?? 'passed');
  };
  const [still, crowded] = ['still checking, try again', 'too many scans are running, try again later'];
  expect(await round()).toEqual([...Array(12).fill(still), ...Array(8).fill(crowded)]);
  expect(await round()).toEqual([...Array(12).fill('passed'), ...Array(8).fill(still)]);
  expect(await round()).toEqual(Array(20).fill('passed'));
});

test('long scans are also bounded by the size of their schemas, and one always goes on', async () => {
  for (const [mebibytes, running] of [
    [1.5, 2],
    [5, 1],
  ]) {
    const { started, send } = rig({ takes: MINUTE, schemaBytes: mebibytes * 2 ** 20 });
    for (const key of ['a', 'b', 'c', 'd']) void send({ key });
    await pass(2 * DEADLINE);
    expect(started.filter(({ stopped }) => !stopped)).toEqual(started.slice(0, running));
  }
});

test('a scan of an older generation of the CRD is dropped', async () => {
  const { job, ask } = await kept();
  await ask({ key: 'b', uid: 'a', generation: 2 });
  expect(job.stopped).toBe(true);
});

test('a denial that is certain comes after two seconds, and the scan goes on', async () => {
  const { started, ask } = rig({ takes: MINUTE, findings: [PRUNED] });
  expect(await ask()).toMatchObject({ findings: [PRUNED], gap: { running: true }, after: 2050 });
  expect(started[0].stopped).toBeUndefined();
});

test('a failure with nobody waiting is reported, and told to the next request', async () => {
  const { started, events, ask } = rig({ takes: MINUTE });
  await ask();
  Object.assign(started[0], { failure: 'etcd is down', stale: true });
  await pass(HOUR);
  expect(events).toContainEqual(expect.objectContaining({ result: 'failed', crd: 'a', failure: 'etcd is down' }));
  expect(events.at(-1)).toEqual({ type: 'load', running: 0, kept: 0 });
  expect((await ask()).gap.cause).toBe('still checking, try again (held up because etcd is down)');
  expect(started).toHaveLength(2);
});
