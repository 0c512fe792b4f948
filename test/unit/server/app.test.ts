import { pino } from 'pino';
import { expect, test } from 'vitest';
import { buildApp } from '../../../src/server/app.ts';
import { Metrics } from '../../../src/server/metrics.ts';
import { readCrdReview } from '../../../src/server/review.ts';
import { createReviewer } from '../../../src/server/reviewer.ts';
import { validateRoute } from '../../../src/server/validate.ts';
import { DEFAULT_POLICY } from '../../../src/verdict/policy/policy.ts';
import { StillChecking } from '../../../src/verdict/report.ts';
import { live, UNREADABLE } from '../../support/decisions.ts';
import { reviewOf } from '../../support/reviews.ts';

const log = pino({ enabled: false });
const fault = () => {
  throw new Error('a bug');
};

async function answer(route, payload, query = {}) {
  const app = buildApp({ routes: [route], isRegistered: async () => true, log, metrics: new Metrics() });
  return (await app.inject({ method: 'POST', url: route.path, query, payload })).json().response;
}

function validating(parts = {}) {
  const defaults = {
    source: UNREADABLE,
    awaitGrant: async () => {},
    scan: async () => fault(),
    policy: () => DEFAULT_POLICY,
    kubernetes: () => undefined,
    safeguards: { beforeAdmission: async () => undefined, afterDenial: async () => {} },
    log,
  };
  return validateRoute(undefined, createReviewer({ ...defaults, ...parts }), () => {});
}

test('no connection, used or not, is closed within the 90 s for which the API server keeps it', () => {
  const { server } = buildApp({ routes: [], log, metrics: new Metrics(), https: {} });
  expect(Math.min(server.keepAliveTimeout, server.headersTimeout, server.requestTimeout)).toBeGreaterThan(90_000);
});

test('an internal error is a denial that names it', async () => {
  const status = { code: 403, message: 'crd-keeper had an internal error: a bug [check-incomplete]' };
  const route = { path: '/r', read: readCrdReview, handle: fault };
  expect(await answer(route, reviewOf(live()))).toMatchObject({ uid: 'r1', allowed: false, status });
  expect(await answer({ ...route, failsOpen: true }, reviewOf(live()))).toMatchObject({
    allowed: true,
    warnings: [status.message],
  });
});

test('a failed scan thread loses no finding that was certain, and can be approved past', async () => {
  const { status } = await answer(validating(), reviewOf(live(['v2', 'v1']), live(['v2', '-v1'])));
  expect(status.message).toMatch(/\[served-version-dropped\]\n.*a bug \[check-incomplete\]\n.*kubectl annotate/s);
});

test('a scan thread that has fallen behind is sent no more than it can hold, until it catches up', async () => {
  const unanswered = [];
  const scan = async (_, onEnd) => {
    unanswered.push(onEnd);
    throw new StillChecking();
  };
  const route = validating({ scan });
  const large = { ...reviewOf(live(['v2', 'v1']), live(['v2', '-v1'])), padding: Array(190_000).fill(0) };
  const message = async () => (await answer(route, large)).status.message;
  expect(await message()).toContain('still checking');
  expect(await message()).toContain('too many checks are waiting');
  expect(unanswered).toHaveLength(1);
  unanswered[0]();
  expect(await message()).toContain('still checking');
});

test('an API server that never answers gets a denial at the deadline', async () => {
  const count = (_, signal) =>
    new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  const { status } = await answer(validating({ source: { count } }), reviewOf(live()), { timeout: '0.1s' });
  expect(status.message).toContain('the API server did not answer in time [check-incomplete]');
});

test("the API server's own status writes are never held up", async () => {
  const before = live(['-v1'], {
    metadata: { deletionTimestamp: 'then', finalizers: ['customresourcecleanup.apiextensions.k8s.io'] },
  });
  const by = (username) => reviewOf(before, live(['-v1']), { subResource: 'status', userInfo: { username } });
  expect(await answer(validating(), by('system:apiserver'))).toMatchObject({ allowed: true });
  expect(await answer(validating(), by('admin'))).toMatchObject({ allowed: false });
});
