// What users have stored with a release. In each story, `store` makes it with that release, once, for the fixture, and
// `open` uses it with this checkout. Both get the control plane, the story's own API group, and a folder for its files.
// `store` also gets `released` to run the release's command line, `kill` to end that at a request, and `stall` to hold up
// requests of its server.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { must, waitFor } from '../../../scripts/control-plane/process.ts';
import { cli, cliJson } from '../cli.ts';
import { createCrd, createObject, getCrd, listObjects, mergePatch, objectPath } from '../cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../crds.ts';
import { createCore, createOwner, ownedBy, WITH_STATUS } from '../owners.ts';
import { storing } from '../storage.ts';
import { approvalIn, deleteCrd, eventually, expectAdmitted, expectDenied, patchCrd, setVersions } from '../verdicts.ts';

const STRING = { type: 'string' };
const WIDE = [version('v1', object({ kept: STRING, dropped: STRING }))];
const NARROW = [version('v1', object({ kept: STRING }))];
const TEXT = 'größe ✓';

/** Has every key that the release knew. Its approvals last for decades, so that the fixture's tokens stay valid. */
export function policyOf(release, maxAge = '20000d') {
  const lenient = {
    crds: ['*.lenient.policy.example.com'],
    users: ['admin'],
    groups: ['system:masters'],
    mode: 'warn',
  };
  const unnamed = {
    crds: ['*.private.policy.example.com'],
    showObjectNames: false,
    rules: { 'fields-pruned': 'ignore' },
  };
  const first = {
    mode: 'enforce',
    servedVersions: 'in-use',
    protectEmpty: true,
    showObjectNames: true,
    rules: { 'objects-invalid': 'deny' },
    exceptions: [lenient, unnamed],
    approvals: { maxAge, users: ['system:serviceaccount:default:*'], groups: ['system:masters'] },
  };
  if (release === '0.1.0') return first;
  const waiver = {
    crds: ['*.waiver.example.com'],
    rules: ['fields-pruned'],
    versions: ['v1'],
    paths: ['spec.dropped'],
  };
  return {
    ...first,
    snapshots: 'best-effort',
    exceptions: [
      ...first.exceptions,
      { crds: ['*.locked.waiver.example.com'], approvals: 'none' },
      { crds: ['*.caught-up.example.com'], snapshots: 'required', approvals: { groups: ['system:masters'] } },
    ],
    waivers: [{ ...waiver, until: '2099-01-01', reason: 'planned' }],
  };
}

const crdIn = (group, versions = WIDE) => widgets(versions, { group });
const withWidgets = (plane, crd, ...specs) =>
  createCrd(
    plane,
    crd,
    specs.map((spec, i) => objectOf(crd, `w${i}`, { spec })),
  );
const edit = (plane, crd, name, spec) => mergePatch(plane, objectPath(crd, objectOf(crd, name)), { spec });
const untilSpecs = (plane, crd, specs) =>
  eventually(
    async () => (await listObjects(plane, crd)).map(({ spec }) => spec),
    (it) => it.toEqual(specs),
  );
const approve = async (plane, denied) => must(plane.kubectl(approvalIn(expectDenied(await denied))));
const annotationOf = async (plane, crd, name) =>
  (await getCrd(plane, crd)).metadata.annotations?.[`crd-keeper/${name}`];

async function forceDelete(plane, crd, ...flags) {
  await approve(plane, deleteCrd(plane, crd, '--dry-run=server'));
  await must(deleteCrd(plane, crd, ...flags));
}

const ownerIn = (plane, group, finalizers = undefined) =>
  createOwner(plane, { definition: crdIn(group, [version('v1', FREE_FORM, WITH_STATUS)]), finalizers });

/** `ownerIn`'s Widget is back with no mark on it, and owns the ConfigMap that is named after the group, if there is one. */
async function expectOwner(plane, group, { dependent = false } = {}) {
  const [{ metadata, spec, status }] = await listObjects(plane, crdIn(group));
  expect([metadata.deletionTimestamp, metadata.annotations, spec, status]).toEqual([
    undefined,
    undefined,
    { size: 3 },
    { phase: 'Ready' },
  ]);
  if (!dependent) return;
  const linked = await plane.api.json({ path: `/api/v1/namespaces/default/configmaps/${group}` });
  expect([linked.metadata.ownerReferences, linked.metadata.annotations]).toMatchObject([
    [{ uid: metadata.uid, controller: true }],
    undefined,
  ]);
}

/** The fixture keeps no Secret, so a ConfigMap takes the place of the one that `ownerIn` made. */
async function ownerWithDependent(plane, group, finalizers = undefined) {
  const made = await ownerIn(plane, group, finalizers);
  await plane.api.text({ method: 'DELETE', path: made.secret.path });
  await createCore(plane, 'configmaps', { name: group, ...ownedBy(made.owner) });
  return made;
}

