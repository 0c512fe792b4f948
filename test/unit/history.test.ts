// A stand-in sets the pace of a replay, which a real API server does not let a test do.
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { pause } from '../../src/client/poll.ts';
import { ObjectHistory } from '../../src/recovery/history.ts';
import { widgets } from '../support/crds.ts';

const LARGE = 'x'.repeat(100_000);

/** The collection is empty before and after, so a count cannot tell whether this has been replayed. */
const comesAndGoes = (revision, blob = '') =>
  ['ADDED', 'DELETED']
    .map((type, i) => ({ type, object: { metadata: { name: 'a', resourceVersion: `${revision + i}` }, blob } }))
    .map((event) => `${JSON.stringify(event)}\n`)
    .join('');

/** The revisions that `catchUp` waits for. Each step of the replay is some text, or a pause in milliseconds. */
async function caughtUp(steps, { saveMs = 0 } = {}) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  async function* replay() {
    for (const step of [...steps, 60_000]) {
      if (typeof step === 'number') await pause(step, stop.signal);
      else yield Buffer.from(step);
    }
  }
  const api = {
    json: async () => ({ items: [], metadata: { resourceVersion: '100' } }),
    stream: async () => Readable.from(replay()),
  };
  const seen = [];
  const onWrite = async ({ revision }) => {
    await sleep(saveMs);
    seen.push(Number(revision));
  };
  const history = await ObjectHistory.open(api, widgets(), { since: '1', onWrite, signal: stop.signal });
  await history.catchUp();
  return [...seen];
}

test('a replay is not over while one of its writes is being saved', async () => {
  expect(await caughtUp([comesAndGoes(2), comesAndGoes(4)], { saveMs: 200 })).toEqual([2, 3, 4, 5]);
});

test('nor while a large object is on its way', async () => {
  const text = comesAndGoes(2, LARGE);
  expect(await caughtUp([text.slice(0, 50_000), 300, text.slice(50_000)])).toEqual([2, 3]);
});

test('nor while an event comes in slowly', async () => {
  const text = comesAndGoes(2, LARGE);
  const trickle = [0, 1, 2, 3, 4].flatMap((i) => [text.slice(i * 20_000, (i + 1) * 20_000), 300]);
  expect(await caughtUp([...trickle, text.slice(100_000)])).toEqual([2, 3]);
});

test("nor while another CRD's large objects keep the API server from starting it", async () => {
  const [, late] = await Promise.all([caughtUp([comesAndGoes(2, LARGE)]), caughtUp([300, comesAndGoes(4)])]);
  expect(late).toEqual([4, 5]);
});
