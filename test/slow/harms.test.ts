import { describe, expect, test } from 'vitest';
import { KUBERNETES_VERSION } from '../../scripts/control-plane/binaries.ts';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { CRDS, collectionPath, crdPath, subPath } from '../../src/client/paths.ts';
import { hasCondition } from '../../src/kube/crd.ts';
import { cliJson } from '../support/cli.ts';
import { createCrd, createObject, getCrd, mergePatch, objectPath, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { apply, setVersions, storedObject, writeStatus } from '../support/differential/observe.ts';
import { useGuard } from '../support/guard.ts';
import { INTEGER, keyedBy, list, rules, STRING, UNSERVED, UNSTORED } from '../support/judge.ts';
import { updateCrd } from '../support/update.ts';
import { deleteCrd, eventually, expectAdmitted, expectDenied, patchCrd } from '../support/verdicts.ts';

/** Each test first shows the harm on `bare`, and then the verdict on `guarded`. */
const bare = useControlPlane();
const guarded = useGuard();

const DISK = object({ name: STRING, disk: STRING });
const NO_DISK = object({ name: STRING });
const spec = { name: 'a', disk: 'ssd' };
const STATUS = { subresources: { status: {} } };
const LABEL = { metadata: { labels: { edited: 'yes' } } };

const codeOf = (request) =>
  request.then(
    () => 200,
    (error) => error.code,
  );
const edit = (plane, crd, one, patch = LABEL) => mergePatch(plane, objectPath(crd, one), patch);
const read = (plane, crd, one) => plane.api.json({ path: objectPath(crd, one) });

/** Sets up the same CRD in both clusters. `fill` writes its object, and `harm` looks at it after the change on `bare`. */
async function judged({ before, after, body = { spec }, fill = createObject, harm }) {
  const crd = widgets(before);
  const one = objectOf(crd, 'one', body);
  await Promise.all([bare, guarded].map((plane) => createCrd(plane, crd).then(() => fill(plane, crd, one))));
  expect(await setVersions(bare, crd, after, 'changed')).toBe(true);
  await harm(crd, one);
  return updateCrd(guarded, withVersions(crd, after));
}

/** Makes a change on the way to the one under test, approving it where that is needed. */
async function pushThrough(plane, crd, versions) {
  const stamp = 'on the way';
  const denial = await setVersions(plane, crd, versions, stamp).then(
    () => undefined,
    (error) => error.message,
  );
  if (!denial) return;
  await must(plane.kubectl(/kubectl (annotate .*)/.exec(denial)[1].split(' ')));
  await setVersions(plane, crd, versions, stamp);
}

describe.concurrent('a CRD that serves objects before it is established', () => {
  const clientConfig = { url: 'https://127.0.0.1:1', caBundle: 'Cg==' };
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };

  // Kubernetes 1.30 establishes a CRD whatever its caBundle is.
  test.skipIf(KUBERNETES_VERSION.startsWith('1.30'))('is judged, and audit counts its objects', async () => {
    const crd = widgets([version('v1', DISK)], { conversion });
    const one = objectOf(crd, 'one', { spec });
    for (const plane of [bare, guarded]) {
      await plane.api.json({ method: 'POST', path: CRDS, body: crd });
      await waitFor('an object', () => createObject(plane, crd, one));
      expect(hasCondition(await getCrd(plane, crd), 'Established')).toBe(false);
    }
    await setVersions(bare, crd, [version('v1', NO_DISK)], 'changed');
    expect((await read(bare, crd, one)).spec).toEqual({ name: 'a' });

    expectDenied(await patchCrd(guarded, crd, { spec: { versions: [version('v1', NO_DISK)] } }), 'fields-pruned');
    expectDenied(await deleteCrd(guarded, crd), 'objects-deleted');
    const { crds } = await cliJson(guarded, ['audit']);
    expect(crds.find((row) => row.crd === crd.metadata.name).objects).toBe(1);
  });
});

