import { expect, test, vi } from 'vitest';
import { sharedRevision } from '../../src/cluster/revision.ts';

const NEVER = new AbortController().signal;

/** Its lists stay open until the test answers them, which no real API server can be made to do. */
function rig() {
  const lists = [];
  const json = () =>
    new Promise((resolve) => lists.push((resourceVersion) => resolve({ metadata: { resourceVersion } })));
  const sent = (count) => vi.waitFor(() => expect(lists).toHaveLength(count));
  return { lists, sent, revisionNow: sharedRevision({ json }) };
}

test('callers share a request, but never one that was sent before they asked', async () => {
  const { lists, sent, revisionNow } = rig();
  const early = [revisionNow(NEVER), revisionNow(NEVER)];
  await sent(1);
  const late = revisionNow(NEVER);
  await sent(2);
  lists[1]('8');
  expect(await late).toBe('8');
  lists[0]('7');
  expect(await Promise.all(early)).toEqual(['7', '7']);
});

test('a caller that gives up leaves the request to the others', async () => {
  const { lists, sent, revisionNow } = rig();
  const patience = new AbortController();
  const [hurried, patient] = [revisionNow(patience.signal), revisionNow(NEVER)];
  await sent(1);
  patience.abort(new Error('too late'));
  await expect(hurried).rejects.toThrow('too late');
  lists[0]('7');
  expect(await patient).toBe('7');
});
