// One story for each command. They also freeze its public JSON, so each goes out of its way to fill every list.
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { beforeAll, describe, test } from 'vitest';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { accountWith, cli, cliJson, fileOf, offline, scratch } from '../support/cli.ts';
import { createCrd, createObject, getCrd, listObjects, mergePatch, objectPath } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { operatorRelease } from '../support/operator-chart.ts';
import { createCore, createOwner, find, ownedBy } from '../support/owners.ts';
import { expectReleasedFields } from '../support/public-json.ts';
import { recorded } from '../support/release.ts';
import { deleteCrd, eventually, setVersions } from '../support/verdicts.ts';

const plane = useGuard({ release: recorded });
const main = recorded?.main;
const json = (args, options = {}) => cliJson(plane, args, { main, ...options });

/** This user's changes are only warned about. */
const CARELESS = ['--as=careless', '--as-group=system:masters'];
const WAIVER = { crds: ['*.waived.example.com'], rules: ['fields-pruned'], until: '2099-01-01', reason: 'planned' };
const EXCEPTIONS = [
  { users: ['careless'], mode: 'warn' },
  { crds: ['*.locked.example.com'], approvals: 'none' },
];
beforeAll(() => plane.setPolicy({ exceptions: EXCEPTIONS, waivers: [WAIVER] }));

const INTEGER = { type: 'integer' };
const WIDE = [version('v1', object({ size: INTEGER, old: INTEGER }))];
const NARROW = [version('v1', object({ size: INTEGER }))];

/** A CRD with a Widget for each of these specs, by name. */
const withWidgets = (definition, specs) =>
  createCrd(
    plane,
    definition,
    Object.entries(specs).map(([name, spec]) => objectOf(definition, name, { spec })),
  ).then(() => definition);
const specsOf = async (crd) => (await listObjects(plane, crd)).map(({ spec }) => spec);
const remove = (path) => plane.api.text({ method: 'DELETE', path });
/** The API server takes a moment to serve objects by a new schema. */
const untilSpecs = (crd, specs) =>
  eventually(
    () => specsOf(crd),
    (it) => it.toEqual(specs),
  );
/** May do anything to this CRD and its objects, and nothing else. */
const ownerOf = (crd) =>
  accountWith(plane, crd.spec.group, [
    { apiGroups: ['apiextensions.k8s.io', crd.spec.group], resources: ['*'], verbs: ['*'] },
  ]);

