import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { APPLY_PATCH } from '../../src/client/api.ts';
import { ApiError } from '../../src/client/errors.ts';
import { apiPath, crdPath, subPath } from '../../src/client/paths.ts';
import { findCrd } from '../../src/cluster/crds.ts';
import { backUp as backUpWith } from '../../src/recovery/backup.ts';
import { accountWith, cli, cliJson, scratch } from '../support/cli.ts';
import {
  createCrd,
  createObject,
  getCrd,
  listObjects,
  mergePatch,
  objectPath,
  useControlPlane,
} from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';
import { killAfterWrites } from '../support/relay.ts';

const plane = useControlPlane({ controllers: true });

const BIG = '9007199254740993';
const WITH_STATUS = { subresources: { status: {} } };
const INTEGER = { type: 'integer' };

const many = (crd, amount) => Array.from({ length: amount }, (_, i) => objectOf(crd, `w${i}`, { spec: { size: i } }));
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});
const setStatus = (crd, item, status) => mergePatch(plane, subPath(objectPath(crd, item), 'status'), { status });
const setVersions = (crd, versions) => mergePatch(plane, crdPath(crd.metadata.name), { spec: { versions } });
const managers = ({ metadata }) => metadata.managedFields.map((entry) => `${entry.manager} ${entry.apiVersion}`).sort();

const serverSideApply = (crd, item, fieldManager, body = JSON.stringify(item)) =>
  plane.api.json({
    method: 'PATCH',
    path: objectPath(crd, item),
    contentType: APPLY_PATCH,
    query: { fieldManager },
    body,
  });

async function backUp(...crds) {
  const folder = scratch(plane);
  const { crds: saved } = await cliJson(plane, ['backup', ...crds.map((crd) => crd.metadata.name), '--to', folder]);
  return { folder, copy: saved[0].path };
}

async function deleteCrd({ metadata: { name } }) {
  await plane.api.text({ method: 'DELETE', path: crdPath(name) });
  await waitFor(`${name} to go`, async () => !(await findCrd(plane.api, name)));
}

/** Makes a copy's CRD one that this API server would not have created. */
function editSavedSpec(copy, edit) {
  const [crd, manifest] = ['crd.json', 'MANIFEST'].map((file) => JSON.parse(readFileSync(join(copy, file), 'utf8')));
  const text = JSON.stringify({ ...crd, spec: { ...crd.spec, ...edit } });
  manifest.sha256['crd.json'] = createHash('sha256').update(text).digest('hex');
  writeFileSync(join(copy, 'crd.json'), text);
  writeFileSync(join(copy, 'MANIFEST'), JSON.stringify(manifest));
}

/** The apiVersion of each object as etcd holds it. */
async function storedAt({ spec }) {
  const prefix = `/registry/${spec.group}/${spec.names.plural}`;
  const body = JSON.stringify({ key: btoa(`${prefix}/`), range_end: btoa(`${prefix}0`) });
  const { kvs } = await (await fetch(`${plane.etcdUrl}/v3/kv/range`, { method: 'POST', body })).json();
  return kvs.map(({ value }) => JSON.parse(atob(value)).apiVersion.split('/')[1]);
}

