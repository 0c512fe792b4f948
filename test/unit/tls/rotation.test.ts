import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RETIRE_MS } from '../../../src/tls/lifetimes.ts';
import { paperPair } from './paper.ts';
import { accepts, simulate } from './simulation.ts';

const TICK_MS = 1000;
const TICKS = 400;
/** How far an API server's view of the caBundles lags, and how many ticks a replica may sit out. */
const LAG_TICKS = 3;
const SLOWEST_TICKS = 4;

const FAULTS = {
  deleted: () => ({ cas: [] }),
  caKeyCorrupted: (secret) => ({ ...secret, signer: undefined }),
  caCorrupted: (secret) => ({ ...secret, cas: [], signer: undefined }),
  pairCorrupted: (secret) => ({ ...secret, pair: undefined }),
  expired: (_, now) => foreignSecret(now - 900_000, now - 1),
  restoredFromElsewhere: (_, now) => foreignSecret(now, now + 300_000),
};

function foreignSecret(from, to) {
  const signer = paperPair(`foreign ca ${from}`, from, to);
  return { cas: [signer.certificate], signer, pair: paperPair(`foreign leaf ${from}`, from, to, signer) };
}

const delays = fc.array(fc.nat(12), { minLength: 5, maxLength: 23 });
const tick = fc.integer({ min: 10, max: TICKS - 30 });
const scenario = fc.record({
  caMs: fc.integer({ min: 120_000, max: 500_000 }),
  certMs: fc.integer({ min: 90_000, max: 300_000 }),
  delays,
  periods: fc.array(fc.integer({ min: 1, max: SLOWEST_TICKS }), { minLength: 1, maxLength: 4 }),
  faults: fc.array(fc.tuple(tick, fc.constantFrom(...Object.keys(FAULTS))), { maxLength: 4 }).map((l) => new Map(l)),
  restarts: fc.array(fc.tuple(tick, fc.nat(3)), { maxLength: 6 }).map((list) => new Map(list)),
});

test('no call fails through renewals, rollovers, restarts and damage to the Secret', async () => {
  const property = fc.asyncProperty(scenario, async ({ periods, faults, restarts, ...options }) => {
    const baseline = simulate(options);
    const replicas = periods.map(baseline.startReplica);
    const history = [];
    for (let now = 0; now < TICKS; now++) {
      if (faults.has(now)) baseline.secret.value = FAULTS[faults.get(now)](baseline.secret.value, baseline.now);
      if (restarts.has(now)) replicas[restarts.get(now) % replicas.length] = baseline.startReplica();
      const awake = replicas.filter(({ pair }, index) => !pair || now % periods[index] === 0);
      await baseline.step(TICK_MS, awake);
      history.push(baseline.bundles());
      const failing = replicas.filter(({ pair, startedAt, status }) => {
        // A replica that starts during a recovery has no older pair to serve while the API servers catch up.
        const views = history.slice(baseline.now - startedAt > (LAG_TICKS + 1) * TICK_MS ? -LAG_TICKS - 1 : -1);
        return status().notReady || !views.every((bundles) => accepts(bundles, pair, baseline.now));
      });
      expect(failing, `tick ${now}`).toEqual([]);
    }
    // Replicas that undid each other's writes would make one on nearly every tick.
    expect(baseline.writes).toBeLessThan(TICKS / 8);
  });
  await fc.assert(property, { seed: 1, numRuns: 80 });
});

const YEARS = { caMs: undefined, certMs: undefined };
const caIds = (baseline) => baseline.bundles().map(({ cas }) => cas.map(({ id }) => id).join());

test('replicas that start together are ready after one round, with one CA, and then write nothing', async () => {
  const property = fc.asyncProperty(delays, async (delays) => {
    const baseline = simulate({ ...YEARS, delays });
    const replicas = [1, 2, 3].map(baseline.startReplica);
    await baseline.step(0, replicas);
    const { signer, pair } = baseline.secret.value;
    expect(replicas.map((replica) => [replica.status().notReady, replica.pair])).toEqual(
      Array(3).fill([undefined, pair]),
    );
    await baseline.step(2 * RETIRE_MS, replicas);
    expect(caIds(baseline)).toEqual(Array(3).fill(signer.certificate.id));
    expect(baseline.writes).toBe(3);
  });
  await fc.assert(property, { seed: 2, numRuns: 200 });
});

async function running(count) {
  const baseline = simulate(YEARS);
  const replicas = Array.from({ length: count }, baseline.startReplica);
  await baseline.step(0, replicas);
  return { baseline, replicas };
}

test('the CA of a deleted Secret is dropped an hour after the replicas stop serving it', async () => {
  const { baseline, replicas } = await running(2);
  const [before] = caIds(baseline);
  baseline.secret.value = { cas: [] };
  for (const ms of [0, 5000, 0, RETIRE_MS - 1]) await baseline.step(ms, replicas);
  const after = baseline.secret.value.signer.certificate.id;
  expect(caIds(baseline)).toEqual(Array(3).fill(`${before},${after}`));
  await baseline.step(1, replicas);
  expect(caIds(baseline)).toEqual(Array(3).fill(after));
});

test('replicas with different CAs, as in a stalled rollout, do not fight over the caBundles', async () => {
  const { baseline, replicas } = await running(1);
  replicas.push(baseline.startStranger());
  for (const ms of [0, 0, RETIRE_MS, 0, 0]) for (const replica of replicas) await baseline.step(ms / 2, [replica]);
  const { writes } = baseline;
  for (const replica of [...replicas, ...replicas]) await baseline.step(1000, [replica]);
  expect(baseline.writes).toBe(writes);
  expect(replicas.map(({ pair }) => accepts(baseline.bundles(), pair, baseline.now))).toEqual([true, true]);
});

test('a wiped caBundle is repaired even while the Secret cannot be read', async () => {
  const { baseline, replicas } = await running(1);
  const before = caIds(baseline);
  baseline.secret.unreadable = true;
  baseline.validating.value = baseline.validating.value.map((bundle) => ({ ...bundle, cas: [] }));
  expect(await baseline.step(0, replicas)).toMatchObject([{ problems: ['unreadable'] }]);
  expect(caIds(baseline)).toEqual(before);
});

test('an API outage leaves a running replica ready, and holds back a new one until it ends', async () => {
  const { baseline, replicas } = await running(1);
  const outage = (unreadable) => {
    for (const object of [baseline.secret, baseline.validating, baseline.mutating]) object.unreadable = unreadable;
    return baseline.step(2 * RETIRE_MS, replicas).then(() => replicas.map(({ status }) => status().notReady));
  };
  replicas.push(baseline.startReplica());
  expect(await outage(true)).toEqual([undefined, 'there is no serving certificate yet: unreadable']);
  expect(await outage(false)).toEqual([undefined, undefined]);
});

test('a round says when the next renewal is due', async () => {
  const baseline = simulate({ caMs: 900_000, certMs: 300_000 });
  const replicas = [baseline.startReplica()];
  expect(await baseline.step(0, replicas)).toMatchObject([{ dueAt: 5000 }]);
  expect(await baseline.step(5000, replicas)).toMatchObject([{ dueAt: 200_000 }]);
});
