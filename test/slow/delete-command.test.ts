import { readdirSync } from 'node:fs';
import { describe, test } from 'vitest';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { must, run, waitFor } from '../../scripts/control-plane/process.ts';
import { findCrd } from '../../src/cluster/crds.ts';
import { accountWith, cli, cliJson, scratch } from '../support/cli.ts';
import { createCrd, createObject, listObjects, mergePatch, objectPath } from '../support/cluster.ts';
import { object, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import {
  afterWrites,
  annotationsOf,
  collectorCaughtUp,
  createCore,
  createOwner,
  createService,
  deleteOwner,
  expectWhole,
  find,
  killAt,
  ownedBy,
  throughRelay,
} from '../support/owners.ts';
import { approvalIn, deleteCrd, expectDenied, expectIntact, setVersions } from '../support/verdicts.ts';

const plane = useGuard({ controllers: true });

/** The writes of a delete that keeps one dependent, in order. */
const STEPS = ['detaching', 'approving', 'deleting', 'withdrawing the approval'];

const deleting = (name, folder) => ['delete', name, '--to', folder, '--keep-dependents', '--yes'];
const restore = (folder) => cliJson(plane, ['restore', folder, '--yes']);

async function watchedOwner(options) {
  const made = await createOwner(plane, options);
  await collectorCaughtUp(plane, made.crd);
  return made;
}

describe.concurrent('delete', { timeout: 300_000 }, () => {
  test('works as the denial prints it, and restore links the dependents again', async ({ expect }) => {
    const made = await watchedOwner();
    const grandchild = await createCore(plane, 'configmaps', ownedBy(made.secret));
    const [printed] = expectDenied(await deleteCrd(plane, made.crd)).match(/(?<=crd-keeper )delete .*/);
    const cwd = scratch(plane);
    // `script` gives it the terminal that a paste has.
    const pasted = ['-qec', `'${process.execPath}' '${MAIN}' ${printed}`, '/dev/null'];
    const { code, stdout } = await run('script', pasted, { cwd, input: 'y\n', env: { KUBECONFIG: plane.kubeconfig } });

    expect(stdout).toContain('First detach 1 Secret');
    expect([code, await findCrd(plane.api, made.name)]).toEqual([0, undefined]);
    expect((await find(plane, made.secret)).metadata.ownerReferences).toBeUndefined();
    const [, path] = stdout.match(/To bring it back: crd-keeper restore (\S+)/);
    expect(await cliJson(plane, ['restore', path, '--yes'], { cwd })).toMatchObject({
      code: 0,
      crds: [{ restored: 1, relinked: 1, lostDependents: { total: 0 }, differences: [], notes: [] }],
    });
    await expectWhole(plane, made);
    expect(await find(plane, grandchild)).toBeDefined();
  });

  test('with --collect-dependents, says what is lost, and so do backup and restore', async ({ expect }) => {
    const { name, owner, secret } = await watchedOwner();
    const grandchild = await createCore(plane, 'configmaps', ownedBy(secret));
    const shared = await createCore(plane, 'configmaps', ownedBy(owner, await createCore(plane, 'configmaps')));
    const folder = scratch(plane);
    const lost = '1 ConfigMap, 1 Secret';
    const collecting = ['delete', name, '--to', folder, '--collect-dependents'];

    const saved = await must(cli(plane, ['backup', name, '--to', scratch(plane)]));
    expect(saved).toContain(`no copy holds these dependents: ${lost}`);
    expect(await must(cli(plane, [...collecting, '--dry-run']))).toContain(lost);
    expect(readdirSync(folder)).toEqual([]);
    expect(await must(cli(plane, [...collecting, '--yes']))).toContain(`deletes ${lost} too`);
    // Once the CRD is gone, the collector may look for the owner only when the kind is served again.
    await plane.api.text({ method: 'DELETE', path: secret.path }).catch(() => {});
    await waitFor('the dependents to go', async () => !(await find(plane, grandchild)));

    const { stdout } = await cli(plane, ['restore', folder, '--yes']);
    expect(stdout).toContain('2 dependents gone');
    expect(stdout).toContain(`the objects owned ${lost}, and no copy holds those`);
    expect((await find(plane, shared)).metadata.ownerReferences).toHaveLength(2);
  });

  test('keeps a dependent whose second owner goes with the CRD, and leaves another to its living owner', async ({
    expect,
  }) => {
    const made = await watchedOwner();
    const [workload, other] = [await createService(plane, made.owner), await createCore(plane, 'configmaps')];
    const shared = await Promise.all(
      [workload, other].map((second) => createCore(plane, 'secrets', ownedBy(made.owner, second))),
    );
    const folder = scratch(plane);
    expect(await must(cli(plane, ['delete', made.name, '--to', folder, '--yes']))).toContain('cluster: 3 Secrets');
    await deleteOwner(plane, workload, shared);
    const owners = async () => (await find(plane, shared[1])).metadata.ownerReferences.map(({ name }) => name);
    expect(await owners()).toEqual([other.metadata.name]);

    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ relinked: 3 }] });
    await expectWhole(plane, { ...made, secret: shared[0] });
    expect(await owners()).toEqual([other.metadata.name, 'db']);
  });

  test('keeps a dependent of two deleted CRDs until both are restored', async ({ expect }) => {
    const both = await Promise.all([watchedOwner(), watchedOwner()]);
    const shared = await createCore(plane, 'secrets', ownedBy(both[0].owner, both[1].owner));
    const folder = scratch(plane);
    await must(cli(plane, ['delete', ...both.map(({ name }) => name), '--to', folder, '--yes']));
    const owners = async () => (await find(plane, shared)).metadata.ownerReferences.map(({ name }) => name);

    expect(await restore(`${folder}/${both[0].name}`)).toMatchObject({ code: 0 });
    expect(await owners()).toEqual(['kube-public', 'db']);
    expect(await restore(`${folder}/${both[1].name}`)).toMatchObject({ code: 0 });
    expect(await owners()).toEqual(['db', 'db']);
  });

  test('makes these writes and no others, and undo links the dependents too', async ({ expect }) => {
    const made = await watchedOwner();
    const result = await throughRelay(plane, (options) => cliJson(plane, deleting(made.name, scratch(plane)), options));
    expect(result).toMatchObject({ code: 0, crds: [{ gone: true, detached: { total: 1 } }] });
    expect(result.writes, result.writes.join('\n')).toHaveLength(STEPS.length);
    await must(cli(plane, ['undo', made.name, '--yes']));
    await expectWhole(plane, made);
  });

  test.for(['saving', ...STEPS])('can be run again after a kill while %s', async (step, { expect }) => {
    const made = await watchedOwner();
    const folder = scratch(plane);
    const saving = (url) => url.includes(made.crd.spec.group) && readdirSync(folder).length > 0;
    await killAt(plane, deleting(made.name, folder), step === 'saving' ? saving : afterWrites(STEPS.indexOf(step)));

    expect(await cliJson(plane, deleting(made.name, folder))).toMatchObject({ code: 0, crds: [{ gone: true }] });
    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ restored: 1, relinked: 1 }] });
    await expectWhole(plane, made);
  });

  test('can be given up after detaching', async ({ expect }) => {
    const made = await watchedOwner();
    const folder = scratch(plane);
    await killAt(plane, deleting(made.name, folder), afterWrites(1));
    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ unchanged: 1, relinked: 1 }] });
    await expectWhole(plane, made);
  });

  test('saves an object and a dependent that appear meanwhile', async ({ expect }) => {
    const made = await watchedOwner();
    const folder = scratch(plane);
    const isFirstWrite = afterWrites(0);
    const late = [];
    const interfere = async (url, method) => {
      if (late.length > 0 || !isFirstWrite(url, method)) return;
      const owner = await createObject(plane, made.crd, objectOf(made.crd, 'late'));
      late.push(await createCore(plane, 'secrets', ownedBy(owner)));
    };
    await throughRelay(plane, (options) => cliJson(plane, deleting(made.name, folder), options), interfere);
    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ restored: 2, relinked: 2 }] });
    await expectWhole(plane, made);
    expect((await find(plane, late[0])).metadata).toMatchObject(ownedBy((await listObjects(plane, made.crd))[1]));
  });

  test.for([
    ['together', (owners) => [owners]],
    ['owners first', (owners, parent, child) => [parent, child].map((name) => `${owners}/${name}`)],
    ['owners last', (owners, parent, child) => [child, parent].map((name) => `${owners}/${name}`)],
  ])('keeps the links between two CRDs that are both deleted, and restored %s', async ([, order], { expect }) => {
    const [made, children] = await Promise.all([watchedOwner(), createCrd(plane, widgets())]);
    await createObject(plane, children, objectOf(children, 'child', { metadata: ownedBy(made.owner) }));
    const folder = scratch(plane);
    const names = [made.name, children.metadata.name];
    for (const name of names) await must(cli(plane, deleting(name, folder)));
    for (const path of order(folder, ...names)) expect(await restore(path)).toMatchObject({ code: 0 });

    const [[owner], [{ metadata }]] = [await listObjects(plane, made.crd), await listObjects(plane, children)];
    expect([metadata.ownerReferences, metadata.annotations]).toEqual([ownedBy(owner).ownerReferences, undefined]);
  });

  test('says what holds the CRD, and rescue takes the whole delete back', async ({ expect }) => {
    const made = await watchedOwner({ finalizers: ['example.com/cleanup'] });
    await createObject(plane, made.crd, objectOf(made.crd, 'unheld'));
    const folder = scratch(plane);
    const output = await must(cli(plane, deleting(made.name, folder)));
    expect(output).toContain('still Terminating, held by finalizers on 1 Widget: example.com/cleanup');
    const [rescue] = output.match(/(?<=crd-keeper )rescue .*/);
    expect(await cliJson(plane, [...rescue.split(' '), '--yes'])).toMatchObject({ code: 0, crds: [{ restored: 2 }] });
    await expectWhole(plane, made);
  });

  test('changes nothing for a user who cannot search or detach the dependents', async ({ expect }) => {
    const { crd, name, secret } = await createOwner(plane);
    const rules = [{ apiGroups: ['apiextensions.k8s.io', crd.spec.group], resources: ['*'], verbs: ['*'] }];
    const reading = { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] };
    const folder = scratch(plane);
    const blind = { kubeconfig: await accountWith(plane, 'blind', rules) };
    const reader = { kubeconfig: await accountWith(plane, 'reader', [...rules, reading]) };

    const refusal = (text) => ({ code: 2, stderr: expect.stringMatching(text) });
    expect(await cli(plane, deleting(name, folder), blind)).toMatchObject(refusal(/you may not list.*--skip-unlisted/));
    expect(await cli(plane, deleting(name, folder), reader)).toMatchObject(refusal(/cannot detach Secret default\//));
    expect([readdirSync(folder), (await find(plane, secret)).metadata]).toEqual([[], secret.metadata]);
    await expectIntact(plane, crd, 1);
    const saved = await must(cli(plane, ['backup', name, '--to', folder], blind));
    expect(saved).toContain('dependents may have been missed, because you may not list');
  });

  test('and restore bring back an object that no write could change, past the server', async ({ expect }) => {
    const spec = object({ size: { type: 'integer' } });
    const crd = await createCrd(plane, widgets([version('v1', spec)]));
    const item = await createObject(plane, crd, objectOf(crd, 'big', { spec: { size: 50 } }));
    const root = object({ spec }, { 'x-kubernetes-validations': [{ rule: 'self.spec.size < 10' }] });
    const strict = [version('v1', spec, { schema: { openAPIV3Schema: root } })];
    await must(plane.kubectl(approvalIn(expectDenied(await setVersions(plane, crd, strict)))));
    await must(setVersions(plane, crd, strict));
    const folder = scratch(plane);
    await must(cli(plane, deleting(crd.metadata.name, folder)));

    expect(await restore(folder)).toMatchObject({ code: 0, crds: [{ restored: 1, failures: [] }] });
    const { metadata, spec: restored } = await findCrd(plane.api, crd.metadata.name);
    expect([annotationsOf(metadata), restored.versions]).toEqual([{}, strict]);
    expect(await listObjects(plane, crd)).toMatchObject([{ spec: { size: 50 } }]);
    const edit = () => mergePatch(plane, objectPath(crd, item), { spec: { size: 51 } }, { dryRun: 'All' });
    await waitFor('the schema to be in force', () =>
      edit().then(
        () => false,
        ({ code }) => code === 422,
      ),
    );
  });
});