const restore = (plane, folder) => cliJson(plane, ['restore', folder, '--yes']);
const undo = (plane, group) => cliJson(plane, ['undo', `widgets.${group}`, '--yes']);

export const STORIES = [
  {
    name: 'a backup',
    group: 'backup.example.com',
    since: '0.1.0',
    async store({ plane, group, folder, released }) {
      const { crd, name, owner } = await ownerIn(plane, group);
      const metadata = { ...ownedBy(owner), labels: { a: 'b' } };
      await createObject(plane, crd, objectOf(crd, 'owned', { metadata, spec: { text: TEXT, list: [1, 2.5] } }));
      await released('approve', '--delete', name, '--to', folder, '--yes');
      await must(deleteCrd(plane, crd));
    },
    async open({ plane, group, folder }) {
      expect(await restore(plane, folder)).toMatchObject({ crds: [{ crdCreated: true, restored: 2, failures: [] }] });
      await expectOwner(plane, group);
      const [owner, owned] = await listObjects(plane, crdIn(group));
      expect(owned.spec).toEqual({ text: TEXT, list: [1, 2.5] });
      expect(owned.metadata).toMatchObject({ ...ownedBy(owner), labels: { a: 'b' } });
    },
  },
  {
    name: 'a restore that was killed before it wrote the status',
    group: 'restoring.example.com',
    since: '0.1.0',
    async store({ plane, group, folder, released, kill }) {
      const { crd, name } = await ownerIn(plane, group);
      await released('backup', name, '--to', folder);
      await forceDelete(plane, crd);
      await kill(['restore', folder, '--yes'], (url) => url.includes('/db/status'));
      expect((await listObjects(plane, crd))[0].metadata.annotations).toHaveProperty(['crd-keeper/restoring']);
    },
    async open({ plane, group, folder }) {
      expect(await restore(plane, folder)).toMatchObject({ crds: [{ restored: 1, failures: [] }] });
      await expectOwner(plane, group);
    },
  },
  {
    name: 'a policy',
    group: 'policy.example.com',
    since: '0.1.0',
    store: ({ plane, group }) =>
      Promise.all([
        withWidgets(plane, crdIn(`lenient.${group}`), {}),
        withWidgets(plane, crdIn(`private.${group}`), { dropped: 'x' }),
        withWidgets(plane, crdIn(group)),
      ]),
    async open({ plane, group }) {
      const unnamed = crdIn(`private.${group}`);
      const tryDelete = (crd) => deleteCrd(plane, crd, '--dry-run=server');
      expect(await plane.guard.metrics()).toMatch(/^crd_keeper_policy_valid 1$/m);
      expectAdmitted(await tryDelete(crdIn(`lenient.${group}`)), 'objects-deleted');
      expect(expectDenied(await tryDelete(unnamed), 'objects-deleted')).not.toContain('default/w0');
      expectAdmitted(await setVersions(plane, unnamed, NARROW));
      expectDenied(await tryDelete(crdIn(group)), 'objects-deleted');
    },
  },
  {
    name: 'a waiver',
    group: 'waiver.example.com',
    since: '0.2.0',
    store: ({ plane, group }) => withWidgets(plane, crdIn(`locked.${group}`), { kept: 'x', dropped: 'x' }),
    async open({ plane, group }) {
      const crd = crdIn(`locked.${group}`);
      const unwaived = await setVersions(plane, crd, [version('v1', object({ dropped: STRING }))]);
      expect(expectDenied(unwaived, 'fields-pruned')).not.toContain('kubectl annotate');
      expect(expectAdmitted(await setVersions(plane, crd, NARROW), 'fields-pruned')).toContain('planned');
    },
  },
  {
    name: 'approvals that are set',
    group: 'approved.example.com',
    since: '0.1.0',
    async store({ plane, group }) {
      const [deleted, updated] = [crdIn(`delete.${group}`), crdIn(`update.${group}`)];
      await Promise.all([deleted, updated].map((crd) => withWidgets(plane, crd, { kept: 'x', dropped: 'x' })));
      await approve(plane, deleteCrd(plane, deleted, '--dry-run=server'));
      await approve(plane, setVersions(plane, updated, NARROW));
    },
    async open({ plane, group }) {
      const updated = crdIn(`update.${group}`);
      expectAdmitted(await deleteCrd(plane, crdIn(`delete.${group}`)), 'objects-deleted');
      expectDenied(await setVersions(plane, updated, [version('v1', object({ dropped: STRING }))]), 'fields-pruned');
      expectAdmitted(await setVersions(plane, updated, NARROW), 'fields-pruned');
    },
  },
  {
    name: 'an approval that was only printed',
    group: 'printed.example.com',
    since: '0.1.0',
    async store({ plane, group, folder }) {
      const crd = await withWidgets(plane, crdIn(group), { dropped: 'x' });
      await writeFile(join(folder, 'denial.txt'), expectDenied(await setVersions(plane, crd, NARROW)));
    },
    async open({ plane, group, folder }) {
      expectDenied(await setVersions(plane, crdIn(group), NARROW), 'fields-pruned');
      await must(plane.kubectl(approvalIn(await readFile(join(folder, 'denial.txt'), 'utf8'))));
      expectAdmitted(await setVersions(plane, crdIn(group), NARROW), 'fields-pruned');
    },
  },
  {
    name: 'an approval that was used, whose change was rolled back',
    group: 'used.example.com',
    since: '0.2.0',
    async store({ plane, group }) {
      const crd = await withWidgets(plane, crdIn(group), { dropped: 'x' });
      await approve(plane, setVersions(plane, crd, NARROW));
      await must(setVersions(plane, crd, NARROW));
      await must(setVersions(plane, crd, WIDE));
      expect(await annotationOf(plane, crd, 'used-approvals')).toBe(await annotationOf(plane, crd, 'approve'));
    },
    async open({ plane, group }) {
      expectDenied(await setVersions(plane, crdIn(group), NARROW), 'fields-pruned');
    },
  },
  {
    name: 'a storage record',
    group: 'switched.example.com',
    since: '0.1.0',
    async store({ plane, group }) {
      const crd = await withWidgets(plane, crdIn(group, storing('v1')), {}, {});
      expectAdmitted(await setVersions(plane, crd, storing('v2')));
      expect(JSON.parse(await annotationOf(plane, crd, 'storage-record')).format).toBe(1);
    },
    async open({ plane, group }) {
      const crd = crdIn(group, storing('v2'));
      const trim = () => patchCrd(plane, crd, { status: { storedVersions: ['v2'] } }, '--subresource=status');
      await edit(plane, crd, 'w0', { edited: true });
      expect(expectDenied(await trim(), 'objects-unmigrated')).toContain('1 Widget (default/w1)');
      await must(cli(plane, ['migrate', crd.metadata.name, '--yes']));
      expect((await getCrd(plane, crd)).status.storedVersions).toEqual(['v2']);
    },
  },
  {
    name: 'the writers that migrate moved',
    group: 'migrated.example.com',
    since: '0.2.0',
    async store({ plane, group, released }) {
      const crd = await withWidgets(plane, crdIn(group, storing('v1')));
      await createObject(plane, crd, objectOf(crd, 'a', { spec: { size: 1 } }), { fieldManager: 'legacy-operator' });
      await must(setVersions(plane, crd, storing('v2')));
      await released('migrate', crd.metadata.name, '--yes');
    },
    async open({ plane, group }) {
      const dropped = await setVersions(plane, crdIn(group), [version('v2')], '--dry-run=server');
      expect(dropped.stderr).toMatch(/legacy-operator.*\[served-version-dropped\]/);
    },
  },
  {
    name: 'a copy with detached dependents',
    group: 'detached.example.com',
    since: '0.2.0',
    async store({ plane, group, folder, released }) {
      const { name } = await ownerWithDependent(plane, group);
      await released('delete', name, '--to', folder, '--keep-dependents', '--yes');
    },
    async open({ plane, group, folder }) {
      expect(await restore(plane, folder)).toMatchObject({ code: 0, crds: [{ restored: 1, relinked: 1 }] });
      await expectOwner(plane, group, { dependent: true });
    },
  },
  {
    name: 'a rescue that was killed before it released the object',
    group: 'rescue.example.com',
    since: '0.2.0',
    async store({ plane, group, folder, kill }) {
      const { crd, name } = await ownerWithDependent(plane, group, ['example.com/cleanup']);
      await forceDelete(plane, crd, '--wait=false');
      const releases = (url, method) => method !== 'GET' && url.includes('/widgets/db') && !url.includes('dryRun');
      await kill(['rescue', name, '--to', folder, '--yes'], releases);
      expect(await annotationOf(plane, crd, 'rescue')).toBeDefined();
    },
    async open({ plane, group, folder }) {
      const rescued = await cliJson(plane, ['rescue', `widgets.${group}`, '--to', folder, '--yes']);
      expect(rescued).toMatchObject({ code: 0, crds: [{ restored: 1, relinked: 1 }] });
      await expectOwner(plane, group, { dependent: true });
    },
  },
  {
    name: 'a restore that was killed while the schema was loosened',
    group: 'loosened.example.com',
    since: '0.2.0',
    async store({ plane, group, folder, released, kill }) {
      const { crd, name } = await ownerIn(plane, group);
      await approve(plane, setVersions(plane, crd, this.tight));
      await must(setVersions(plane, crd, this.tight));
      await released('backup', name, '--to', folder);
      await forceDelete(plane, crd);
      await kill(['restore', folder, '--yes'], (url) => url.includes('/db/status'));
      expect(await annotationOf(plane, crd, 'loosened')).toBeDefined();
    },
    async open({ plane, group, folder }) {
      expect(await restore(plane, folder)).toMatchObject({ crds: [{ restored: 1, failures: [] }] });
      await expectOwner(plane, group);
      expect((await getCrd(plane, crdIn(group))).spec.versions).toEqual(this.tight);
      expect(await annotationOf(plane, crdIn(group), 'loosened')).toBeUndefined();
    },
    tight: [version('v1', object({ size: { type: 'integer', maximum: 2 } }), WITH_STATUS)],
  },
  {
    name: 'the snapshot of a delete',
    group: 'deleted.example.com',
    since: '0.2.0',
    store: async ({ plane, group }) => forceDelete(plane, (await ownerIn(plane, group)).crd),
    async open({ plane, group, folder }) {
      expect(await cliJson(plane, ['snapshots', `widgets.${group}`, '--to', folder])).toMatchObject({
        snapshots: [{ operation: 'delete', user: 'admin', complete: true, objects: 1 }],
        backup: { objects: 1 },
      });
      expect(await undo(plane, group)).toMatchObject({ code: 0 });
      await expectOwner(plane, group);
    },
  },
  {
    name: 'the snapshot of a denied delete',
    group: 'denied.example.com',
    since: '0.2.0',
    async store({ plane, group, released }) {
      const crd = await withWidgets(plane, crdIn(group), { kept: TEXT }, { kept: 'b' });
      expectDenied(await deleteCrd(plane, crd));
      await untilSnapshot(released, crd);
      await plane.api.text({ method: 'DELETE', path: objectPath(crd, objectOf(crd, 'w0')) });
    },
    async open({ plane, group }) {
      expect(await undo(plane, group)).toMatchObject({ code: 0 });
      await untilSpecs(plane, crdIn(group), [{ kept: TEXT }, { kept: 'b' }]);
    },
  },
  {
    name: 'the snapshot of an update',
    group: 'updated.example.com',
    since: '0.2.0',
    async store({ plane, group }) {
      const crd = await withWidgets(plane, crdIn(group), { kept: 'before', dropped: TEXT });
      await approve(plane, setVersions(plane, crd, NARROW));
      await must(setVersions(plane, crd, NARROW));
      await untilSpecs(plane, crd, [{ kept: 'before' }]);
      await edit(plane, crd, 'w0', { kept: 'after' });
    },
    async open({ plane, group }) {
      expect(await undo(plane, group)).toMatchObject({ code: 0 });
      await untilSpecs(plane, crdIn(group), [{ kept: 'after', dropped: TEXT }]);
    },
  },
  {
    name: 'a snapshot that builds on another',
    group: 'caught-up.example.com',
    since: '0.2.0',
    async store({ plane, group, released, stall }) {
      const crd = await withWidgets(plane, crdIn(group), { kept: 'a' }, { kept: 'b' });
      await approve(plane, deleteCrd(plane, crd, '--dry-run=server'));
      const resume = stall((url) => url.includes(`/apis/${group}/`) && !/limit=3\b/.test(url));
      expectDenied(await deleteCrd(plane, crd), 'snapshot-failed');
      resume();
      await untilSnapshot(released, crd);
      await edit(plane, crd, 'w0', { kept: 'edited' });
      await plane.api.text({ method: 'DELETE', path: objectPath(crd, objectOf(crd, 'w1')) });
      await must(deleteCrd(plane, crd));
      expect(await released('snapshots', crd.metadata.name, '--output=json')).toContain('"base"');
    },
    async open({ plane, group }) {
      const { snapshots } = await cliJson(plane, ['snapshots', `widgets.${group}`]);
      const { id } = snapshots.find(({ base }) => base);
      await must(cli(plane, ['undo', `widgets.${group}`, '--snapshot', id, '--yes']));
      // The object that went between the two tries belongs to the same loss, and comes back from the base.
      await untilSpecs(plane, crdIn(group), [{ kept: 'edited' }, { kept: 'b' }]);
    },
  },
];

const untilSnapshot = (released, crd) =>
  waitFor('a snapshot', async () => {
    const { snapshots } = JSON.parse(await released('snapshots', crd.metadata.name, '--output=json'));
    return snapshots.some(({ complete }) => complete);
  });
