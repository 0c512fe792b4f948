import { beforeAll, describe, expect, test } from 'vitest';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { must, startDaemon, waitFor } from '../../scripts/control-plane/process.ts';
import { cli } from '../support/cli.ts';
import { createObject, getCrd, listObjects, mergePatch, objectPath } from '../support/cluster.ts';
import { startConverter } from '../support/converter.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { killAfterWrites, startRelay } from '../support/relay.ts';
import {
  contentsOf,
  forceDelete,
  inMode,
  pushThrough,
  STATUS,
  savedSnapshots,
  shortcutsFor,
  snapshotsOf,
  TEXT,
  undoIdIn,
  withObjects,
} from '../support/snapshots.ts';
import { storedObjects } from '../support/storage.ts';
import { eventually, expectDenied, setVersions } from '../support/verdicts.ts';

const plane = useGuard({ controllers: true, values: { webhook: { timeoutSeconds: 30 } } });
beforeAll(() => plane.setPolicy({ exceptions: [{ crds: ['*.warn.example.com'], mode: 'warn' }] }));

const { undo, edit, touch, specsOf } = shortcutsFor(plane);

/** Pushes an update through, and waits until the API server prunes by it. */
async function narrow(crd, versions, specs) {
  const warnings = await pushThrough(plane, () => setVersions(plane, crd, versions));
  await eventually(
    () => specsOf(crd),
    (it) => it.toEqual(specs),
  );
  return warnings;
}

/** The times in managedFields are whole seconds. */
function nextSecond() {
  const second = () => Math.floor(Date.now() / 1000);
  const start = second();
  return waitFor('the next second', () => second() > start);
}