describe.concurrent('the version that kubectl uses', () => {
  const kubectlErasesDisk = async (crd) => {
    const label = () => bare.kubectl(['label', `${crd.metadata.name}/one`, `at=${Date.now()}`, '--overwrite']);
    await eventually(
      () => label().then(() => storedObject(bare, crd, 'one')),
      (it) => it.toHaveProperty('spec', { name: 'a' }),
    );
  };
  const beta = version('v1beta1', DISK);

  test.for([
    ['is added without a field', [beta]],
    ['loses a field', [beta, version('v1', DISK, UNSTORED)]],
    ['is served again', [beta, version('v1', NO_DISK, UNSERVED)]],
  ])('%s', async ([, before]) => {
    const after = [beta, version('v1', NO_DISK, UNSTORED)];
    const verdict = await judged({ before, after, harm: kubectlErasesDisk });
    expect(verdict).toMatchObject({ code: 403, rules: ['fields-pruned'] });
    expect(verdict.text).toContain('on a write through v1, the preferred version, which kubectl uses');
  });
});

describe.concurrent('server-side apply', () => {
  const ITEM = object({ name: STRING, port: STRING }, { required: ['name', 'port'] });
  const ATOMIC = { 'x-kubernetes-map-type': 'atomic' };
  const SET = { 'x-kubernetes-list-type': 'set' };
  const [TAGS, UNIQUE_TAGS] = [list(STRING), list(STRING, SET)];
  const holding = (tags, rest) => object({ tags }, rest);
  const field = (x) => [version('v1', object({ x }))];
  const [a, b] = ['a', 'b'].map((name) => ({ name, port: '80' }));
  const as = (fieldManager, plane, crd, one, x, query = {}) =>
    apply(plane, crd, { ...one, spec: { x } }, { fieldManager, ...query });

  test.for([
    ['a set of objects', list(ITEM), list({ ...ITEM, ...ATOMIC }, SET), [[a]], 500],
    ['a set of lists', list(list(STRING)), list(list(STRING), SET), [[['a']]], 500],
    ['keys that two items share', list(ITEM), list(ITEM, keyedBy('port')), [[a, b]], 500],
    [
      'duplicates in an atomic object',
      holding(TAGS, ATOMIC),
      holding(UNIQUE_TAGS, ATOMIC),
      [{ tags: ['a', 'a'] }],
      500,
    ],
    ['duplicates in an atomic list', list(holding(TAGS)), list(holding(UNIQUE_TAGS)), [[{ tags: ['a', 'a'] }]], 500],
    ['no duplicates in an atomic list', list(holding(TAGS)), list(holding(UNIQUE_TAGS)), [[{ tags: ['a'] }]], 200],
    ['a shared map list that becomes atomic', list(ITEM, keyedBy('name')), list(ITEM), [[a], [b]], 409],
    ['a shared set that becomes atomic', list(STRING, SET), list(STRING), [['a'], ['b']], 409],
    ['a shared object that becomes atomic', DISK, { ...DISK, ...ATOMIC }, [{ name: 'a' }, { disk: 'b' }], 409],
    ["one manager's map list that becomes atomic", list(ITEM, keyedBy('name')), list(ITEM), [[a, b]], 200],
    ['a list that gets keys', list(ITEM), list(ITEM, keyedBy('name')), [[a, b]], 200],
    ['other keys for a shared list', list(ITEM, keyedBy('name')), list(ITEM, keyedBy('name', 'port')), [[a], [b]], 200],
    ['an empty list that becomes a set of objects', list(ITEM), list({ ...ITEM, ...ATOMIC }, SET), [[]], 200],
  ])('%s', async ([, before, after, manifests, code]) => {
    const verdict = await judged({
      before: field(before),
      after: field(after),
      async fill(plane, crd, one) {
        for (const [index, x] of manifests.entries()) await as(`manager${index}`, plane, crd, one, x);
      },
      harm: async (crd, one) => expect(await codeOf(as('manager0', bare, crd, one, manifests[0]))).toBe(code),
    });
    if (code === 200) expect(verdict).toMatchObject({ code: 200, rules: [] });
    else expect(verdict).toMatchObject({ code: 403, rules: expect.arrayContaining(['apply-broken']) });
  });

  test('a fraction in a field that becomes an integer blocks no write', async () => {
    const verdict = await judged({
      before: field({ type: 'number' }),
      after: field(INTEGER),
      body: { spec: { x: 7.5 } },
      async harm(crd, one) {
        expect(await codeOf(edit(bare, crd, one))).toBe(200);
        expect(await codeOf(as('manager', bare, crd, one, 7.5))).toBe(200);
      },
    });
    expect(verdict).toMatchObject({ code: 200, rules: ['objects-invalid'] });
  });
});

