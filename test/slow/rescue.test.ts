import { readdirSync } from 'node:fs';
import { describe, test } from 'vitest';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { crdPath } from '../../src/client/paths.ts';
import { findCrd } from '../../src/cluster/crds.ts';
import { accountWith, cli, cliJson, scratch } from '../support/cli.ts';
import { createCrd, createObject, listObjects, mergePatch, objectPath } from '../support/cluster.ts';
import { startConverter } from '../support/converter.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import {
  afterWrites,
  collectorCaughtUp,
  createCore,
  createOwner,
  deleteOwner,
  expectWhole,
  find,
  killAt,
  ownedBy,
  throughRelay,
  WITH_STATUS,
  withoutNamespaces,
} from '../support/owners.ts';
import { untilGone } from '../support/snapshots.ts';
import { approvalIn, deleteCrd, expectDenied, setVersions } from '../support/verdicts.ts';

const plane = useGuard({ controllers: true });

const finalizers = ['example.com/cleanup'];
/** The writes of a rescue of one object with one dependent, in order. */
const STEPS = [
  'detaching',
  'marking the CRD',
  'releasing the object',
  'releasing the CRD',
  'creating the CRD',
  'creating the object',
  'writing its status',
  'finishing the object',
  'finishing the CRD',
  'linking',
  'ending the hold',
];

const rescuing = (name, folder) => ['rescue', name, '--to', folder, '--yes'];

async function terminate(crd) {
  await must(plane.kubectl(approvalIn(expectDenied(await deleteCrd(plane, crd)))));
  await must(deleteCrd(plane, crd, '--wait=false'));
}

/** The API server cleans up only five CRDs at a time, so the object is deleted here without waiting for its turn. */
async function stuckOwner(prepare = undefined) {
  const made = await createOwner(plane, { finalizers });
  await prepare?.(made);
  await collectorCaughtUp(plane, made.crd);
  await terminate(made.crd);
  await plane.api.text({ method: 'DELETE', path: objectPath(made.crd, made.owner) });
  return made;
}

