import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { crdPath } from '../../src/client/paths.ts';
import { BODY_LIMIT, VALUE_LIMIT } from '../../src/server/bodies.ts';
import { createCrd, mergePatch } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { logged, logOf } from '../support/log.ts';
import { post, postAt, reviewOf } from '../support/reviews.ts';
import { deleteCrd, eventually, expectDenied, expectIntact, setVersions } from '../support/verdicts.ts';

const dir = mkdtempSync(join(tmpdir(), 'crd-keeper-audit-'));
const auditPolicy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata' }],
};
writeFileSync(join(dir, 'policy.json'), JSON.stringify(auditPolicy));
afterAll(() => rmSync(dir, { recursive: true }));
const plane = useGuard({ apiServerArgs: [`--audit-policy-file=${dir}/policy.json`, `--audit-log-path=${dir}/log`] });

const audited = () =>
  readFileSync(join(dir, 'log'), 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const readByGuard = () =>
  audited()
    .filter(({ user }) => user.username.endsWith(':crd-keeper'))
    .map(({ requestURI }) => requestURI);
const SPEC = { size: { type: 'integer' } };
const live = {};
beforeAll(async () => {
  const crd = widgets([version('v1', object(SPEC))]);
  Object.assign(live, await createCrd(plane, crd, [objectOf(crd, 'a', { spec: { size: 1 } })]));
});

test("a denial is in the API server's audit log", async () => {
  expectDenied(await deleteCrd(plane, live));
  const annotations = {
    'deletes.crd-keeper.internal/verdict': 'deny',
    'deletes.crd-keeper.internal/rules': 'objects-deleted',
  };
  await eventually(audited, (it) =>
    it.toContainEqual(expect.objectContaining({ annotations: expect.objectContaining(annotations) })),
  );
});

test('a harmless update makes no list call', async () => {
  const crd = await createCrd(plane, widgets([version('v1', object(SPEC))]));
  const looser = object({ ...SPEC, extra: { type: 'string' } }, { description: 'New words.' });
  expect(await setVersions(plane, crd, [version('v1', looser)])).toMatchObject({ code: 0, stderr: '' });
  expect(await logOf(plane.guard)).toContainEqual(
    expect.objectContaining({ crd: crd.metadata.name, verdict: 'allow' }),
  );
  expect(readByGuard().filter((uri) => uri.includes(crd.spec.group))).toEqual([]);
});

test('a name that would leave its place in a URL is refused', async () => {
  const posing = (group, plural) => ({
    ...live,
    metadata: { ...live.metadata, name: `${plural}.${group}` },
    spec: { ...live.spec, group, names: { plural, kind: 'Role' } },
  });
  const escapes = [
    posing('../api', 'secrets'),
    posing('a.b', 'x?watch=1'),
    withVersions(live, [version('../../../api/v1/secrets#')]),
  ];
  for (const crd of escapes) expect((await post(plane.guard, reviewOf(crd))).code).toBe(400);
});

test('a body that is broken or too large gets a 4xx and a log line', async () => {
  expect((await post(plane.guard, '{"apiVersion":')).code).toBe(400);
  const headers = { 'content-type': 'application/json', 'content-length': BODY_LIMIT + 1 };
  const large = request({
    host: '127.0.0.1',
    port: plane.guard.port,
    path: await plane.guard.pathOf('/validate'),
    method: 'POST',
    headers,
    rejectUnauthorized: false,
  });
  // Only the headers are sent, so the answer cannot have waited for the body.
  large.on('error', () => {}).flushHeaders();
  expect((await once(large, 'response'))[0].statusCode).toBe(413);
  large.destroy();
  expect((await logged([plane.guard], 'request rejected')).slice(-2)).toMatchObject([{ code: 400 }, { code: 413 }]);
});

test('no generated corruption of a delete review is admitted, or crashes the server', async () => {
  const whole = reviewOf(live);
  const pathsIn = (value, path = []) =>
    typeof value === 'object' && value
      ? Object.entries(value).flatMap(([key, child]) => [[...path, key], ...pathsIn(child, [...path, key])])
      : [];
  // A CRD whose status lacks the Established condition is well formed, and deleting it destroys nothing.
  const paths = pathsIn(whole).filter((path) => !path.includes('status') && !path.includes('managedFields'));
  const corrupted = fc
    .tuple(fc.constantFrom(...paths), fc.option(fc.jsonValue(), { nil: undefined }))
    .map(([path, value]) => {
      const copy = structuredClone(whole);
      path.slice(0, -1).reduce((node, key) => node[key], copy)[path.at(-1)] = value;
      return JSON.stringify(copy);
    });
  const text = JSON.stringify(whole);
  const bodies = fc.oneof(
    { weight: 5, arbitrary: corrupted },
    fc.json(),
    fc.string(),
    fc.nat(text.length - 1).map((end) => text.slice(0, end)),
  );
  const isRefused = async (body) => {
    const { code, allowed } = await post(plane.guard, body);
    expect([code, allowed]).toEqual(code === 200 ? [200, false] : [400, undefined]);
  };
  await fc.assert(fc.asyncProperty(bodies, isRefused), { seed: 20261225, numRuns: 400 });
  expect(await plane.guard.ready()).toBe(true);
});

test('a schema nested past any limit is denied, and the server lives on', async () => {
  const nested = (leaf) => `${'{"type":"array","items":'.repeat(20_000)}{"type":"${leaf}"}${'}'.repeat(20_000)}`;
  const review = JSON.stringify(
    reviewOf(withVersions(live, [version('v1', 'OLD')]), withVersions(live, [version('v1', 'NEW')])),
  );
  const answer = await post(plane.guard, review.replace('"OLD"', nested('string')).replace('"NEW"', nested('integer')));
  expect(answer).toMatchObject({
    allowed: false,
    status: { code: 403, message: expect.stringContaining('[check-incomplete]') },
  });
  expect(await plane.guard.ready()).toBe(true);
});

const withEmpties = (count) =>
  object({ ...SPEC, list: { type: 'array', items: { type: 'object' }, example: Array(count).fill({}) } });

test('a CRD with more values than the limit is refused in words that reach the user', async () => {
  const body = { spec: { versions: [version('v1', withEmpties(VALUE_LIMIT))] } };
  await expect(mergePatch(plane, crdPath(live.metadata.name), body, { dryRun: 'All' })).rejects.toMatchObject({
    code: 403,
    message: expect.stringContaining('more than the limit of 200,000 JSON values [check-incomplete]'),
  });
  expect((await post(plane.guard, `[${'{},'.repeat(VALUE_LIMIT)}{}]`)).code).toBe(413);
});

test('commas and brackets in text do not count as values', async () => {
  const wordy = withVersions(live, [version('v1', object(SPEC, { description: '\\",{['.repeat(VALUE_LIMIT / 2) }))]);
  expect(await post(plane.guard, reviewOf(live, wordy, { dryRun: true }))).toMatchObject({ allowed: true });
});

test('200 reviews at once, with 2 MB CRDs and dense ones among them, are all answered in bounded memory', async () => {
  const padding = Object.fromEntries(
    Array.from({ length: 4000 }, (_, i) => [`f${i}`, { type: 'string', description: 'x'.repeat(470) }]),
  );
  const large = (spec) => withVersions(live, [version('v1', object({ ...padding, ...spec }))]);
  const small = JSON.stringify(reviewOf(live));
  const dense = JSON.stringify(reviewOf(withVersions(live, [version('v1', withEmpties(40_000))])));
  const [largeDelete, largeUpdate] = [reviewOf(large(SPEC)), reviewOf(large(SPEC), large({}))].map((review) =>
    JSON.stringify(review),
  );
  const kinds = [largeDelete, largeDelete, largeUpdate, dense, ...Array(6).fill(small)];
  const bodies = Array.from({ length: 200 }, (_, i) => kinds[i % kinds.length]);
  expect(largeDelete.length).toBeGreaterThan(2_000_000);
  const memory = async () =>
    Number((await plane.metrics()).match(/^crd_keeper_process_resident_memory_bytes (\d+)$/m)[1]);
  const path = `${await plane.guard.pathOf('/validate')}?timeout=30s`;
  const readings = [memory()];
  const sampler = setInterval(() => readings.push(memory()), 250);
  onTestFinished(() => clearInterval(sampler));
  const answers = await Promise.all(bodies.map((body) => postAt(plane.guard, body, path)));
  clearInterval(sampler);

  expect(Math.max(...(await Promise.all(readings)))).toBeLessThan(256 * 2 ** 20);
  expect(new Set(answers.map(({ code, allowed }) => `${code} ${allowed}`))).toEqual(new Set(['200 false']));
  // Whether the last of them meet their deadline depends on the machine's speed, and not on the bound.
  const deletes = answers.filter((_, i) => bodies[i] !== largeUpdate);
  expect(deletes.filter(({ status }) => !/\[objects-deleted\]|did not answer in time/.test(status.message))).toEqual(
    [],
  );
  expect((await postAt(plane.guard, largeDelete, path)).status.message).toContain('[objects-deleted]');
  const young = (await plane.metrics()).match(/^crd_keeper_nodejs_heap_space_size_total_bytes\{space="new"\} (\d+)$/m);
  // The most that Node 20 takes. Node 24 would take four times as much.
  expect(Number(young[1])).toBeLessThanOrEqual(32 * 2 ** 20);
  await expectIntact(plane, live, 1);
});