describe.concurrent('API features', () => {
  const REPLICAS = object({ replicas: INTEGER });
  const scale = { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' };
  const WRITES = {
    status: (plane, crd, one) => writeStatus(plane, crd, one, { ready: true }),
    scale: (plane, crd, one) => mergePatch(plane, subPath(objectPath(crd, one), 'scale'), { spec: { replicas: 2 } }),
  };

  test.for([
    ['status', 'used', { status: {} }, 403],
    ['status', 'unused', { status: {} }, 200],
    ['scale', 'used', { scale }, 403],
    ['scale', 'unused', { scale }, 200],
  ])('the %s subresource, %s', async ([name, use, subresources, code]) => {
    const verdict = await judged({
      before: [version('v1', REPLICAS, { subresources })],
      after: [version('v1', REPLICAS)],
      body: { spec: { replicas: 1 } },
      async fill(plane, crd, one) {
        await createObject(plane, crd, one);
        if (use === 'used') await WRITES[name](plane, crd, one);
      },
      harm: async (crd, one) => expect(await codeOf(WRITES[name](bare, crd, one))).toBe(404),
    });
    expect(verdict).toMatchObject({ code, rules: ['feature-removed'] });
  });

  // In Kubernetes 1.30 the feature is off by default.
  test.skipIf(KUBERNETES_VERSION.startsWith('1.30'))('a selectable field', async () => {
    const query = { fieldSelector: 'spec.disk=ssd' };
    const verdict = await judged({
      before: [version('v1', DISK, { selectableFields: [{ jsonPath: '.spec.disk' }] })],
      after: [version('v1', DISK)],
      harm: async (crd) => expect(await codeOf(bare.api.json({ path: collectionPath(crd, 'v1'), query }))).toBe(400),
    });
    expect(verdict).toMatchObject({ code: 200, rules: ['feature-removed'] });
  });

  test('listKind', async () => {
    const crd = widgets();
    await Promise.all([bare, guarded].map((plane) => createCrd(plane, crd)));
    const patch = { spec: { names: { listKind: 'Widgets' } } };
    await must(patchCrd(bare, crd, patch));
    await eventually(
      () => bare.api.json({ path: collectionPath(crd, 'v1') }),
      (it) => it.toHaveProperty('kind', 'Widgets'),
    );
    expectAdmitted(await patchCrd(guarded, crd, patch), 'feature-removed');
  });
});

describe.concurrent('defaults', () => {
  const onDelete = (value) => [version('v1', object({ onDelete: { ...STRING, default: value } }))];

  test('a default changes under an object that never stored the field', async () => {
    const verdict = await judged({
      before: onDelete(),
      after: onDelete('Destroy'),
      body: { spec: {} },
      async fill(plane, crd, one) {
        await createObject(plane, crd, one);
        await setVersions(plane, crd, onDelete('Keep'), 'keep');
        expect((await read(plane, crd, one)).spec.onDelete).toBe('Keep');
      },
      harm: async (crd, one) => expect((await read(bare, crd, one)).spec.onDelete).toBe('Destroy'),
    });
    expect(verdict).toMatchObject({
      code: 200,
      rules: ['default-changed'],
      text: expect.stringContaining('spec.onDelete'),
    });
  });

  test('an object that stored it keeps its value', async () => {
    const verdict = await judged({
      before: onDelete('Keep'),
      after: onDelete('Destroy'),
      body: { spec: { onDelete: 'Keep' } },
      harm: async (crd, one) => expect((await read(bare, crd, one)).spec.onDelete).toBe('Keep'),
    });
    expect(verdict).toMatchObject({ code: 200, rules: [] });
  });
});

describe.concurrent("the cluster's version", () => {
  const ratchetsStatus = Number(KUBERNETES_VERSION.split('.')[1]) >= 33;
  const root = (specSchema, phase) => [
    version('v1', undefined, {
      ...STATUS,
      schema: { openAPIV3Schema: object({ spec: specSchema, status: object({ phase, seen: INTEGER }) }) },
    }),
  ];

  test.for([
    ['a rule on spec', root({ ...DISK, ...rules('!has(self.disk)') }, STRING)],
    ['an enum in status', root(DISK, { ...STRING, enum: ['Ready'] })],
  ])('%s blocks status writes only before 1.33', async ([, after]) => {
    const verdict = await judged({
      before: root(DISK, STRING),
      after,
      fill: (plane, crd, one) =>
        createObject(plane, crd, one).then(() => writeStatus(plane, crd, one, { phase: 'Old' })),
      async harm(crd, one) {
        expect(await codeOf(writeStatus(bare, crd, one, { phase: 'Old', seen: 1 }))).toBe(ratchetsStatus ? 200 : 422);
      },
    });
    expect(verdict).toMatchObject(
      ratchetsStatus ? { code: 200, rules: ['objects-invalid'] } : { code: 403, rules: ['objects-stuck'] },
    );
  });
});

describe.concurrent('what the diff cannot foresee', () => {
  test('a rule that ends in an error', async () => {
    const regex = (schema) => [version('v1', object({ regex: schema }))];
    const verdict = await judged({
      before: regex(STRING),
      after: regex({ ...STRING, maxLength: 10, ...rules("''.matches(self) || !''.matches(self)") }),
      body: { spec: { regex: '(' } },
      harm: async (crd, one) => expect(await codeOf(edit(bare, crd, one))).toBe(422),
    });
    expect(verdict).toMatchObject({ code: 403, rules: ['objects-stuck'] });
  });

  test('a required field also refuses edits of its siblings, and the warning says so', async () => {
    const verdict = await judged({
      before: [version('v1', DISK)],
      after: [version('v1', { ...DISK, required: ['disk'] })],
      body: { spec: { name: 'a' } },
      harm: async (crd, one) => expect(await codeOf(edit(bare, crd, one, { spec: { name: 'b' } }))).toBe(422),
    });
    expect(verdict).toMatchObject({
      code: 200,
      text: expect.stringContaining('an edit of a sibling field would fail'),
    });
  });

  test.for([
    ['in use', spec, { code: 403, rules: ['fields-pruned'] }],
    ['not in use', { name: 'a' }, { code: 200, rules: ['not-evaluated'] }],
  ])('storage moves away from a version that is not served, with a field %s', async ([, held, expected]) => {
    const verdict = await judged({
      before: [version('v1', DISK), version('v2', NO_DISK, UNSTORED)],
      after: [version('v1', DISK, UNSERVED), version('v2', NO_DISK)],
      body: { spec: held },
      async fill(plane, crd, one) {
        await createObject(plane, crd, one);
        await pushThrough(plane, crd, [version('v1', DISK, { served: false }), version('v2', NO_DISK, UNSTORED)]);
      },
      async harm(crd) {
        expect((await storedObject(bare, crd, 'one')).spec).toEqual(held);
        await edit(bare, crd, objectOf(crd, 'one', { at: 'v2' }));
        expect((await storedObject(bare, crd, 'one')).spec).toEqual({ name: 'a' });
      },
    });
    expect(verdict).toMatchObject(expected);
  });
});

describe.concurrent('an odd but legal status.storedVersions', () => {
  const store = (crd, storedVersions) => patchCrd(guarded, crd, { status: { storedVersions } }, '--subresource=status');

  test.for([['V2'], [''], ['a b\n/..']])('with %j can be repaired, and the CRD is still judged', async ([odd]) => {
    const crd = widgets();
    await createCrd(guarded, crd, [objectOf(crd, 'one')]);
    expectAdmitted(await store(crd, ['v1', odd]));
    expectDenied(await deleteCrd(guarded, crd, '--dry-run=server'), 'objects-deleted');
    expectAdmitted(await store(crd, ['v1']));
    await must(store(crd, ['v1', odd]));
    await must(guarded.kubectl(['delete', `${crd.metadata.name}/one`]));
    expectAdmitted(await deleteCrd(guarded, crd));
  });

  test('emptying it is a trim like any other', async () => {
    const crd = widgets();
    await createCrd(guarded, crd, [objectOf(crd, 'one')]);
    await must(patchCrd(guarded, crd, { spec: { versions: [version('v2'), version('v1', undefined, UNSTORED)] } }));
    const emptied = mergePatch(guarded, subPath(crdPath(crd.metadata.name), 'status'), {
      status: { storedVersions: [] },
    });
    await expect(emptied).rejects.toThrow('[objects-unmigrated]');
  });
});
