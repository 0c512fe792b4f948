import { split } from 'shlex';
import { expect, test } from 'vitest';
import { KUBERNETES_VERSION } from '../../scripts/control-plane/binaries.ts';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { ifFound } from '../../src/client/errors.ts';
import { apiPath, CRDS } from '../../src/client/paths.ts';
import { cli, cliJson } from '../support/cli.ts';
import { createCrd, createObject } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { approvalIn, deleteCrd, eventually, expectDenied, expectIntact } from '../support/verdicts.ts';

const READ = ['approved', 'owned', 'waived', 'young'].map((name) => `${name}.example.com`);
const plane = useGuard({ controllers: true, values: { rbac: { apiGroups: READ } } });

const auditOf = ({ metadata }) => cliJson(plane, ['audit', '--crd', metadata.name]);
const textOf = async ({ metadata }) => (await cli(plane, ['audit', '--crd', metadata.name])).stdout;
const paste = (command) => must(plane.kubectl(split(command).slice(1)));
const dryDelete = (crd) => deleteCrd(plane, crd, '--dry-run=server');

function create(name, metadata = {}) {
  const crd = widgets(undefined, { group: `${name}.example.com`, metadata });
  return createCrd(plane, crd, [objectOf(crd, 'one')]);
}

test.concurrent('an open approval is shown, and the CRD is not called enforced until it is withdrawn', async () => {
  const crd = await create('approved');
  await must(plane.kubectl(approvalIn(expectDenied(await dryDelete(crd), 'objects-deleted'))));
  await must(dryDelete(crd));
  const open = await auditOf(crd);
  expect(open).toMatchObject({
    code: 0,
    crds: [{ protection: 'warn', liftedBy: 'approval' }],
    approvals: [{ crd: crd.metadata.name, operation: 'delete' }],
  });
  expect(await textOf(crd)).toContain(
    `${crd.metadata.name}: its delete is approved until ${open.approvals[0].expires}`,
  );

  await paste(open.approvals[0].command);
  expect(await auditOf(crd)).toMatchObject({ crds: [{ protection: 'enforce' }], approvals: [] });
});

test.concurrent('a waiver is shown while it is in force, and counts only if it lifts a delete', async () => {
  const crd = await create('waived');
  const waiver = (rule, until) => ({ crds: ['*.waived.example.com'], rules: [rule], until, reason: 'Change 4711' });
  const fields = { ...waiver('fields-pruned', '2999-01-01'), paths: ['spec.a'] };
  await plane.setPolicy({ waivers: [fields, waiver('objects-deleted', '2020-01-01')] });
  expect(await auditOf(crd)).toMatchObject({
    crds: [{ protection: 'enforce' }],
    waivers: [fields],
    notes: [expect.stringContaining('ended on 2020-01-01')],
  });

  await plane.setPolicy({ waivers: [fields, waiver('objects-deleted', '2999-01-01')] });
  await must(dryDelete(crd));
  const text = await textOf(crd);
  expect(text).toContain('  fields-pruned on *.waived.example.com, for spec.a, until 2999-01-01: Change 4711\n');
  expect(text).toMatch(/^1 CRD, 0 findings, 2 waivers\..* warn \(waiver\)\n/s);
});

test.concurrent('an owner that hangs on a guarded CRD is found, and the command lets it go', async () => {
  const path = apiPath`/apis/rbac.authorization.k8s.io/v1/clusterroles/owner`;
  await paste('kubectl create clusterrole owner --verb=get --resource=pods');
  const { apiVersion, kind, metadata } = await plane.api.json({ path });
  const crd = await create('owned', {
    ownerReferences: [{ apiVersion, kind, name: 'owner', uid: metadata.uid, blockOwnerDeletion: true }],
  });
  // This returns once the garbage collector runs. It waits only for the dependents that it has seen.
  await paste('kubectl create configmap canary');
  await paste('kubectl delete configmap canary --cascade=foreground');
  await paste('kubectl delete clusterrole owner --cascade=foreground --wait=false');
  await eventually(
    () => paste('kubectl get events -n default'),
    (it) => it.toContain(`deleting ${crd.metadata.name}`),
  );

  const { findings } = await auditOf(crd);
  expect(findings).toMatchObject([{ id: 'owner-stuck', message: expect.stringContaining('ClusterRole owner') }]);
  await paste(findings[0].command);
  await eventually(
    () => ifFound(plane.api.json({ path })),
    (it) => it.toBeUndefined(),
  );
  await expectIntact(plane, crd, 1);
});

// Before 1.31, a placeholder does not keep a CRD from being established.
test.skipIf(KUBERNETES_VERSION.startsWith('1.30'))('a CRD that is not established is found and counted', async () => {
  const clientConfig = { url: 'https://127.0.0.1:1/', caBundle: 'Cg==' };
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
  const crd = widgets(undefined, { group: 'young.example.com', conversion });
  await plane.api.json({ method: 'POST', path: CRDS, body: crd });
  await waitFor('an object', () => createObject(plane, crd, objectOf(crd, 'one')));
  expect(await auditOf(crd)).toMatchObject({ code: 1, crds: [{ objects: 1 }], findings: [{ id: 'not-established' }] });
});

test('a group that the server cannot read is named, with the value to set', async () => {
  const crd = await create('unread');
  expectDenied(await dryDelete(crd), 'check-incomplete');
  const value = `rbac.apiGroups={${[...READ, 'unread.example.com'].sort().join(',')}}`;
  expect((await auditOf(crd)).findings).toMatchObject([
    {
      id: 'guard-cannot-read',
      message: expect.stringContaining('group unread.example.com'),
      fix: expect.stringContaining(`--set '${value}'`),
    },
  ]);
});

test.each(['limits', 'holds'])('a missing admission policy for %s is found', async (purpose) => {
  const missing = async () => (await cliJson(plane, ['audit', '--only', `guard-${purpose}-missing`])).findings;
  expect(await missing()).toEqual([]);
  await paste(`kubectl delete validatingadmissionpolicybinding crd-keeper-${purpose}`);
  expect(await missing()).toHaveLength(1);
});