describe.concurrent('the command', () => {
  test('check tells a harmful, a waived and a refused change, and prints a waiver', async ({ expect }) => {
    const [harmed, waived, refused, deleted] = await Promise.all([
      withWidgets(widgets(WIDE), { a: { old: 1 } }),
      withWidgets(widgets(WIDE, { group: 'a.waived.example.com' }), { a: { old: 1 } }),
      withWidgets(widgets(WIDE), {}),
      createOwner(plane),
    ]);
    const changed = [
      withVersions(harmed, NARROW),
      withVersions(waived, NARROW),
      withVersions(refused, [version('v2')]),
    ];
    const updates = await json(['check', '-f', fileOf(plane, ...changed), '--print-waiver']);
    const deletion = await json(['check', '--delete', deleted.name]);
    const verdicts = Object.fromEntries([...updates.crds, ...deletion.crds].map(({ crd, verdict }) => [crd, verdict]));
    expect([updates.code, deletion.code]).toEqual([1, 1]);
    expect(verdicts).toEqual({
      [harmed.metadata.name]: 'deny',
      [waived.metadata.name]: 'warn',
      [refused.metadata.name]: 'refused',
      [deleted.name]: 'deny',
    });
    await expectReleasedFields('check', updates, deletion);
  });

  test('apply is denied until approve has backed up and approved the change', async ({ expect }) => {
    const crd = await withWidgets(widgets(WIDE), { a: { old: 1 } });
    const input = ['-f', fileOf(plane, withVersions(crd, NARROW)), '--yes'];
    const denied = await json(['apply', ...input]);
    expect(denied).toMatchObject({ code: 1, crds: [{ verdict: 'deny', findings: [{ rule: 'fields-pruned' }] }] });
    const approved = await json(['approve', ...input, '--to', scratch(plane)]);
    expect(approved).toMatchObject({ code: 0, crds: [{ approved: true }], backups: [{ objects: 1 }] });
    const applied = await json(['apply', ...input]);
    expect(applied).toMatchObject({ code: 0, crds: [{ verdict: 'approved' }] });
    expect((await getCrd(plane, crd)).spec.versions).toEqual(NARROW);
    await expectReleasedFields('apply', denied, applied);
    await expectReleasedFields('approve', approved);
  });

  test('restore says what became of each object of a backup', async ({ expect }) => {
    const crd = await withWidgets(widgets(NARROW), { edited: { size: 1 } });
    const lost = await createObject(plane, crd, objectOf(crd, 'lost', { spec: { size: 2 } }));
    const dependent = await createCore(plane, 'configmaps', ownedBy(lost));
    await must(plane.kubectl(['create', 'namespace', 'closing']));
    const homeless = await createObject(plane, crd, objectOf(crd, 'homeless', { metadata: { namespace: 'closing' } }));
    const folder = scratch(plane);
    await must(cli(plane, ['backup', crd.metadata.name, '--to', folder], { main }));

    const paths = [objectPath(crd, lost), objectPath(crd, homeless), dependent.path, '/api/v1/namespaces/closing'];
    await Promise.all(paths.map(remove));
    await mergePatch(plane, objectPath(crd, objectOf(crd, 'edited')), { spec: { size: 9 } });
    await must(setVersions(plane, crd, [version('v1', object({ size: INTEGER, added: { ...INTEGER, default: 7 } }))]));
    await untilSpecs(crd, [{ size: 9, added: 7 }]);
    const restored = await json(['restore', folder, '--yes']);
    expect(restored).toMatchObject({
      code: 2,
      crds: [{ restored: 1, kept: ['default/edited'], failures: [{ object: 'closing/homeless' }] }],
    });
    expect(await specsOf(crd)).toMatchObject([{ size: 9 }, { size: 2 }]);
    await expectReleasedFields('restore', restored);
  });

  test('delete keeps the dependents, snapshots lists the loss, and undo brings it back', async ({ expect }) => {
    const { crd, name, secret } = await createOwner(plane);
    const deleted = await json(['delete', name, '--to', scratch(plane), '--keep-dependents', '--yes']);
    expect(deleted).toMatchObject({ code: 0, crds: [{ deleted: true, gone: true, objects: 1 }] });
    const locked = await withWidgets(widgets(undefined, { group: 'locked.example.com' }), { a: {} });
    const denied = await json(['delete', locked.metadata.name, '--to', scratch(plane), '--yes']);
    expect(denied).toMatchObject({ code: 1, crds: [{ deleted: false }] });
    await expectReleasedFields('delete', deleted, denied);

    const listed = await json(['snapshots', name, '--to', scratch(plane)]);
    expect(listed).toMatchObject({ code: 0, backup: { objects: 1 } });
    expect(listed.snapshots[0]).toMatchObject({ crd: name, operation: 'delete', complete: true, objects: 1 });
    await expectReleasedFields('snapshots', listed);

    const undone = await json(['undo', name, '--yes']);
    expect(undone).toMatchObject({ code: 0, restored: { crdCreated: true, restored: 1 } });
    const [back] = await listObjects(plane, crd);
    expect(back).toMatchObject({ spec: { size: 3 }, status: { phase: 'Ready' } });
    expect((await find(plane, secret)).metadata).toMatchObject(ownedBy(back));
    await expectReleasedFields('undo-delete', undone);
  });

  test('delete says what holds a CRD that does not go', async ({ expect }) => {
    const { name } = await createOwner(plane, { finalizers: ['example.com/cleanup'] });
    const held = await json(['delete', name, '--to', scratch(plane), '--yes']);
    expect(held.crds).toMatchObject([{ gone: false, heldBy: expect.stringContaining('example.com/cleanup') }]);
    await expectReleasedFields('delete-held', held);
  });

  test('undo returns the values that an update erased, and names the one that it cannot', async ({ expect }) => {
    const rule = { rule: '!has(self.old) || self.old < self.size' };
    const ruled = [version('v1', object({ size: INTEGER, old: INTEGER }, { 'x-kubernetes-validations': [rule] }))];
    const crd = await withWidgets(widgets(ruled), { a: { size: 5, old: 4 }, b: { size: 5, old: 4 } });
    await must(setVersions(plane, crd, NARROW, ...CARELESS));
    await untilSpecs(crd, [{ size: 5 }, { size: 5 }]);
    await mergePatch(plane, objectPath(crd, objectOf(crd, 'a')), { spec: { size: 6 } });
    await mergePatch(plane, objectPath(crd, objectOf(crd, 'b')), { spec: { size: 1 } });
    const undone = await json(['undo', crd.metadata.name, '--yes']);
    expect(undone).toMatchObject({ code: 2, values: { written: 1, failures: [{ object: 'default/b' }] } });
    await untilSpecs(crd, [{ size: 6, old: 4 }, { size: 1 }]);
    await expectReleasedFields('undo-update', undone);
  });

  test('rescue takes back a CRD that is stuck Terminating', async ({ expect }) => {
    const { crd, name, secret } = await createOwner(plane, { finalizers: ['example.com/cleanup'] });
    await must(deleteCrd(plane, crd, '--wait=false', ...CARELESS));
    const args = ['rescue', name, '--to', scratch(plane), '--yes'];
    const planned = await json([...args, '--dry-run']);
    const rescued = await json(args);
    expect(rescued).toMatchObject({ code: 0, crds: [{ restored: 1, relinked: 1 }] });
    const [back] = await listObjects(plane, crd);
    expect([back.metadata.deletionTimestamp, back.spec]).toEqual([undefined, { size: 3 }]);
    expect((await find(plane, secret)).metadata).toMatchObject(ownedBy(back));
    await expectReleasedFields('rescue', planned, rescued);
  });

  test('migrate trims the stored versions, except where an object would lose a field', async ({ expect }) => {
    const storedAt = (storage, served = true) => [
      { ...WIDE[0], served, storage: storage === 'v1' },
      { ...NARROW[0], name: 'v2', served, storage: storage === 'v2' },
    ];
    const switched = async (group, spec, served) => {
      const crd = await withWidgets(widgets(storedAt('v1'), { group }), { a: spec });
      await must(setVersions(plane, crd, storedAt('v2', served), ...CARELESS));
      return crd.metadata.name;
    };
    const names = await Promise.all([
      switched('fine.example.com', { size: 1 }),
      switched('lossy.example.com', { old: 1 }),
      switched('unserved.example.com', { size: 1 }, false),
    ]);
    const migrated = await json(['migrate', ...names, '--yes']);
    expect(migrated).toMatchObject({
      code: 2,
      crds: [
        { rewritten: 1, storedVersions: { before: ['v1', 'v2'], after: ['v2'] } },
        { failures: [{ object: 'default/a' }], storedVersions: { after: ['v1', 'v2'] } },
        { error: expect.any(String) },
      ],
    });
    await expectReleasedFields('migrate', migrated);
  });

  test("helm keep lets an uninstall leave the CRD, and passes over Flux's releases", async ({ expect }) => {
    const labels = { 'helm.toolkit.fluxcd.io/name': 'operator', 'helm.toolkit.fluxcd.io/namespace': 'flux-system' };
    const [release, ofFlux, pending] = [3, 4, 3].map((major) => operatorRelease(plane, major));
    const crd = widgets();
    await Promise.all([
      must(release.install('1', { templated: [crd] })),
      must(ofFlux.install('1', { templated: [widgets(undefined, { metadata: { labels } })] })),
      must(pending.install('1', { templated: [widgets()] })),
    ]);
    const stored = `/api/v1/namespaces/default/secrets/sh.helm.release.v1.${pending.name}.v1`;
    await mergePatch(plane, stored, { metadata: { labels: { status: 'pending-upgrade' } } });
    await waitFor('the new kind', () => createObject(plane, crd, objectOf(crd, 'a', { spec: { size: 1 } })));

    const kept = await json(['helm', 'keep', '--all', '--yes']);
    const resultOf = ({ name }) => kept.releases.find((entry) => entry.name === name);
    expect([release, ofFlux, pending].map(resultOf)).toMatchObject([
      { changed: true, crds: [crd.metadata.name] },
      { skipped: true, flux: 'flux-system/operator' },
      { failure: expect.stringContaining('pending-upgrade') },
    ]);
    await must(release.helm('uninstall'));
    expect(await specsOf(crd)).toEqual([{ size: 1 }]);
    await expectReleasedFields('helm-keep', kept);
  });

  test('self-test finds the server', async ({ expect }) => {
    const tested = await json(['self-test']);
    expect(tested.code).toBe(0);
    await expectReleasedFields('self-test', tested);
  });

  test("certs writes a certificate for the server's name", async ({ expect }) => {
    const made = JSON.parse(await must(offline(['certs', '--dir', scratch(plane), '-o', 'json'], { main })));
    const [ca, certificate] = [made.files.ca, made.files.cert].map((file) => new X509Certificate(readFileSync(file)));
    expect(certificate.checkHost('crd-keeper.crd-keeper.svc')).toBeDefined();
    expect(certificate.verify(ca.publicKey)).toBe(true);
    await expectReleasedFields('certs', made);
  });
});