describe.concurrent('backup and restore', () => {
  test('lose nothing across a delete', async ({ expect }) => {
    const parents = await createCrd(plane, widgets([version('v1', FREE_FORM, WITH_STATUS)]));
    const children = await createCrd(plane, widgets());
    const item = objectOf(parents, 'parent', { metadata: { labels: { a: 'b' } } });
    const spec = `{"big":${BIG},"nothing":null,"text":"é\u2028😀","__proto__":{"a":1},"list":[-${BIG},0.1]}`;
    const parent = await serverSideApply(parents, item, 'argo', JSON.stringify(item).replace(/}$/, `,"spec":${spec}}`));
    await plane.api.text({
      method: 'PATCH',
      path: subPath(objectPath(parents, item), 'status'),
      contentType: 'application/merge-patch+json',
      body: `{"status":{"seen":${BIG}}}`,
      query: { fieldManager: 'operator' },
    });
    // Sorted before their owners, so that the order of the file does not help.
    const child = await createObject(plane, children, objectOf(children, 'b', { metadata: ownedBy(parent) }));
    await createObject(plane, children, objectOf(children, 'a', { metadata: ownedBy(child), status: { inline: 1 } }));
    const read = async () => {
      const text = await plane.api.text({ path: objectPath(parents, item) });
      return text.replace(/"(uid|resourceVersion|creationTimestamp)":".*?"/g, '');
    };
    const before = await read();

    const { folder } = await backUp(children, parents);
    await deleteCrd(children);
    await deleteCrd(parents);
    expect(await cliJson(plane, ['restore', folder, '--dry-run'])).toMatchObject({ code: 0, dryRun: true });
    expect(await findCrd(plane.api, parents.metadata.name)).toBeUndefined();
    const result = await cliJson(plane, ['restore', folder, '--yes']);

    expect(result).toMatchObject({ code: 0, apiVersion: 'crd-keeper/v1', kind: 'RestoreResult' });
    expect(result.crds.map(({ restored }) => restored).sort()).toEqual([1, 2]);
    expect(before).toContain(`"seen":${BIG}`);
    expect(await read()).toBe(before);
    const [[restored], [a, b]] = [await listObjects(plane, parents), await listObjects(plane, children)];
    expect(restored.metadata.uid).not.toBe(parent.metadata.uid);
    expect(b.metadata).toMatchObject(ownedBy(restored));
    expect(a).toMatchObject({ metadata: ownedBy(b), status: { inline: 1 } });
    expect(a.metadata.annotations).toBeUndefined();
    expect((await getCrd(plane, parents)).spec).toEqual(parents.spec);
    // Its manager can change it without a conflict.
    await serverSideApply(parents, { ...item, spec: { big: 1 } }, 'argo');
  });

  test('keep earlier copies, are private, and can be read by kubectl', async ({ expect }) => {
    const definition = widgets();
    const crd = await createCrd(plane, definition, many(definition, 3));
    const { folder, copy } = await backUp(crd);
    await deleteCrd(crd);
    await createCrd(plane, definition);
    await must(cli(plane, ['backup', crd.metadata.name, '--to', folder]));

    const stopped = await cli(plane, ['restore', folder, '--yes']);
    expect(stopped).toMatchObject({ code: 2, stderr: expect.stringContaining(`"crd-keeper restore ${copy}"`) });
    const newest = await cliJson(plane, ['restore', folder, '--yes', '--newest']);
    expect(newest.crds).toMatchObject([{ restored: 0, notes: [expect.stringContaining(copy)] }]);
    const modes = readdirSync(folder, { recursive: true }).map((name) => statSync(join(folder, name)).mode & 0o77);
    expect(modes).toEqual(Array(9).fill(0));
    await must(plane.kubectl(['create', '-f', join(copy, 'objects.json')]));
    expect((await cliJson(plane, ['restore', copy, '--yes'])).crds).toMatchObject([{ restored: 0, unchanged: 3 }]);
  });

  test('refuse a copy that was cut short', async ({ expect }) => {
    const definition = widgets();
    const { folder, copy } = await backUp(await createCrd(plane, definition, many(definition, 2)));
    const objects = join(copy, 'objects.json');
    truncateSync(objects, readFileSync(objects).indexOf('\n') + 1);
    const restore = () => cli(plane, ['restore', folder, '--yes']);
    expect(await restore()).toMatchObject({ code: 2, stderr: expect.stringContaining('objects.json is cut short') });
    rmSync(join(copy, 'MANIFEST'));
    expect(await restore()).toMatchObject({ code: 2, stderr: expect.stringContaining('it has no MANIFEST') });
  });

  test('overwrite only when told to, and list what failed without its values', async ({ expect }) => {
    const sized = (size, rest = {}) => [version('v1', object({ size, ...rest }), WITH_STATUS)];
    const definition = widgets(sized(INTEGER, { colour: { type: 'string' } }));
    const [edited, large, coloured] = [{ size: 1 }, { size: 31337 }, { colour: 'red' }].map((spec, index) =>
      objectOf(definition, `w${index}`, { spec }),
    );
    const crd = await createCrd(plane, definition, [edited, large, coloured]);
    await setStatus(crd, edited, { phase: 'saved' });
    const { folder } = await backUp(crd);
    await mergePatch(plane, objectPath(crd, edited), { spec: { size: 2 } });
    await setStatus(crd, edited, { phase: 'later' });
    for (const item of [large, coloured]) await plane.api.text({ method: 'DELETE', path: objectPath(crd, item) });
    await setVersions(crd, sized({ ...INTEGER, maximum: 10 }));

    expect(await cli(plane, ['restore', folder])).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') });
    const { code, stdout } = await cli(plane, ['restore', folder, '--yes']);
    expect(code).toBe(2);
    expect(stdout).toContain('kept default/w0: it exists with other content');
    expect(stdout).toContain('failed default/w1: fails validation: spec.size');
    expect(stdout).toMatch(/failed default\/w2: .*unknown field "spec.colour"/);
    expect(stdout).not.toContain('31337');
    expect(await listObjects(plane, crd)).toMatchObject([{ spec: { size: 2 }, status: { phase: 'later' } }]);
    await cli(plane, ['restore', folder, '--yes', '--overwrite']);
    expect(await listObjects(plane, crd)).toMatchObject([{ spec: { size: 1 }, status: { phase: 'saved' } }]);
  });

  test('keep an outside owner, and leave out one that is gone', async ({ expect }) => {
    const crd = await createCrd(plane, widgets());
    const configMaps = apiPath`/api/v1/namespaces/default/configmaps`;
    const owners = {};
    for (const name of ['goes', 'stays']) {
      owners[name] = await plane.api.json({ method: 'POST', path: configMaps, body: { metadata: { name } } });
      await createObject(plane, crd, objectOf(crd, name, { metadata: ownedBy(owners[name]) }));
    }
    const { folder } = await backUp(crd);
    await deleteCrd(crd);
    await plane.api.text({ method: 'DELETE', path: subPath(configMaps, 'goes') });

    const { crds } = await cliJson(plane, ['restore', folder, '--yes']);
    expect(crds[0].notes).toEqual([expect.stringMatching(/^default\/goes: its owner ConfigMap goes is gone/)]);
    const references = (await listObjects(plane, crd)).map(({ metadata }) => metadata.ownerReferences);
    expect(references).toEqual([undefined, ownedBy(owners.stays).ownerReferences]);
  });

  test('leave off an owner whose kind is not served yet, and point at it on a later run', async ({ expect }) => {
    const parents = await createCrd(plane, widgets(undefined, { scope: 'Cluster' }));
    const parent = await createObject(plane, parents, objectOf(parents, 'parent'));
    const definition = widgets(undefined, { metadata: ownedBy(parent) });
    const children = await createCrd(plane, definition, [objectOf(definition, 'a', { metadata: ownedBy(parent) })]);
    const [first, second] = [await backUp(children), await backUp(parents)];
    await deleteCrd(children);
    await deleteCrd(parents);
    const metadata = async () =>
      [...(await listObjects(plane, children)), await getCrd(plane, children)].map((item) => item.metadata);

    const cause = expect.stringContaining('without its reference to Widget parent');
    expect(await cliJson(plane, ['restore', first.folder, '--yes'])).toMatchObject({
      code: 2,
      crds: [
        {
          failures: [
            { object: 'default/a', cause },
            { object: 'the CRD', cause },
          ],
        },
      ],
    });
    expect((await metadata()).map(({ ownerReferences }) => ownerReferences)).toEqual([undefined, undefined]);
    for (const { folder } of [second, first]) await must(cli(plane, ['restore', folder, '--yes']));
    const owned = ownedBy((await listObjects(plane, parents))[0]);
    expect(await metadata()).toMatchObject([owned, owned]);
    expect((await metadata()).map(({ annotations }) => annotations)).toEqual([undefined, undefined]);
  });

  test('bring back a legacy CRD with nothing pruned, beside a CRD that is refused', async ({ expect }) => {
    const spec = {
      extra: { a: 1 },
      port: 80,
      list: [{ b: 2 }],
      bare: [{ c: 3 }],
      map: { k: { d: 4 } },
      open: { k: { e: 5 } },
    };
    const [refused, definition] = [widgets(undefined, { group: 'a-refused.example.com' }), widgets()];
    const crds = [
      await createCrd(plane, refused),
      await createCrd(plane, definition, [objectOf(definition, 'a', { spec })]),
    ];
    const { folder } = await backUp(...crds);
    const [refusedCopy, legacyCopy] = crds.map(({ metadata: { name } }) =>
      join(folder, name, readdirSync(join(folder, name))[0]),
    );
    const properties = {
      port: { 'x-kubernetes-int-or-string': true },
      list: { type: 'array', items: object({ a: INTEGER }) },
      bare: { type: 'array' },
      map: { type: 'object', additionalProperties: { type: 'object' } },
      open: { type: 'object', additionalProperties: true },
    };
    const metadata = object({ name: { type: 'string' }, labels: { type: 'object' } });
    const schema = { openAPIV3Schema: { properties: { metadata, spec: { properties } } } };
    const versions = [version('v1', undefined, { schema }), { name: 'v2', served: true, storage: false }];
    editSavedSpec(legacyCopy, { preserveUnknownFields: true, versions });
    editSavedSpec(refusedCopy, { scope: 'Nowhere' });
    for (const crd of crds) await deleteCrd(crd);

    expect(await cliJson(plane, ['restore', folder, '--yes'])).toMatchObject({
      code: 2,
      crds: [
        { crdCreated: false, failures: [{ object: 'the CRD', cause: expect.stringContaining('spec.scope') }] },
        { restored: 1, failures: [], notes: [expect.stringContaining('preserveUnknownFields')] },
      ],
    });
    for (const at of ['v1', 'v2']) expect((await listObjects(plane, definition, at))[0].spec).toEqual(spec);
    expect((await cliJson(plane, ['restore', legacyCopy, '--yes'])).crds).toMatchObject([{ unchanged: 1, notes: [] }]);
  });

  test('do not turn to another version after an error, if there is no conversion webhook', async ({ expect }) => {
    const crd = await createCrd(plane, widgets([version('v1'), version('v2', object({}), { storage: false })]));
    const failing = (send) => (request) =>
      request.path.endsWith('/v1/widgets')
        ? Promise.reject(new ApiError(500, { message: 'etcd is down' }))
        : send(request);
    const api = {
      ...plane.api,
      stream: failing(plane.api.stream),
      text: failing(plane.api.text),
      json: failing(plane.api.json),
    };
    await expect(backUpWith(api, [crd.metadata.name], scratch(plane), () => {})).rejects.toThrow('etcd is down');
  });

  test('finish after restore is killed', async ({ expect }) => {
    const definition = widgets([version('v1', FREE_FORM, WITH_STATUS)]);
    const items = many(definition, 60);
    const crd = await createCrd(plane, definition, items);
    await Promise.all(items.map((item) => setStatus(crd, item, item.spec)));
    const { folder } = await backUp(crd);
    await deleteCrd(crd);

    await killAfterWrites(plane, ['restore', folder, '--yes'], 41);
    const midway = await listObjects(plane, crd);
    expect(midway.some(({ metadata }) => metadata.annotations?.['crd-keeper/restoring'])).toBe(true);
    const { code, crds } = await cliJson(plane, ['restore', folder, '--yes']);
    expect([code, crds[0].restored + crds[0].unchanged]).toEqual([0, 60]);
    for (const { metadata, spec, status } of await listObjects(plane, crd)) {
      expect([metadata.annotations, status]).toEqual([undefined, spec]);
    }
  });

  test('never save an unreadable CRD as empty', async ({ expect }) => {
    const definition = widgets();
    const crd = await createCrd(plane, definition, many(definition, 1));
    const folder = scratch(plane);
    const args = ['backup', crd.metadata.name, '--to', folder];
    const rules = [{ apiGroups: ['apiextensions.k8s.io'], resources: ['*'], verbs: ['get'] }];
    const forbidden = await cli(plane, args, { kubeconfig: await accountWith(plane, 'no-objects', rules) });
    expect(forbidden).toMatchObject({ code: 2, stderr: expect.stringMatching(/^error: .*cannot list resource.*\n$/) });
    await setVersions(crd, [version('v1', FREE_FORM, { served: false })]);
    expect(await cli(plane, args)).toMatchObject({ code: 2, stderr: expect.stringContaining('no version is served') });
    expect(readdirSync(join(folder, crd.metadata.name))).toEqual([]);
  });
});

