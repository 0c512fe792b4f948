import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { limitRequests } from '../../src/client/limit.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** Sends four requests through a limit of two. `sent` has the means to answer each that has gone out. */
async function fourRequests() {
  const sent = [];
  const api = limitRequests({ text: () => new Promise((resolve, reject) => sent.push({ resolve, reject })) }, 2);
  const results = [1, 2, 3, 4].map(() => api.text({}).catch((error) => error.message));
  await vi.advanceTimersByTimeAsync(0);
  return { sent, results };
}

test('a request waits until an earlier one is answered or fails', async () => {
  const { sent, results } = await fourRequests();
  expect(sent).toHaveLength(2);
  sent[0].resolve('answered');
  sent[1].reject(new Error('failed'));
  await vi.advanceTimersByTimeAsync(0);
  expect(sent).toHaveLength(4);
  expect(await Promise.all(results.slice(0, 2))).toEqual(['answered', 'failed']);
});

test('requests that hang do not hold up the others, and still get their answers', async () => {
  const { sent, results } = await fourRequests();
  await vi.advanceTimersByTimeAsync(2000);
  expect(sent).toHaveLength(4);
  sent[0].resolve('late');
  expect(await results[0]).toBe('late');
});