test('backup saves what it can, and counts the dependents that it may see', async ({ expect }) => {
  const [{ crd, name }, unserved] = await Promise.all([
    createOwner(plane),
    createCrd(plane, widgets([version('v1', undefined, { served: false })])),
  ]);
  const all = await json(['backup', '--all', '--to', scratch(plane)]);
  expect(all.code).toBe(2);
  expect(all.crds.find((saved) => saved.crd === name)).toMatchObject({ objects: 1, dependents: { total: 1 } });
  expect(all.failures.map((failure) => failure.crd)).toContain(unserved.metadata.name);
  const unprivileged = await json(['backup', name, '--to', scratch(plane)], { kubeconfig: await ownerOf(crd) });
  expect(unprivileged.crds[0].dependents.unlisted).toContainEqual({ resource: 'secrets', reason: 'forbidden' });
  await expectReleasedFields('backup', all, unprivileged);
});

test('audit names what is open: findings, approvals, waivers, and what it could not read', async ({ expect }) => {
  const unserved = (group) => createCrd(plane, widgets([version('v1', undefined, { served: false })], { group }));
  const annotations = { 'meta.helm.sh/release-name': 'gone', 'meta.helm.sh/release-namespace': 'default' };
  const ofHelm = widgets(undefined, { metadata: { annotations } });
  const [crd] = await Promise.all([withWidgets(ofHelm, { a: {} }), unserved('shown.io'), unserved('ignored.io')]);
  await must(cli(plane, ['approve', '--delete', crd.metadata.name, '--no-backup', '--yes'], { main }));
  const audited = await json(['audit', '--ignore', 'no-version-served:*.ignored.io']);
  expect(audited).toMatchObject({ approvals: [{ crd: crd.metadata.name }], waivers: [{ reason: 'planned' }] });
  const unprivileged = await json(['audit'], { kubeconfig: await ownerOf(crd) });
  expect(unprivileged.code).toBe(2);
  await expectReleasedFields('audit', audited, unprivileged);
});
