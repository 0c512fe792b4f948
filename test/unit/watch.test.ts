import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { watch } from '../../src/client/watch.ts';

const watching = (chunks) => watch({ stream: async () => Readable.from(chunks, { objectMode: false }) }, { path: '/' });
const lineOf = (object) => `${JSON.stringify({ type: 'ADDED', object })}\n`;

test('a watch does not read ahead of a slow consumer', async () => {
  let read = 0;
  function* lines() {
    while (++read < 2000) yield lineOf({ blob: 'x'.repeat(100_000) });
  }
  const events = watching(lines());
  await events.next();
  await sleep(100);
  expect(read).toBeLessThan(5);
  await events.return();
});

test('events are whole, wherever their chunks end', async () => {
  const objects = [{ text: 'é\u2028😀' }, { text: 'a\nb' }];
  async function* bytes() {
    for (const byte of Buffer.from(objects.map(lineOf).join(''))) yield await sleep(0, Buffer.of(byte));
  }
  const seen = [];
  for await (const { object } of watching(bytes())) seen.push(object);
  expect(seen).toEqual(objects);
});
