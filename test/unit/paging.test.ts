import fc from 'fast-check';
import { expect, test } from 'vitest';
import { listPages } from '../../src/client/list.ts';
import { byteBudget, listParts } from '../../src/client/list-parts.ts';
import { PageSize } from '../../src/client/page-size.ts';

const MIB = 2 ** 20;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** The limits with which objects of these sizes are read, when a page of `n` objects takes `msFor(n)`. */
function limitsFor(sizes, msFor = () => 10) {
  const size = new PageSize();
  const limits = [];
  for (let at = 0; at < sizes.length; ) {
    const page = sizes.slice(at, at + size.limit);
    limits.push(size.limit);
    at += page.length;
    size.afterPage({ objects: page.length, bytes: sum(page), ms: msFor(page.length) });
  }
  return limits;
}

const many = (count, bytes) => Array(count).fill(bytes);

test('pages of small objects double up to 1,000', () => {
  expect(limitsFor(many(3000, 500))).toEqual([50, 100, 200, 400, 800, 1000, 1000]);
});

test('after large objects, pages of small ones stay under the ceiling for a while', () => {
  const limits = limitsFor([...many(120, 300), ...many(250, 700_000), ...many(600, 300)]);
  expect(limits.slice(0, 5)).toEqual([50, 100, 10, 3, 3]);
  expect(Math.max(...limits.slice(2))).toBeLessThan(100);
});

test('the ceiling rises again over a long run of small objects', () => {
  expect(limitsFor([...many(50, 700_000), ...many(30_000, 300)]).at(-1)).toBe(1000);
});

test.each([65, 400])('at %i ms an object, a page takes about five seconds', (ms) => {
  const [, ...later] = limitsFor(many(1100, 300), (objects) => objects * ms);
  for (const limit of later) expect((limit * ms) / 1000).toBeCloseTo(5, 0);
});

test('a delay that every page meets does not keep pages small', () => {
  expect(limitsFor(many(10_000, 300), () => 6000).at(-1)).toBe(1000);
});

test('a page that fails after a long time is asked for again at a quarter of its size', () => {
  const size = new PageSize();
  size.afterFailure(100);
  expect(size.limit).toBe(50);
  size.afterFailure(60_000);
  expect(size.limit).toBe(13);
});

async function* inChunks(text, lengths) {
  const bytes = Buffer.from(text);
  for (let at = 0, i = 0; at < bytes.length; i++) {
    const length = lengths[i % lengths.length];
    yield bytes.subarray(at, at + length);
    at += length;
  }
}

test('the parts of a list hold its items, wherever its chunks end and whatever its strings contain', async () => {
  const tricky = fc.string({ unit: fc.constantFrom('"', '\\', ',', ']', '}', '[', '{', 'é', '😀'), minLength: 1 });
  const lengths = fc.array(fc.integer({ min: 1, max: 70_000 }), { maxLength: 5 });
  const property = fc.asyncProperty(tricky, lengths, fc.boolean(), async (text, lengths, metadataFirst) => {
    const filler = text.repeat(Math.ceil(150_000 / text.length));
    const items = Array.from({ length: 40 }, (_, i) => ({ i, nested: [[text], { filler }] }));
    const metadata = { continue: text, resourceVersion: '7' };
    const body = JSON.stringify(metadataFirst ? { metadata, items } : { items, metadata });
    const parts = [];
    for await (const part of listParts(inChunks(body, [4097, ...lengths]))) parts.push(JSON.parse(part.text));
    expect(parts.length).toBeGreaterThan(1);
    expect(parts.flatMap((part) => part.items)).toEqual(items);
    expect(parts.at(-1).metadata).toEqual(metadata);
  });
  await fc.assert(property, { seed: 15, numRuns: 15 });
});

const listOf = (count, metadata = {}) =>
  JSON.stringify({ items: Array.from({ length: count }, (_, i) => ({ i, filler: 'x'.repeat(MIB) })), metadata });

test('readers that share a budget take turns, and a small list does not wait for them', async () => {
  const budget = byteBudget(MIB);
  const [first, other, second] = [1, 2, 3].map(() => listParts(inChunks(listOf(6), [65_536]), budget));
  await Promise.all([first.next(), other.next()]);
  let hasPart = false;
  const waiting = second.next().then(() => {
    hasPart = true;
  });
  expect((await listParts(inChunks(listOf(0), [10]), budget).next()).value.last).toBe(true);
  await new Promise(setImmediate);
  expect(hasPart).toBe(false);
  await first.return();
  await waiting;
});

test('a page that breaks off after some of its parts yields each object once', async () => {
  async function* brokenOff() {
    yield* inChunks(listOf(8).slice(0, 5 * MIB), [65_536]);
    throw Object.assign(new Error('aborted'), { code: 'ECONNRESET' });
  }
  const answers = [inChunks(listOf(0, { continue: 'next' }), [100]), brokenOff(), inChunks(listOf(8), [65_536])];
  const seen = [];
  for await (const { objects } of listPages({ stream: async () => answers.shift() }, '/widgets')) {
    seen.push(objects.map(({ i }) => i));
  }
  expect(seen).toEqual([[], [0, 1, 2], [], [3, 4, 5], [6, 7]]);
});
