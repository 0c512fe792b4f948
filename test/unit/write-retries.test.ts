import { expect, onTestFinished, test, vi } from 'vitest';
import { ApiError } from '../../src/client/errors.ts';
import { retryWhileChecking } from '../../src/cluster/failures.ts';
import { RETRY_CAUSE } from '../../src/kube/causes.ts';

const denial = (cause) =>
  new ApiError(403, {
    message: `admission webhook "crds.crd-keeper.internal" denied the request: cannot tell what updating a.b would do: ${cause} [check-incomplete]`,
    details: { causes: cause.includes('try again') ? [{ reason: RETRY_CAUSE, message: cause }] : [] },
  });

test('a write is tried again while the webhook says to try again, and after no other denial', async () => {
  const final = denial('the permission to list a.b is missing');
  const write = vi
    .fn()
    .mockRejectedValueOnce(denial('checked 5 of 9, still checking, try again'))
    .mockRejectedValueOnce(denial('too many scans are running, try again later'))
    .mockRejectedValue(final);
  await expect(retryWhileChecking(write)).rejects.toBe(final);
  expect(write).toHaveBeenCalledTimes(3);
});

test('it gives up once the scan has stood still for minutes, but not while it is slow', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const checked = [1, 2, 2];
  const write = vi.fn(async () => {
    vi.setSystemTime(Date.now() + 200_000);
    throw denial(`checked ${checked.shift()} of 9, still checking, try again`);
  });
  await expect(retryWhileChecking(write)).rejects.toThrow('checked 2 of 9');
  expect(write).toHaveBeenCalledTimes(3);
});
