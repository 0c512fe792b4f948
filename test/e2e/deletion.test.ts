import { describe, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { connect } from '../../src/client/api.ts';
import { ifFound } from '../../src/client/errors.ts';
import { CRDS, collectionPath } from '../../src/client/paths.ts';
import { createCrd, getCrd, listObjects, mergePatch, objectPath } from '../support/cluster.ts';
import { startConverter } from '../support/converter.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import {
  approvalIn,
  deleteCrd,
  eventually,
  expectAdmitted,
  expectDenied,
  expectIntact,
  patchCrd,
  setVersions,
} from '../support/verdicts.ts';

const plane = useGuard({ controllers: true });
const HELD = { metadata: { finalizers: ['example.com/hold'] } };

async function populated(crd = widgets(), count = 1, fields = {}) {
  const objects = Array.from({ length: count }, (_, i) => objectOf(crd, `w${i}`, fields));
  await createCrd(plane, crd, objects);
  return crd;
}

const isGone = async (crd) => !(await ifFound(getCrd(plane, crd)));
const approveDelete = async (crd) => must(plane.kubectl(approvalIn((await deleteCrd(plane, crd)).stderr)));

describe.concurrent('deleting a CRD', () => {
  test('with objects is denied, with the count, names and the way forward', async () => {
    const crd = await populated(widgets(), 12);
    const { name } = crd.metadata;
    const reason = `deleting ${name} would destroy 12 Widgets (default/w0, default/w1, default/w10 and 9 more) [objects-deleted]`;
    const seen = expectDenied(await deleteCrd(plane, crd));
    expect(seen).toContain(`denied the request: ${reason}\nAn upgrade needs no delete. To delete it with a copy:`);
    expect(seen.trim().split('\n')).toHaveLength(4);
    expect(seen).not.toContain('Warning:');
    await expectIntact(plane, crd, 12);
  });

  test('is denied however kubectl is asked', async () => {
    const crd = await populated();
    for (const flags of [['--cascade=orphan'], ['--force', '--grace-period=0'], ['--dry-run=server']]) {
      expectDenied(await deleteCrd(plane, crd, ...flags), 'objects-deleted');
    }
    expectDenied(await plane.kubectl(['replace', '--force', '-f', '-'], JSON.stringify(crd)), 'objects-deleted');
    await expectIntact(plane, crd, 1);
  });

  test('in a collection delete is denied', async () => {
    const crd = await populated(widgets(undefined, { metadata: { labels: { batch: 'one' } } }));
    const request = plane.api.json({ method: 'DELETE', path: CRDS, query: { labelSelector: 'batch=one' } });
    await expect(request).rejects.toMatchObject({ code: 403, message: expect.stringContaining('[objects-deleted]') });
    await expectIntact(plane, crd, 1);
  });

  test('by the garbage collector is denied, and happens once it is approved', async () => {
    const owner = JSON.parse(
      await must(plane.kubectl(['create', 'clusterrole', 'owner', '--verb=get', '--resource=pods', '-o=json'])),
    );
    const ownerReferences = [
      { apiVersion: owner.apiVersion, kind: owner.kind, name: 'owner', uid: owner.metadata.uid },
    ];
    const crd = await populated(widgets(undefined, { metadata: { ownerReferences } }));
    expect(expectDenied(await deleteCrd(plane, crd, '--dry-run=server'))).not.toContain('garbage collector');

    await must(plane.kubectl(['delete', 'clusterrole', 'owner']));
    const events = ['get', 'events', `--field-selector=involvedObject.name=${crd.metadata.name}`];
    await eventually(
      () => must(plane.kubectl(events)),
      (it) => it.toContain('[objects-deleted]'),
    );
    await expectIntact(plane, crd, 1);
    const seen = expectDenied(await deleteCrd(plane, crd, '--dry-run=server'));
    expect(seen).toContain('the garbage collector will delete it as soon as it is approved');
    await must(plane.kubectl(approvalIn(seen)));
    await eventually(
      () => isGone(crd),
      (it) => it.toBe(true),
    );
  });

  test('with cluster-scoped objects is denied', async () => {
    const crd = await populated(widgets(undefined, { scope: 'Cluster' }));
    expect(expectDenied(await deleteCrd(plane, crd))).toContain('would destroy 1 Widget (w0) [objects-deleted]');
    await expectIntact(plane, crd, 1);
  });

  test('whose only object is terminating is denied', async () => {
    const crd = await populated(widgets(), 1, HELD);
    await plane.api.json({ method: 'DELETE', path: objectPath(crd, objectOf(crd, 'w0')) });
    expectDenied(await deleteCrd(plane, crd), 'objects-deleted');
    await expectIntact(plane, crd, 1);
  });

  test('with no served version is denied, and serving one again is a repair', async () => {
    const crd = await populated();
    const unserve = () => setVersions(plane, crd, [version('v1', FREE_FORM, { served: false })]);
    await must(plane.kubectl(approvalIn(expectDenied(await unserve(), 'served-version-dropped'))));
    await must(unserve());
    const seen = expectDenied(await deleteCrd(plane, crd), 'check-incomplete');
    const [, patch] = seen.match(/^To serve a version again: {2}kubectl patch crd \S+ --type=json -p '(.*)'$/m);
    expectAdmitted(await plane.kubectl(['patch', 'crd', crd.metadata.name, '--type=json', '-p', patch]));
    await expectIntact(plane, crd, 1);
  });

  test('whose storage version is not served is counted through another', async () => {
    const versions = [version('v1', FREE_FORM, { served: false }), version('v2', FREE_FORM, { storage: false })];
    const crd = await populated(widgets(versions), 2, { at: 'v2' });
    expect(expectDenied(await deleteCrd(plane, crd), 'objects-deleted')).toContain('2 Widgets');
    await expectIntact(plane, crd, 2);
  });

  test.for(['dead', 'hanging'])('with a %s conversion webhook is counted at the stored version', async (state) => {
    const converter = await startConverter();
    const versions = (storage) => ['v1', 'v2'].map((name) => version(name, FREE_FORM, { storage: name === storage }));
    const crd = await populated(widgets(versions('v1'), { conversion: converter.conversion }), 2);
    const empty = await populated(widgets(versions('v2'), { conversion: converter.conversion }), 0);
    await must(setVersions(plane, crd, versions('v2')));
    converter.state = state;
    expect(expectDenied(await deleteCrd(plane, crd), 'objects-deleted')).toContain('2 Widgets');
    expectAdmitted(await deleteCrd(plane, empty));
    await expectIntact(plane, crd, 2, 'v1');
    converter.stop();
  });

  test.for([
    ['dead', /\[objects-deleted\]/],
    // With etcd 3.5 a warm watch cache answers the list, and needs no conversion for it.
    ['hanging', /\[check-incomplete\]|1 Widget \(default\/w0\) \[objects-deleted\]/],
  ])('that can only be read through a %s conversion webhook is denied in time', async ([state, reason]) => {
    const converter = await startConverter();
    const versions = [version('v1', FREE_FORM, { served: false }), version('v2', FREE_FORM, { storage: false })];
    const crd = await populated(widgets(versions, { conversion: converter.conversion }), 1, { at: 'v2' });
    converter.state = state;
    expect(expectDenied(await deleteCrd(plane, crd))).toMatch(reason);
    converter.state = 'working';
    await expectIntact(plane, crd, 1);
    converter.stop();
  });

  test('that was never established is admitted, and leaves the one it clashed with alone', async () => {
    const crd = await populated();
    const { group } = crd.spec;
    const names = { plural: 'gadgets', kind: 'Widget' };
    const clash = widgets(undefined, { group, names, metadata: { name: `gadgets.${group}` } });
    await plane.api.json({ method: 'POST', path: CRDS, body: clash });
    expectAdmitted(await deleteCrd(plane, clash));
    await expectIntact(plane, crd, 1);
  });

  test('is admitted at once after it was created, and with a snapshot once its held caller has deleted the last object', async () => {
    const [fresh, crd] = [widgets(), await populated()];
    await createCrd(plane, fresh);
    await plane.api.json({ method: 'DELETE', path: `${CRDS}/${fresh.metadata.name}` });
    expectDenied(await deleteCrd(plane, crd), 'objects-deleted');
    const last = () => plane.kubectl(['delete', crd.metadata.name, 'w0']);
    const [, lift] = /keeps you from deleting its objects too.*run: kubectl (.*)/.exec((await last()).stderr);
    await must(plane.kubectl(lift.split(' ')));
    await must(last());
    expect(expectAdmitted(await deleteCrd(plane, crd))).toMatch(
      /crd-keeper undo .*are held until .*crd-keeper release/s,
    );
    await eventually(
      async () => [await isGone(fresh), await isGone(crd)],
      (it) => it.toEqual([true, true]),
    );
  });

  test('with a property named __proto__ is judged like any other', async () => {
    const spec = object(JSON.parse('{"__proto__":{"type":"string"},"constructor":{"type":"object"}}'));
    const crd = await populated(widgets([version('v1', spec)]));
    expectDenied(await deleteCrd(plane, crd), 'objects-deleted');
    await expectIntact(plane, crd, 1);
  });

  test("cannot be cut short by removing the cleanup finalizer, but the API server's own removal goes through", async () => {
    const crd = await populated(widgets(), 1, HELD);
    await approveDelete(crd);
    await must(deleteCrd(plane, crd, '--wait=false'));
    expectAdmitted(await deleteCrd(plane, crd, '--wait=false'));
    for (const flags of [[], ['--subresource=status']]) {
      expectDenied(await patchCrd(plane, crd, { metadata: { finalizers: null } }, ...flags), 'cleanup-skipped');
    }
    expect(await listObjects(plane, crd)).toHaveLength(1);
    await mergePatch(plane, objectPath(crd, objectOf(crd, 'w0')), { metadata: { finalizers: null } });
    await eventually(
      () => isGone(crd),
      (it) => it.toBe(true),
    );
  });
});