describe.concurrent('rescue', { timeout: 400_000 }, () => {
  test('takes back a Terminating CRD with its objects and what they own', async ({ expect }) => {
    const made = await stuckOwner();
    const folder = scratch(plane);
    const plan = await must(cli(plane, [...rescuing(made.name, folder), '--dry-run']));
    expect(plan).toMatch(/release the CRD and 1 Widget.*detach 1 Secret.*Stop the controller/s);
    expect(readdirSync(folder)).toEqual([]);

    let conflict: Promise<unknown> | undefined;
    const writeHoldsFirst = (url, method) => {
      if (method !== 'PATCH' || !url.includes('/serviceaccounts/')) return undefined;
      conflict ??= mergePatch(plane, url.replace(/\?.*/, ''), { metadata: { labels: { written: 'first' } } });
      return conflict;
    };
    const result = await throughRelay(plane, (via) => cli(plane, rescuing(made.name, folder), via), writeHoldsFirst);
    expect([result.code, await conflict]).toEqual([0, expect.anything()]);
    expect(result.writes, result.writes.join('\n')).toHaveLength(STEPS.length);
    expect(result.stdout).toMatch(/Stop the controller.*1 restored.*1 dependent linked again.*The rescue is complete/s);
    await expectWhole(plane, made);
    expect(await cliJson(plane, rescuing(made.name, folder))).toMatchObject({ code: 0, crds: [{ unchanged: 1 }] });
  });

  test.for(['saving', ...STEPS])('can be run again after a kill while %s', async (step, { expect }) => {
    const made = await stuckOwner();
    const folder = scratch(plane);
    const saving = (url) => url.includes(made.crd.spec.group) && readdirSync(folder).length > 0;
    await killAt(plane, rescuing(made.name, folder), step === 'saving' ? saving : afterWrites(STEPS.indexOf(step)));
    expect(await cliJson(plane, rescuing(made.name, folder))).toMatchObject({ code: 0, crds: [{ failures: [] }] });
    await expectWhole(plane, made);
  });

  test('keeps a dependent whose second owner goes while it is detached', async ({ expect }) => {
    const other = await createCore(plane, 'configmaps');
    const made = await stuckOwner(({ secret, owner }) =>
      mergePatch(plane, secret.path, { metadata: ownedBy(owner, other) }),
    );
    const folder = scratch(plane);
    await killAt(plane, rescuing(made.name, folder), afterWrites(STEPS.indexOf('marking the CRD')));
    await deleteOwner(plane, other, [made.secret]);
    expect(await cliJson(plane, rescuing(made.name, folder))).toMatchObject({ code: 0, crds: [{ relinked: 1 }] });
    await expectWhole(plane, made);
  });

  test('finishes if the CRD goes while a second run is under way', async ({ expect }) => {
    const made = await stuckOwner();
    const folder = scratch(plane);
    await killAt(plane, rescuing(made.name, folder), afterWrites(STEPS.indexOf('releasing the object')));
    let going: Promise<void> | undefined;
    const letItGo = async () => {
      await mergePatch(plane, objectPath(made.crd, made.owner), { metadata: { finalizers: null } });
      await untilGone(plane, made.crd);
    };
    const atFirstList = (url) => {
      if (url.startsWith(`/apis/${made.crd.spec.group}/`)) going ??= letItGo();
      return going;
    };
    const result = await throughRelay(plane, (via) => cliJson(plane, rescuing(made.name, folder), via), atFirstList);
    expect(result).toMatchObject({ code: 0, crds: [{ restored: 1, relinked: 1 }] });
    await expectWhole(plane, made);
  });

  test('keeps the objects that an interrupted run released, and insists on its folder', async ({ expect }) => {
    const made = await stuckOwner(({ crd }) =>
      createObject(plane, crd, objectOf(crd, 'other', { metadata: { finalizers } })),
    );
    const folder = scratch(plane);
    await killAt(plane, rescuing(made.name, folder), afterWrites(STEPS.indexOf('releasing the object')));
    await mergePatch(plane, objectPath(made.crd, made.owner), { metadata: { finalizers: null } });

    const elsewhere = await cli(plane, rescuing(made.name, scratch(plane)));
    expect(elsewhere).toMatchObject({ code: 2, stderr: expect.stringContaining(folder) });
    expect(await cliJson(plane, rescuing(made.name, folder))).toMatchObject({ code: 0, crds: [{ restored: 2 }] });
    await expectWhole(plane, made);
  });

  test('releases an object whose schema refuses every write', async ({ expect }) => {
    const spec = object({ size: { type: 'integer' } });
    const root = object({ spec, status: FREE_FORM }, { 'x-kubernetes-validations': [{ rule: 'self.spec.size > 10' }] });
    const strict = [version('v1', spec, { ...WITH_STATUS, schema: { openAPIV3Schema: root } })];
    const made = await stuckOwner(async (stuck) => {
      await must(plane.kubectl(approvalIn(expectDenied(await setVersions(plane, stuck.crd, strict)))));
      await must(setVersions(plane, stuck.crd, strict));
      stuck.crd.spec.versions = strict;
    });
    expect(await cliJson(plane, rescuing(made.name, scratch(plane)))).toMatchObject({
      code: 0,
      crds: [{ restored: 1 }],
    });
    await expectWhole(plane, made);
  });

  test('finds dependents whose conversion webhook went down with the controller', async ({
    expect,
    onTestFinished,
  }) => {
    const converter = await startConverter();
    onTestFinished(converter.stop);
    const versions = [version('v1'), version('v2', FREE_FORM, { storage: false })];
    const children = await createCrd(plane, widgets(versions, { conversion: converter.conversion }));
    const made = await stuckOwner(({ owner }) =>
      createObject(plane, children, objectOf(children, 'a', { metadata: ownedBy(owner) })),
    );
    converter.state = 'dead';
    // A change of the spec empties the API server's cache of converted objects.
    await mergePatch(plane, crdPath(children.metadata.name), { spec: { names: { shortNames: ['wd'] } } });
    await waitFor('v2 to fail', () =>
      listObjects(plane, children, 'v2').then(
        () => false,
        ({ code }) => code === 500,
      ),
    );

    const result = await cliJson(plane, rescuing(made.name, scratch(plane)));
    converter.state = 'working';
    expect(result).toMatchObject({ code: 0, crds: [{ relinked: 2 }] });
    await expectWhole(plane, made);
    const [owner] = await listObjects(plane, made.crd);
    expect(await listObjects(plane, children)).toMatchObject([{ metadata: ownedBy(owner) }]);
  });

  test.for(['first', 'last'])(
    'keeps the links between two stuck CRDs, with the owners rescued %s',
    async (when, { expect }) => {
      const children = await createCrd(plane, widgets());
      const made = await stuckOwner(({ owner }) =>
        createObject(plane, children, objectOf(children, 'a', { metadata: { finalizers, ...ownedBy(owner) } })),
      );
      await terminate(children);
      const names = [made.name, children.metadata.name];
      for (const name of when === 'first' ? names : names.reverse()) {
        const result = await cliJson(plane, rescuing(name, scratch(plane)));
        expect(result).toMatchObject({ code: 0, crds: [{ lostDependents: { total: 0 } }] });
      }
      await expectWhole(plane, made);
      const [[owner], [{ metadata }]] = [await listObjects(plane, made.crd), await listObjects(plane, children)];
      expect([metadata.ownerReferences, metadata.annotations]).toEqual([ownedBy(owner).ownerReferences, undefined]);
    },
  );

  test('releases nothing for a user who could not create it again', async ({ expect }) => {
    const made = await stuckOwner();
    const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'patch'] }];
    const kubeconfig = await accountWith(plane, 'no-create', rules);
    expect(await cli(plane, rescuing(made.name, scratch(plane)), { kubeconfig })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('could not be created again'),
    });
    expect((await find(plane, made.secret)).metadata).toEqual(made.secret.metadata);
    expect(await listObjects(plane, made.crd)).toMatchObject([{ metadata: { finalizers } }]);
    await must(cli(plane, rescuing(made.name, scratch(plane))));
  });

  test('releases nothing for a user who may not get the stand-in owner, and says why it is needed', async ({
    expect,
  }) => {
    const other = await createCore(plane, 'configmaps');
    const made = await stuckOwner(({ secret, owner }) =>
      mergePatch(plane, secret.path, { metadata: ownedBy(owner, other) }),
    );
    const kubeconfig = await withoutNamespaces(plane, 'no-namespaces', made.crd);
    expect(await cli(plane, rescuing(made.name, scratch(plane)), { kubeconfig })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('unless the namespace kube-public owns it too, so you must be able to get that'),
    });
    expect((await find(plane, made.secret)).metadata).toMatchObject(ownedBy(made.owner, other));
    expect(await listObjects(plane, made.crd)).toMatchObject([{ metadata: { finalizers } }]);
    await must(cli(plane, rescuing(made.name, scratch(plane))));
  });

  test('leaves alone a CRD that is not being deleted', async ({ expect }) => {
    const { metadata } = await createCrd(plane, widgets());
    const { code, stderr } = await cli(plane, rescuing(metadata.name, scratch(plane)));
    expect([code, stderr]).toEqual([2, expect.stringContaining('is not being deleted')]);
    expect((await findCrd(plane.api, metadata.name)).metadata.uid).toBe(metadata.uid);
  });
});
