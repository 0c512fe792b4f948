import { expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { cli } from '../support/cli.ts';
import { createCrd, getCrd, listObjects } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { INTEGER, STRING, UNSTORED } from '../support/judge.ts';
import { post, reviewOf } from '../support/reviews.ts';
import { approvalIn, expectAdmitted, expectDenied, replaceCrd } from '../support/verdicts.ts';

const plane = useGuard();

const names = (count) => Array.from({ length: count }, (_, i) => `f${i}`);
const fields = (count, schema) => object(Object.fromEntries(names(count).map((name) => [name, schema])));

/** Each field below a name of 12,800 characters counts as 100 places, so these CRDs stay small. */
const specOf = (count, field, others = { size: INTEGER }) =>
  object({ ...others, ['a'.repeat(12_800)]: fields(count, field) });

function create(spec, objects = 1) {
  const crd = widgets([version('v1', spec)]);
  const contents = names(objects).map((name) => objectOf(crd, name, { spec: { size: 1 } }));
  return createCrd(plane, crd, contents);
}

async function replaceVersions(crd, versions, ...flags) {
  return replaceCrd(plane, withVersions(await getCrd(plane, crd), versions), ...flags);
}

const dryRun = (crd, spec) => replaceVersions(crd, [version('v1', spec)], '--dry-run=server');

test('a change that only the scan thread plans is judged as exactly as any', async () => {
  const crd = await create(specOf(150, { ...STRING, maxLength: 5 }));
  expectAdmitted(await dryRun(crd, specOf(150, STRING)));
  expectAdmitted(await dryRun(crd, specOf(150, INTEGER)));
  expectAdmitted(await dryRun(crd, specOf(150, INTEGER, { size: { ...INTEGER, minimum: 2 } })), 'objects-invalid');
  expect(expectDenied(await dryRun(crd, specOf(150, INTEGER, {})), 'fields-pruned')).toContain('spec.size');
});

test('so is one that a count would settle', async () => {
  const crd = await create(specOf(150, { ...STRING, maxLength: 5 }));
  // Only the reviews have the webhook, so that the objects can be listed.
  const conversion = { strategy: 'Webhook', webhook: { clientConfig: { url: 'https://127.0.0.1:1' } } };
  const before = { ...crd, spec: { ...crd.spec, conversion } };
  const after = withVersions(before, [version('v1', specOf(150, STRING)), version('v2', object({}), UNSTORED)]);
  expect(await post(plane.guard, reviewOf(before, after, { dryRun: true }))).toMatchObject({
    allowed: true,
    warnings: [expect.stringContaining('[not-evaluated]')],
  });
});

test('a change past the limit of places passes while there are no objects', async () => {
  expectAdmitted(await dryRun(await create(specOf(1000, STRING), 0), specOf(1000, INTEGER)));
});

test('with objects it needs an approval, and what it loses can be undone', async () => {
  const crd = await create(specOf(1000, STRING), 2);
  const update = () => replaceVersions(crd, [version('v1', specOf(1000, INTEGER, {}))]);
  const denial = expectDenied(await update(), 'check-incomplete');
  expect(denial).toContain('its schemas differ in more than the limit of 100,000 places');
  await must(plane.kubectl(approvalIn(denial)));
  expectAdmitted(await update(), 'check-incomplete');
  await must(plane.kubectl(['label', crd.metadata.name, '--all', 'written=since']));
  expect((await listObjects(plane, crd)).map(({ spec }) => spec)).toEqual([{}, {}]);

  await must(cli(plane, ['undo', crd.metadata.name, '--yes']));
  expect((await listObjects(plane, crd)).map(({ spec }) => spec)).toEqual([{ size: 1 }, { size: 1 }]);
});

test.each(
  Object.entries({
    'gigabytes of paths': [
      (field) => [version('v1', object({ ['a'.repeat(100_000)]: fields(45_000, field) }))],
      'more than the limit of 100,000 places',
    ],
    'thousands of versions': [
      (field) => ['v1', ...names(5000)].map((name) => version(name, fields(1, field), { storage: name === 'v1' })),
      'more than the limit of 200 versions',
    ],
  }),
)('a change with %s is denied, and the server lives on', async (_, [versionsOf, cause]) => {
  const crd = await create(object({ size: INTEGER }));
  const review = reviewOf(withVersions(crd, versionsOf(STRING)), withVersions(crd, versionsOf(INTEGER)), {
    dryRun: true,
  });
  expect(await post(plane.guard, review, '/validate?timeout=30s')).toMatchObject({
    allowed: false,
    status: { message: expect.stringContaining(cause) },
  });
  expect(await plane.guard.ready()).toBe(true);
});