describe('when the guard cannot list', () => {
  const apply = (...items) =>
    must(plane.kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items })));
  const dryDelete = async (crd) => (await deleteCrd(plane, crd, '--dry-run=server')).stderr;

  test('for lack of permission, the denial names it', async () => {
    const crd = await populated();
    await must(plane.kubectl(['delete', 'clusterrole', 'crd-keeper-objects']));
    await eventually(
      () => dryDelete(crd),
      (it) => it.toContain(`the permission to list ${crd.metadata.name} is missing`),
    );
    expectDenied(await deleteCrd(plane, crd), 'check-incomplete');
    await expectIntact(plane, crd, 1);
    await plane.installed.apply();
    await eventually(
      () => dryDelete(crd),
      (it) => it.toContain('[objects-deleted]'),
    );
  });

  test('because the API server answers 429, it denies, and retries until the throttling ends', async () => {
    const [crd, empty] = await Promise.all([populated(), populated(widgets(), 0)]);
    const apiVersion = 'flowcontrol.apiserver.k8s.io/v1';
    const metadata = { name: 'starved' };
    const limited = { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } };
    const subjects = [{ kind: 'ServiceAccount', serviceAccount: { name: 'crd-keeper', namespace: 'crd-keeper' } }];
    const resourceRules = [{ verbs: ['list'], apiGroups: ['*'], resources: ['widgets'], clusterScope: true }];
    const schema = {
      matchingPrecedence: 2,
      priorityLevelConfiguration: metadata,
      rules: [{ subjects, resourceRules }],
    };
    await apply(
      { apiVersion, kind: 'PriorityLevelConfiguration', metadata, spec: { type: 'Limited', limited } },
      { apiVersion, kind: 'FlowSchema', metadata, spec: schema },
    );
    // A priority level always has one seat. A list that hangs in conversion holds it.
    const converter = await startConverter();
    const versions = [version('v1'), version('v2', FREE_FORM, { storage: false })];
    // It hangs from the start, or the watch cache could convert the object and then answer by itself.
    converter.state = 'hanging';
    const slow = await populated(widgets(versions, { conversion: converter.conversion }));
    const list = { path: collectionPath(slow, 'v2'), query: { limit: 1 } };
    const asGuard = connect({ kubeconfig: plane.installed.kubeconfig });
    const holding = (async () => {
      while (converter.state === 'hanging') await asGuard.text(list).catch(() => {});
    })();
    await eventually(
      () => dryDelete(crd),
      (it) => it.toMatch(/throttling.*\[check-incomplete\]/),
    );

    const rejected = async () =>
      (await must(plane.kubectl(['get', '--raw=/metrics']))).match(
        /^apiserver_flowcontrol_rejected_requests_total.*starved.*$/m,
      )[0];
    const before = await rejected();
    const deleting = deleteCrd(plane, empty);
    await eventually(rejected, (it) => it.not.toBe(before));
    converter.state = 'dead';
    converter.stop();
    await holding;
    expectAdmitted(await deleting);
    await expectIntact(plane, crd, 1);
  });
});