describe.concurrent('migrate', () => {
  const storing = (storage, schemas = {}) =>
    ['v1', 'v2'].map((name) => version(name, schemas[name], { storage: name === storage, ...WITH_STATUS }));

  test('keeps ownership and big integers, so that server-side apply works without the old version', async ({
    expect,
  }) => {
    const crd = await createCrd(plane, widgets(storing('v1')));
    const item = objectOf(crd, 'a', { spec: { big: 0, mine: 1 } });
    await serverSideApply(crd, item, 'argo', JSON.stringify(item).replace('"big":0', `"big":${BIG}`));
    const atV2 = objectOf(crd, 'a', { at: 'v2' });
    await mergePatch(plane, objectPath(crd, item), { spec: { one: 1 } }, { fieldManager: 'operator' });
    await mergePatch(plane, objectPath(crd, atV2), { spec: { two: 2 } }, { fieldManager: 'operator' });
    await setVersions(crd, storing('v2'));

    await must(cli(plane, ['migrate', crd.metadata.name, '--dry-run']));
    expect(await storedAt(crd)).toEqual(['v1']);
    expect(await cliJson(plane, ['migrate', crd.metadata.name, '--yes'])).toMatchObject({
      code: 0,
      crds: [{ rewritten: 1, movedManagers: ['argo', 'operator'], storedVersions: { after: ['v2'] } }],
    });
    expect(await storedAt(crd)).toEqual(['v2']);
    await setVersions(crd, storing('v2').slice(1));

    const text = await plane.api.text({ path: objectPath(crd, atV2) });
    expect(text).toContain(`"big":${BIG}`);
    expect(managers(JSON.parse(text))).toEqual([`argo ${atV2.apiVersion}`, `operator ${atV2.apiVersion}`]);
    for (const field of ['one', 'two']) {
      await expect(serverSideApply(crd, { ...atV2, spec: { [field]: 9 } }, 'other')).rejects.toThrow('"operator"');
    }
    expect((await serverSideApply(crd, { ...atV2, spec: { big: 1 } }, 'argo')).spec).toEqual({
      big: 1,
      one: 1,
      two: 2,
    });
  });

  test('finishes after being killed, and undoes no write of a running controller', async ({ expect }) => {
    const definition = widgets(storing('v1'));
    const crd = await createCrd(plane, definition, many(definition, 100));
    await setVersions(crd, storing('v2'));
    const args = ['migrate', crd.metadata.name, '--yes'];
    await killAfterWrites(plane, args, 20);
    expect(new Set(await storedAt(crd))).toEqual(new Set(['v1', 'v2']));
    expect((await getCrd(plane, crd)).status.storedVersions).toEqual(['v1', 'v2']);

    let done = false;
    const migrating = cliJson(plane, args).finally(() => {
      done = true;
    });
    const written = {};
    for (let turn = 0; !done; turn++) {
      const name = `w${(turn * 7) % 100}`;
      await mergePatch(
        plane,
        objectPath(crd, objectOf(crd, name, { at: 'v2' })),
        { spec: { turn } },
        { fieldManager: 'ctl' },
      );
      written[name] = turn;
    }
    expect(await migrating).toMatchObject({ code: 0, crds: [{ rewritten: 100 }] });
    expect(new Set(await storedAt(crd))).toEqual(new Set(['v2']));
    expect((await getCrd(plane, crd)).status.storedVersions).toEqual(['v2']);
    for (const item of await listObjects(plane, crd, 'v2')) {
      expect(item.spec.turn).toBe(written[item.metadata.name]);
      const expected = ['crd-keeper', ...(item.metadata.name in written ? ['ctl'] : [])];
      expect(managers(item)).toEqual(expected.map((manager) => `${manager} ${item.apiVersion}`));
    }
  });

  const [WIDE, NARROW] = [object({ size: INTEGER, old: INTEGER }), object({ size: INTEGER })];
  test.for([
    ['stops if it is wider', WIDE, [NARROW], /serve v1 again, or pass --drop-fields/],
    [
      'looks at a served version that shows its fields',
      WIDE,
      [NARROW, object({ old: INTEGER })],
      /would lose spec.old/,
    ],
    ['goes ahead if it is narrower', NARROW, [WIDE], undefined],
  ])('with a stored version that is not served, %s', async ([, old, later, refusal], { expect }) => {
    const definition = widgets([version('v1', old)]);
    const crd = await createCrd(plane, definition, [objectOf(definition, 'a', { spec: { size: 1, old: 7 } })]);
    await setVersions(crd, [
      version('v1', old, { served: false, storage: false }),
      ...later.map((schema, index) => version(`v${index + 2}`, schema, { storage: index === 0 })),
    ]);
    const args = ['migrate', crd.metadata.name, '--yes'];
    if (refusal) {
      const { code, stdout, stderr } = await cli(plane, args);
      expect([code, stdout + stderr, await storedAt(crd)]).toEqual([2, expect.stringMatching(refusal), ['v1']]);
    }
    await must(cli(plane, refusal ? [...args, '--drop-fields', '--backup', scratch(plane)] : args));
    expect(await storedAt(crd)).toEqual(['v2']);
  });

  test('does not erase a field that the storage version lacks, unless told to', async ({ expect }) => {
    const schemas = { v1: object({ size: INTEGER, old: INTEGER }), v2: object({ size: INTEGER }) };
    const definition = widgets(storing('v1', schemas));
    const items = [objectOf(definition, 'a', { spec: { old: 7 } }), objectOf(definition, 'b', { spec: { size: 1 } })];
    const crd = await createCrd(plane, definition, items);
    await setVersions(crd, storing('v2', schemas));

    const args = ['migrate', crd.metadata.name, '--yes'];
    expect(await cliJson(plane, args)).toMatchObject({
      code: 2,
      crds: [{ failures: [{ object: 'default/a', cause: expect.stringContaining('would lose spec.old') }] }],
    });
    expect(await storedAt(crd)).toEqual(['v1', 'v2']);
    expect((await getCrd(plane, crd)).status.storedVersions).toEqual(['v1', 'v2']);
    const { copy } = await backUp(crd);
    expect(readFileSync(join(copy, 'objects.v1.jsonl'), 'utf8')).toContain('"old":7');
    expect(await must(cli(plane, ['restore', copy, '--dry-run']))).toContain('objects.v1.jsonl is not used');
    await must(cli(plane, [...args, '--drop-fields', '--backup', scratch(plane)]));
    expect((await getCrd(plane, crd)).status.storedVersions).toEqual(['v2']);
  });
});
