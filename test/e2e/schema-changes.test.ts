import { afterAll, beforeAll, describe, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { createCrd, listObjects } from '../support/cluster.ts';
import { startConverter } from '../support/converter.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { INTEGER, rules, STRING, UNSERVED, UNSTORED } from '../support/judge.ts';
import { updateCrd } from '../support/update.ts';

const plane = useGuard();

const A = object({ a: STRING });
const B = object({ b: STRING });
const AB = object({ a: STRING, b: STRING });
const SECRET = 'do-not-show';
const spec = { a: SECRET, b: SECRET };

const withConversion = (crd, conversion) => ({ ...crd, spec: { ...crd.spec, conversion } });

async function installed(versions, { at, conversion, fields = spec } = {}) {
  const crd = widgets(versions, { conversion });
  await createCrd(plane, crd, [objectOf(crd, 'one', { at, spec: fields })]);
  return crd;
}

/** Makes a change that is denied, by pasting the command in its denial. */
async function force(crd) {
  const { text } = await updateCrd(plane, crd);
  await must(plane.kubectl(/kubectl (annotate .*)/.exec(text)[1].split(' ')));
  const { code } = await updateCrd(plane, crd);
  if (code !== 200) throw new Error(`the approved change got ${code}`);
}

describe.concurrent('without a conversion webhook', () => {
  test('one denial names every rule, the fields and the object, but no value', async ({ expect }) => {
    const crd = await installed([version('v1', AB)]);
    const { code, rules, text } = await updateCrd(plane, withVersions(crd, [version('v1', object({ a: INTEGER }))]));
    expect({ code, rules }).toEqual({ code: 403, rules: ['fields-pruned', 'objects-stuck'] });
    for (const part of ['spec.a', 'spec.b', 'default/one']) expect(text).toContain(part);
    expect(text).not.toContain(SECRET);
  });

  test('a narrower storage version is denied although no schema changed', async ({ expect }) => {
    const crd = await installed([version('v1', AB), version('v2', A, UNSTORED)]);
    const flipped = withVersions(crd, [version('v1', AB, UNSTORED), version('v2', A)]);
    expect(await updateCrd(plane, flipped)).toMatchObject({ code: 403, rules: ['fields-pruned'] });
  });

  test.for([
    ['v1beta1', 'v1beta1', { code: 403, rules: ['fields-pruned'] }],
    ['v1beta1', 'v1', { code: 200, rules: ['minor-fields-pruned'] }],
    ['v2', 'v2', { code: 403, rules: ['fields-pruned'] }],
    ['v2', 'v1', { code: 403, rules: ['fields-pruned'] }],
  ])('a field leaves %s, and the object was written at %s', async ([other, at, verdict], { expect }) => {
    const crd = await installed([version('v1', AB), version(other, AB, UNSTORED)], { at });
    expect(await updateCrd(plane, withVersions(crd, [version('v1', AB), version(other, A, UNSTORED)]))).toMatchObject(
      verdict,
    );
  });

  test('an unserved version that is still stored keeps its fields', async ({ expect }) => {
    const crd = await installed([version('v1', AB)]);
    const moved = (old) => withVersions(crd, [version('v1', old, UNSERVED), version('v2', AB)]);
    await force(moved(AB));
    await expect.poll(async () => (await listObjects(plane, moved(AB))).length).toBe(1);
    expect(await updateCrd(plane, moved(A))).toMatchObject({ code: 403, rules: ['fields-pruned'] });
  });

  test('a field is restored, with the rule that needs it, and its data comes back', async ({ expect }) => {
    const crd = await installed([version('v1', { ...AB, ...rules("self.b != ''") })]);
    const specNow = async () => (await listObjects(plane, crd))[0].spec;
    await force(withVersions(crd, [version('v1', A)]));
    await expect.poll(specNow).toEqual({ a: SECRET });
    expect(await updateCrd(plane, crd)).toMatchObject({ code: 200 });
    await expect.poll(specNow).toEqual(spec);
  });

  test('with nothing served, a field cannot be removed but the version can be served again', async ({ expect }) => {
    const crd = await installed([version('v1', AB)]);
    const unserved = (schema) => withVersions(crd, [version('v1', schema, { served: false })]);
    await force(unserved(AB));
    expect(await updateCrd(plane, unserved(A))).toMatchObject({ code: 403, rules: ['check-incomplete'] });
    expect(await updateCrd(plane, crd)).toMatchObject({ code: 200, rules: [] });
  });
});

describe.concurrent('with a conversion webhook that renames a field', () => {
  const VERSIONS = [version('v1', A), version('v2', B, UNSTORED)];
  const webhook = {};
  beforeAll(async () => {
    Object.assign(webhook, await startConverter(({ a, b }, wanted) => (wanted === 'v1' ? { a: b } : { b: a })));
  });
  afterAll(() => webhook.stop?.());
  const writtenAtV2 = () => installed(VERSIONS, { at: 'v2', conversion: webhook.conversion, fields: { b: SECRET } });

  test('each version is judged as it reads', async ({ expect }) => {
    const crd = await writtenAtV2();
    const verdict = await updateCrd(plane, withVersions(crd, [VERSIONS[0], version('v2', A, UNSTORED)]));
    expect(verdict).toMatchObject({ code: 403, rules: ['fields-pruned'], text: expect.stringContaining('spec.b') });
  });

  test('the storage version may change', async ({ expect }) => {
    const flipped = withVersions(await writtenAtV2(), [version('v1', A, UNSTORED), version('v2', B)]);
    expect(await updateCrd(plane, flipped)).toMatchObject({ code: 200, rules: [] });
  });

  test('a new version cannot be judged', async ({ expect }) => {
    const grown = withVersions(await writtenAtV2(), [...VERSIONS, version('v3', B, UNSTORED)]);
    expect(await updateCrd(plane, grown)).toMatchObject({ code: 200, rules: ['not-evaluated'] });
  });

  test('the webhook cannot be dropped', async ({ expect }) => {
    const verdict = await updateCrd(plane, withConversion(await writtenAtV2(), { strategy: 'None' }));
    expect(verdict).toMatchObject({ code: 403, rules: ['fields-pruned'], text: expect.stringContaining('spec.a') });
  });

  test('a broken webhook can be fixed while objects cannot be read', async ({ expect }) => {
    const crd = await writtenAtV2();
    const broken = structuredClone(webhook.conversion);
    delete broken.webhook.clientConfig.caBundle;
    await updateCrd(plane, withConversion(crd, broken));
    await expect.poll(() => listObjects(plane, crd, 'v2').catch(({ code }) => code)).toBe(500);
    expect(await updateCrd(plane, crd)).toMatchObject({ code: 200, rules: [] });
  });
});