describe.concurrent('after an update', () => {
  const ports = (fields) => ({ type: 'array', items: object({ name: TEXT, ...fields }) });

  test('undo puts the schema back and returns the values, keeping edits made since', async () => {
    const wide = object({
      a: TEXT,
      b: TEXT,
      c: TEXT,
      size: { type: 'integer', default: 1 },
      ports: ports({ tls: TEXT }),
    });
    const spec = { a: 'a', b: 'b', c: 'c', size: 5, ports: ['x', 'y'].map((name) => ({ name, tls: `for-${name}` })) };
    const crd = await withObjects(plane, 4, () => ({ spec }), widgets([version('v1', wide)]));
    const left = { a: 'a', c: 'c', ports: [{ name: 'x' }, { name: 'y' }] };
    const narrower = [version('v1', object({ a: TEXT, c: TEXT, ports: ports({}) }))];
    const id = undoIdIn(await narrow(crd, narrower, Array(4).fill(left)), crd);

    await touch(crd, 'w1');
    await edit(crd, 'w2', { spec: { a: 'edited', c: null, ports: [{ name: 'y' }] } });
    await plane.api.text({ method: 'DELETE', path: objectPath(crd, objectOf(crd, 'w3')) });

    const result = await undo(crd);
    expect(result).toMatchObject({
      code: 0,
      snapshot: { id },
      plan: { schema: { widened: false }, returnValues: { paths: ['spec.b', 'spec.ports[*].tls', 'spec.size'] } },
      values: { failures: [] },
    });
    expect(result.values.notes.sort()).toEqual([
      'default/w2: an edit made since is kept in place of spec.ports[*].tls',
      'default/w3 has been deleted since, and is not brought back',
    ]);
    const edited = { a: 'edited', b: 'b', size: 5, ports: [{ name: 'y', tls: 'for-y' }] };
    expect(await specsOf(crd)).toEqual([spec, spec, edited]);
    expect((await getCrd(plane, crd)).spec).toEqual(crd.spec);
    expect(JSON.stringify(await listObjects(plane, crd))).toContain('touched');

    expect((await cli(plane, ['undo', crd.metadata.name, '--yes'])).stdout).toContain('nothing to undo');
    expect(await snapshotsOf(plane, crd)).toHaveLength(1);
    // The approval has been used up.
    expectDenied(await setVersions(plane, crd, narrower), 'fields-pruned');
  });

  const having = (...names) => [version('v1', object(Object.fromEntries(names.map((name) => [name, TEXT]))))];

  test.for(['newest', 'oldest'])('two losses in a row come back one by one, %s first', async (order) => {
    const spec = { a: 'a', b: 'b', c: 'c' };
    const crd = await withObjects(plane, 2, () => ({ spec }), widgets(having('a', 'b', 'c')));
    const ids = [undoIdIn(await narrow(crd, having('a', 'c'), Array(2).fill({ a: 'a', c: 'c' })), crd)];
    await touch(crd, 'w0');
    ids.push(undoIdIn(await narrow(crd, having('a'), Array(2).fill({ a: 'a' })), crd));
    await touch(crd, 'w0');
    const [first, second] = order === 'newest' ? ids.reverse() : ids;

    const flags = order === 'newest' ? [] : ['--snapshot', first];
    expect(await undo(crd, ...flags)).toMatchObject({ code: 0, snapshot: { id: first }, next: second });
    expect(await undo(crd, '--snapshot', second)).toMatchObject({ code: 0, snapshot: { id: second }, notes: [] });
    expect(await specsOf(crd)).toEqual([spec, spec]);
    expect((await getCrd(plane, crd)).spec).toEqual(crd.spec);
  });

  test('and then a delete, the objects come back and then their values', async () => {
    const crd = await withObjects(plane, 1, () => ({ spec: { a: 'a', b: 'b' } }), widgets(having('a', 'b')));
    const id = undoIdIn(await narrow(crd, having('a'), [{ a: 'a' }]), crd);
    await edit(crd, 'w0', { spec: { a: 'edited' } });
    await forceDelete(plane, crd);
    expect(await undo(crd)).toMatchObject({ code: 0, restored: { restored: 1 }, next: id });
    expect(await undo(crd, '--since', '1h')).toMatchObject({
      code: 0,
      crds: [{ restored: { restored: 0 } }, { values: { written: 1 } }],
      notes: [],
    });
    expect(await specsOf(crd)).toEqual([{ a: 'edited', b: 'b' }]);
  });

  test('that someone has rolled back already, the values inside maps and nested lists come back', async () => {
    const shaped = (fields) => {
      const rules = { type: 'array', items: object({ host: TEXT, paths: { type: 'array', items: object(fields) } }) };
      return [version('v1', object({ zones: { type: 'object', additionalProperties: object(fields) }, rules }))];
    };
    const specWith = (weight) => ({
      zones: { 'eu.west/1': { to: 'e', ...weight(1) }, constructor: { to: 'c', ...weight(2) } },
      rules: ['x', 'y'].map((host, n) => ({ host, paths: [3, 4].map((m) => ({ to: `p${m}`, ...weight(m + 2 * n) })) })),
    });
    const [spec, left] = [specWith((weight) => ({ weight })), specWith(() => ({}))];
    const wide = shaped({ to: TEXT, weight: { type: 'integer' } });
    const crd = await withObjects(plane, 2, () => ({ spec }), widgets(wide));
    await narrow(crd, shaped({ to: TEXT }), [left, left]);
    await touch(crd, 'w0');
    const turned = ({ rules }) => rules.map(({ host, paths }) => ({ host, paths: paths.toReversed() })).reverse();
    await edit(crd, 'w1', { spec: { zones: { us: { to: 'u' } }, rules: turned(left) } });
    await must(setVersions(plane, crd, wide));

    const result = await undo(crd);
    expect(result).toMatchObject({ code: 0, values: { written: 2, notes: [] } });
    expect(result.plan.schema).toBeUndefined();
    expect(await specsOf(crd)).toEqual([spec, { zones: { ...spec.zones, us: { to: 'u' } }, rules: turned(spec) }]);
  });

  const REPLICAS = { type: 'integer', default: 1 };
  const keyed = (fields) => ({
    type: 'array',
    items: { ...object({ name: TEXT, ...fields }), required: ['name'] },
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': ['name'],
  });
  const editAs = (fieldManager, crd, name, patch) =>
    mergePatch(plane, objectPath(crd, objectOf(crd, name)), patch, { fieldManager });
  const untilSpecs = (crd, specs) =>
    eventually(
      () => specsOf(crd),
      (it) => it.toEqual(specs),
    );

  test('that someone has rolled back, an edit to the default is kept, and a default that nobody set is not', async () => {
    const wide = [version('v1', object({ a: TEXT, replicas: REPLICAS, pools: keyed({ replicas: REPLICAS }) }))];
    const pools = (x, y) => [
      { name: 'x', replicas: x },
      { name: 'y', replicas: y },
    ];
    const spec = { a: 'a', replicas: 5, pools: pools(6, 7) };
    const crd = await withObjects(plane, 2, () => ({ spec }), widgets(wide));
    const left = { a: 'a', pools: pools() };
    await narrow(crd, [version('v1', object({ a: TEXT, pools: keyed({}) }))], [left, left]);
    // The manager that created the object writes again, and its entry still lists the pruned fields.
    await edit(crd, 'w1', { spec: { a: 'edited' } });
    await must(setVersions(plane, crd, wide));
    await untilSpecs(crd, [spec, { a: 'edited', replicas: 1, pools: pools(1, 1) }]);
    const edited = { a: 'a', replicas: 1, pools: pools(1, 7).reverse() };
    await editAs('kubectl-edit', crd, 'w0', { spec: edited });

    const notes = ['default/w0: an edit made since is kept in place of spec.pools[*].replicas, spec.replicas'];
    for (const written of [1, 0]) {
      expect(await undo(crd)).toMatchObject({ code: 0, values: { written, notes } });
      expect(await specsOf(crd)).toEqual([edited, { ...spec, a: 'edited' }]);
    }
  });

  test('that someone has rolled back, a default that the same manager has applied since is kept', async () => {
    const wide = [version('v1', object({ a: TEXT, replicas: REPLICAS }))];
    const crd = await withObjects(plane, 0, undefined, widgets(wide));
    const apply = (name, replicas) => {
      const document = JSON.stringify(objectOf(crd, name, { spec: { a: 'a', replicas } }));
      return must(plane.kubectl(['apply', '--server-side', '--field-manager=gitops', '-f', '-'], document));
    };
    for (const name of ['w0', 'w1']) await apply(name, 5);
    await narrow(crd, having('a'), [{ a: 'a' }, { a: 'a' }]);
    await touch(crd, 'w1');
    await must(setVersions(plane, crd, wide));
    const specsWith = (...counts) => counts.map((replicas) => ({ a: 'a', replicas }));
    await untilSpecs(crd, specsWith(5, 1));
    await nextSecond();
    await apply('w0', 1);

    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    expect(await specsOf(crd)).toEqual(specsWith(1, 5));
  });

  test('that dropped a required field, an object made since does not stand in the way', async () => {
    const old = [version('v1', { ...object({ a: TEXT, b: TEXT }), required: ['b'] })];
    const crd = await withObjects(plane, 1, () => ({ spec: { a: 'a', b: 'b' } }), widgets(old));
    await narrow(crd, having('a'), [{ a: 'a' }]);
    await touch(crd, 'w0');
    await createObject(plane, crd, objectOf(crd, 'w1', { spec: { a: 'new' } }));
    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    expect(await specsOf(crd)).toEqual([{ a: 'a', b: 'b' }, { a: 'new' }]);
  });

  async function lostUnderRule(rule) {
    const old = [version('v1', { ...object({ a: TEXT, b: TEXT }), 'x-kubernetes-validations': [{ rule }] })];
    const crd = await withObjects(plane, 1, () => ({ spec: { a: 'a', b: 'b' } }), widgets(old));
    await narrow(crd, having('a'), [{ a: 'a' }]);
    await touch(crd, 'w0');
    return crd;
  }

  const planOf = (crd) => must(cli(plane, ['undo', crd.metadata.name, '--dry-run']));

  test('a value comes back although a rule forbids adding it, also after a kill with that rule lifted', async () => {
    const crd = await lostUnderRule('has(self.b) == has(oldSelf.b)');
    expect(await planOf(crd)).toContain('such rules are lifted for a moment');
    const relay = await startRelay(plane, plane.kubeconfig);
    const isLoosened = async () => Boolean((await getCrd(plane, crd)).metadata.annotations?.['crd-keeper/loosened']);
    relay.before = async (_, method) => method !== 'GET' && (await isLoosened()) && new Promise(() => {});
    const args = [MAIN, 'undo', crd.metadata.name, '--yes', '--kubeconfig', relay.kubeconfig];
    const running = startDaemon(process.execPath, args);
    await waitFor('the rule to be lifted', isLoosened, running).finally(() => running.stop());
    relay.stop();

    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    expect(await specsOf(crd)).toEqual([{ a: 'a', b: 'b' }]);
    expect((await getCrd(plane, crd)).spec).toEqual(crd.spec);
  });

  test('a value that is at odds with an edit made since is a failure, and the object stays valid', async () => {
    const crd = await lostUnderRule("!has(self.b) || self.a == 'a'");
    expect(await planOf(crd)).not.toContain('lifted');
    await edit(crd, 'w0', { spec: { a: 'edited' } });
    const failures = [{ object: 'default/w0', cause: expect.stringContaining('fails validation') }];
    expect(await undo(crd)).toMatchObject({ code: 2, values: { written: 0, failures } });
    expect(await specsOf(crd)).toEqual([{ a: 'edited' }]);
  });

  test('a field that objects have used since stays in the schema', async () => {
    const old = [version('v1', object({ old: TEXT, ref: object({ name: TEXT }) }))];
    const crd = await withObjects(plane, 2, () => ({ spec: { old: 'o', ref: { name: 'n' } } }), widgets(old));
    await narrow(crd, [version('v1', object({ new: TEXT, ref: TEXT }))], [{ ref: {} }, { ref: {} }]);
    await edit(crd, 'w1', { spec: { new: 'n', ref: 'text' } });

    expect(await undo(crd)).toMatchObject({ code: 0, plan: { schema: { widened: true } } });
    expect(await specsOf(crd)).toEqual([
      { old: 'o', ref: { name: 'n' } },
      { old: 'o', new: 'n', ref: 'text' },
    ]);
    expect((await cli(plane, ['undo', crd.metadata.name, '--yes'])).stdout).toContain('nothing to undo');
  });

  test('a rollback that the server denies is approved by undo itself', async () => {
    const strict = version('v1', object({ a: TEXT, b: TEXT }));
    strict.schema.openAPIV3Schema['x-kubernetes-validations'] = [{ rule: "self.spec.a != 'x'" }];
    const crd = await withObjects(plane, 1, () => ({ spec: { a: 'a', b: 'b' } }), widgets([strict]));
    await narrow(crd, [version('v1', object({ a: TEXT }))], [{ a: 'a' }]);
    await touch(crd, 'w0');
    await createObject(plane, crd, objectOf(crd, 'w1', { spec: { a: 'x' } }));
    expectDenied(await setVersions(plane, crd, [strict], '--dry-run=server'), 'objects-stuck');

    const plan = { schema: { warnings: expect.arrayContaining([expect.stringContaining('[objects-stuck]')]) } };
    expect(await undo(crd)).toMatchObject({ code: 0, plan, values: { written: 1 } });
    expect(await specsOf(crd)).toEqual([{ a: 'a', b: 'b' }, { a: 'x' }]);
    expect((await getCrd(plane, crd)).metadata.annotations?.['crd-keeper/approve']).toBeUndefined();
  });

  test('that moved storage to a narrower version, storage moves back and the new version stays', async () => {
    const v1 = version('v1', object({ a: TEXT, b: TEXT }));
    const crd = await withObjects(plane, 1, () => ({ spec: { a: 'a', b: 'b' } }), widgets([v1]));
    const v2 = version('v2', object({ a: TEXT, c: TEXT }));
    await pushThrough(plane, () => setVersions(plane, crd, [{ ...v1, storage: false }, v2]));
    const atV2 = objectPath(crd, objectOf(crd, 'w0', { at: 'v2' }));
    await eventually(
      () => mergePatch(plane, atV2, { spec: { c: 'c' } }),
      (it) => it.toMatchObject({ spec: { c: 'c' } }),
    );

    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    expect(await specsOf(crd, 'v1')).toEqual([{ a: 'a', b: 'b', c: 'c' }]);
    expect(await specsOf(crd, 'v2')).toEqual([{ a: 'a', b: 'b', c: 'c' }]);
  });

  test('to a version behind a conversion webhook, the values come back through the stored version', async (context) => {
    const converter = await startConverter(({ a, b, x, y }, to) => (to === 'v1' ? { a: x, b: y } : { x: a, y: b }));
    context.onTestFinished(converter.stop);
    const v1 = version('v1', object({ a: TEXT, b: TEXT }));
    const v2 = (fields) => version('v2', object(fields), { storage: false });
    const crd = inMode('warn', [v1, v2({ x: TEXT, y: TEXT })]);
    crd.spec.conversion = converter.conversion;
    await withObjects(plane, 1, () => ({ spec: { a: 'a', b: 'b' } }), crd);
    undoIdIn((await setVersions(plane, crd, [v1, v2({ x: TEXT })])).stderr, crd);
    const atV2 = objectPath(crd, objectOf(crd, 'w0', { at: 'v2' }));
    await eventually(
      () => specsOf(crd, 'v2'),
      (it) => it.toEqual([{ x: 'a' }]),
    );
    await mergePatch(plane, atV2, { spec: { x: 'edited' } });
    expect(await specsOf(crd, 'v1')).toEqual([{ a: 'edited' }]);

    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    expect(await specsOf(crd, 'v2')).toEqual([{ x: 'edited', y: 'b' }]);
  });

  const FULL = { a: 'a', b: 'b', replicas: 5, ports: [{ name: 'x', tls: 't' }] };

  /** Moves the storage version from v1 to v2 behind a conversion webhook, and stores the one object there. */
  async function switched(context, { convert, before, newFields } = {}) {
    const converter = Object.assign(await startConverter(convert), { before });
    context.onTestFinished(converter.stop);
    const fields = { a: TEXT, b: TEXT, replicas: REPLICAS, ports: ports({ tls: TEXT }) };
    const at = (name, storage, more) => version(name, object({ ...fields, ...more }), { ...STATUS, storage });
    const crd = inMode('warn', [at('v1', true), at('v2', false)]);
    crd.spec.conversion = converter.conversion;
    await withObjects(plane, 1, () => ({ spec: FULL }), crd);
    await edit(crd, 'w0', { status: { error: 'disk full' } }, 'status');
    await must(setVersions(plane, crd, [at('v1', false), at('v2', true, newFields)]));
    await savedSnapshots(plane, crd, 1);
    let turn = 0;
    await waitFor('the object to be stored at v2', async () => {
      await editAs('controller', crd, 'w0', { metadata: { labels: { turn: `${turn++}` } } });
      return (await storedObjects(plane, crd))[0].storedAt === 'v2';
    });
    return crd;
  }

  async function removeOnPurpose(crd) {
    await editAs('kubectl-edit', crd, 'w0', { spec: { a: null, replicas: 1, ports: [{ name: 'other' }] } });
    await edit(crd, 'w0', { status: { error: null, phase: 'Ready' } }, 'status');
    return (await contentsOf(plane, crd, 'v1')).w0;
  }

  test.for([
    ['as it was', {}],
    ['with a new field', { c: TEXT }],
  ])('that moved storage to a version %s through a faithful webhook, no edit is a loss', async ([, added], context) => {
    const crd = await switched(context, { newFields: added });
    const edited = await removeOnPurpose(crd);
    const { spec } = await getCrd(plane, crd);
    expect(await undo(crd)).toMatchObject({ code: 0 });
    expect((await contentsOf(plane, crd, 'v1')).w0).toEqual(edited);
    expect((await getCrd(plane, crd)).spec).toEqual(spec);
  });

  const forgetsB = (spec, to) => (to === 'v2' ? { ...spec, b: undefined } : spec);

  test('that moved storage through a forgetful webhook, only what it forgets comes back', async (context) => {
    const crd = await switched(context, { convert: forgetsB });
    const edited = await removeOnPurpose(crd);
    expect(await undo(crd)).toMatchObject({ code: 0, plan: { returnValues: { paths: ['spec.b'] } } });
    expect((await contentsOf(plane, crd, 'v1')).w0).toEqual({ ...edited, spec: { ...edited.spec, b: 'b' } });
  });

  test('that moved storage through a webhook which forgets a status value, it comes back', async (context) => {
    const before = (objects) => {
      for (const { apiVersion, status } of objects) if (apiVersion.endsWith('/v2')) delete status?.error;
    };
    const crd = await switched(context, { before });
    await edit(crd, 'w0', { status: { phase: 'Ready' } }, 'status');
    await editAs('kubectl-edit', crd, 'w0', { spec: { a: null } });
    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    const { spec, status } = (await contentsOf(plane, crd, 'v1')).w0;
    expect({ spec, status }).toEqual({
      spec: { ...FULL, a: undefined },
      status: { error: 'disk full', phase: 'Ready' },
    });
  });

  test('that moved storage through a webhook which has been repaired since, the values come back', async (context) => {
    let convert = (spec, to) => (to === 'v2' ? { a: spec.a, ports: [{ name: 'x' }] } : spec);
    const crd = await switched(context, { convert: (spec, to) => convert(spec, to) });
    convert = (spec) => spec;
    await editAs('kubectl-edit', crd, 'w0', { spec: { a: null } });
    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    expect(await specsOf(crd, 'v1')).toEqual([{ ...FULL, a: undefined }]);
  });

  test('that moved storage through a forgetful webhook and back, the value comes back untried', async (context) => {
    const crd = await switched(context, { convert: forgetsB });
    await must(setVersions(plane, crd, crd.spec.versions));
    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    expect(await specsOf(crd, 'v1')).toEqual([FULL]);
  });

  test('that was only warned about, a lost status comes back', async () => {
    const withStatus = (status) => [
      { ...version('v1'), ...STATUS, schema: { openAPIV3Schema: object({ spec: FREE_FORM, status: object(status) }) } },
    ];
    const crd = await withObjects(plane, 1, undefined, widgets(withStatus({ phase: TEXT, id: TEXT })));
    await edit(crd, 'w0', { status: { phase: 'New', id: 'vol-1' } }, 'status');
    undoIdIn((await setVersions(plane, crd, withStatus({ phase: TEXT }))).stderr, crd);
    await eventually(
      async () => (await edit(crd, 'w0', { status: { phase: 'Ready' } }, 'status')).status,
      (it) => it.toEqual({ phase: 'Ready' }),
    );
    await touch(crd, 'w0');
    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    expect((await contentsOf(plane, crd)).w0.status).toEqual({ phase: 'Ready', id: 'vol-1' });
  });

  test('server-side apply goes on without a conflict, for the CRD and for its objects', async () => {
    const crd = inMode('warn', [version('v1', object({ a: TEXT, b: TEXT }))]);
    const apply = (document) =>
      plane.kubectl(['apply', '--server-side', '--field-manager=gitops', '-f', '-'], JSON.stringify(document));
    const applyFields = (fields) => apply({ ...crd, spec: { ...crd.spec, versions: [version('v1', object(fields))] } });
    await must(apply(crd));
    await eventually(
      () => apply(objectOf(crd, 'w0', { spec: { a: 'a', b: 'b' } })),
      (it) => it.toMatchObject({ code: 0 }),
    );
    await must(applyFields({ a: TEXT }));
    await eventually(
      () => specsOf(crd),
      (it) => it.toEqual([{ a: 'a' }]),
    );
    await touch(crd, 'w0');
    expect(await undo(crd)).toMatchObject({ code: 0, values: { written: 1 } });
    await must(applyFields({ a: TEXT, b: TEXT, c: TEXT }));
    await must(apply(objectOf(crd, 'w0', { spec: { a: 'a', b: 'changed' } })));
  });

  // The old approval goes, the schema is rehearsed and written, and the object takes two writes.
  test.for([1, 2, 3, 4])('an undo that is killed after write %i is finished by the next', async (writes) => {
    const spec = { a: 'a', b: 'b' };
    const crd = await withObjects(plane, 1, () => ({ spec }), widgets([version('v1', object({ a: TEXT, b: TEXT }))]));
    await narrow(crd, [version('v1', object({ a: TEXT }))], [{ a: 'a' }]);
    await touch(crd, 'w0');
    await killAfterWrites(plane, ['undo', crd.metadata.name, '--yes'], writes);
    expect(await undo(crd)).toMatchObject({ code: 0 });
    expect(await specsOf(crd)).toEqual([spec]);
  });
});
