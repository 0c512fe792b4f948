import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { startGuard } from '../../scripts/control-plane/guard.ts';
import { must } from '../../scripts/control-plane/process.ts';
import { APPROVAL_ANNOTATION } from '../../src/kube/names.ts';
import { createCrd, createObject, getCrd, listObjects } from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { logged, logOf } from '../support/log.ts';
import {
  approvalIn,
  deleteCrd,
  eventsOn,
  eventually,
  expectAdmitted,
  expectDenied,
  expectIntact,
  patchCrd,
  replaceCrd,
  setVersions,
} from '../support/verdicts.ts';

const plane = useGuard();
const VERSIONS = [version('v3'), ...['v1', 'v2'].map((name) => version(name, FREE_FORM, { storage: false }))];
const without = (name) => VERSIONS.filter((each) => each.name !== name);
const as = (user, ...groups) => [
  `--as=${user}`,
  ...['system:masters', ...groups].map((group) => `--as-group=${group}`),
];
const TEXT = { type: 'string' };
const DRY = '--dry-run=server';
const tokenIn = (denial) => approvalIn(denial).at(-1).split('=')[1];
const annotated = (token) => ({ metadata: { annotations: { [APPROVAL_ANNOTATION]: token } } });

async function populated(spec = {}) {
  const crd = widgets(VERSIONS, spec);
  await createCrd(plane, crd, [objectOf(crd, 'secret-name', { spec: { password: 'hunter2' } })]);
  return crd;
}

describe.concurrent('an approval', () => {
  test('lets its delete through, and is void on a re-created CRD', async () => {
    const crd = await populated();
    const denial = expectDenied(await deleteCrd(plane, crd));
    await must(plane.kubectl(approvalIn(denial)));
    expectDenied(await setVersions(plane, crd, without('v1')), 'served-version-dropped');
    expect(expectAdmitted(await deleteCrd(plane, crd), 'objects-deleted')).toContain('approved: deleting');
    await eventually(
      async () => (await eventsOn(plane, crd)).map(({ reason }) => reason),
      (it) => it.toContain('Approved'),
    );

    await populated({ group: crd.spec.group, ...annotated(tokenIn(denial)) });
    expect(expectDenied(await deleteCrd(plane, crd))).toContain('is for another change');
    await expectIntact(plane, crd, 1);
  });

  test('of an update covers neither a delete nor another update, and survives a replace', async () => {
    const crd = await populated();
    await must(plane.kubectl(approvalIn(expectDenied(await setVersions(plane, crd, without('v1'))))));
    expectDenied(await deleteCrd(plane, crd), 'objects-deleted');
    expectDenied(await setVersions(plane, crd, without('v2')), 'served-version-dropped');
    expectAdmitted(await replaceCrd(plane, withVersions(crd, without('v1'))), 'served-version-dropped');
  });

  test('may arrive with the update', async () => {
    const crd = await populated();
    const token = tokenIn(expectDenied(await setVersions(plane, crd, without('v1'))));
    const patch = { ...annotated(token), spec: { versions: without('v1') } };
    expectAdmitted(await patchCrd(plane, crd, patch), 'served-version-dropped');
  });

  test('is used once, whatever becomes of the annotations', async () => {
    const [wide, narrow] = [{ kept: TEXT, dropped: TEXT }, { kept: TEXT }].map((it) => [version('v1', object(it))]);
    const crd = widgets(wide);
    await createCrd(plane, crd, [objectOf(crd, 'trial', { spec: { dropped: 'x' } })]);
    const approve = approvalIn(expectDenied(await setVersions(plane, crd, narrow), 'fields-pruned'));
    await must(plane.kubectl(approve));
    expectAdmitted(await setVersions(plane, crd, narrow, DRY), 'fields-pruned');
    expectAdmitted(await setVersions(plane, crd, narrow), 'fields-pruned');
    await must(setVersions(plane, crd, wide));
    await eventually(
      async () => (await listObjects(plane, crd))[0].spec,
      (it) => it.toEqual({ dropped: 'x' }),
    );
    await createObject(plane, crd, objectOf(crd, 'real', { spec: { dropped: 'y' } }));

    expect(expectDenied(await setVersions(plane, crd, narrow), 'fields-pruned')).not.toContain('The approval on');
    expect(expectDenied(await deleteCrd(plane, crd, DRY))).not.toContain('The approval on');
    await must(replaceCrd(plane, crd));
    await must(patchCrd(plane, crd, { metadata: { annotations: null } }, '--subresource=status'));
    await must(plane.kubectl(approve));
    const denial = expectDenied(await setVersions(plane, crd, narrow), 'fields-pruned');

    await must(plane.kubectl(approvalIn(denial)));
    expectAdmitted(await setVersions(plane, crd, narrow), 'fields-pruned');
  });

  test('expires, and cannot be set to last longer than maxAge', async () => {
    const crd = await populated();
    const token = tokenIn(expectDenied(await deleteCrd(plane, crd)));
    const until = (year) => annotated(token.replace(/\.\d{4}-.*/, `.${year}-01-01T00:00:00Z`));
    expectDenied(await patchCrd(plane, crd, until(2999)), 'approval-refused');
    await must(patchCrd(plane, crd, until(2001)));
    expect(expectDenied(await deleteCrd(plane, crd))).not.toContain('The approval on');
    await expectIntact(plane, crd, 1);
  });

  test('holds if it was made by a clock that is minutes ahead', async () => {
    const crd = await populated();
    const [operation, digest, expiry] = tokenIn(expectDenied(await deleteCrd(plane, crd))).split('.');
    const ahead = new Date(Date.parse(expiry) + 4 * 60_000).toISOString().replace('.000', '');
    await must(patchCrd(plane, crd, annotated(`${operation}.${digest}.${ahead}`)));
    expectAdmitted(await deleteCrd(plane, crd), 'objects-deleted');
  });

  test('that is set leaves an Event and a log line that name the approver', async () => {
    const crd = await populated();
    const token = tokenIn(expectDenied(await deleteCrd(plane, crd, DRY)));
    await must(patchCrd(plane, crd, annotated(token), DRY, ...as('rehearser')));
    expectAdmitted(await patchCrd(plane, crd, annotated(token), ...as('ann')));
    await eventually(
      () => eventsOn(plane, crd),
      (it) => it.toMatchObject([{ type: 'Normal', reason: 'ApprovalSet', message: `approval set by ann: ${token}` }]),
    );
    const lines = (await logged([plane.guard], 'approval set')).filter((line) => line.crd === crd.metadata.name);
    expect(lines).toMatchObject([{ user: 'ann', approval: token }]);
  });

  test('leaves a log line and a folded Event for each denial, but no Event for a dry run', async () => {
    const [crd, rehearsed] = await Promise.all([populated(), populated()]);
    expectDenied(await deleteCrd(plane, rehearsed, DRY));
    for (let i = 0; i < 4; i++) expectDenied(await deleteCrd(plane, crd, ...as('tired')));
    const message = expect.stringMatching(/^delete by tired: deleting .* \[objects-deleted\]$/);
    await eventually(
      () => eventsOn(plane, crd),
      (it) => it.toMatchObject([{ type: 'Warning', reason: 'Denied', count: 4, message }]),
    );
    expect(await eventsOn(plane, rehearsed)).toEqual([]);

    const decisions = await logged([plane.guard], 'decision');
    const lines = (of) => decisions.filter((line) => line.crd === of.metadata.name);
    const findings = [{ rule: 'objects-deleted', action: 'deny', count: 1 }];
    expect(lines(crd)).toMatchObject(
      Array(4).fill({ user: 'tired', operation: 'delete', verdict: 'deny', dryRun: false, findings }),
    );
    expect(lines(rehearsed)).toMatchObject([{ dryRun: true }]);
    expect(plane.guard.output()).not.toContain('hunter2');
    const metrics = await plane.metrics();
    expect(metrics).toMatch(/^crd_keeper_decisions_total\{operation="delete",verdict="deny",dry_run="false"\} [1-9]/m);
    expect(metrics).toMatch(/^crd_keeper_webhook_registered\{configuration="validating"\} 1$/m);
    expect(metrics).not.toContain('example.com');
  });
});

describe('the policy', () => {
  const crd = {};
  beforeAll(async () => {
    Object.assign(crd, await populated());
  });

  test('in warn mode turns a denial into a warning', async () => {
    await plane.setPolicy({ mode: 'warn' });
    expect(expectAdmitted(await deleteCrd(plane, crd, DRY), 'objects-deleted')).toContain('warn mode: deleting');
    const doomed = await populated();
    const warnings = expectAdmitted(await deleteCrd(plane, doomed), 'objects-deleted');
    expect(warnings).toContain(`warn mode: deleting ${doomed.metadata.name} will destroy 1 Widget`);
    await eventually(
      () => eventsOn(plane, doomed),
      (it) => it.toMatchObject([{ reason: 'Warned', message: expect.stringContaining('will destroy') }]),
    );
  });

  test('that is broken leaves the last good one in force, and says where', async () => {
    await plane.setPolicy({ exceptions: [{ crds: ['*'], mood: 'warn' }] });
    expectAdmitted(await deleteCrd(plane, crd, DRY), 'objects-deleted');
    expect(JSON.stringify(await logOf(plane.guard))).toContain('exceptions[0].mood is not a known key');
    expect(await plane.metrics()).toMatch(/^crd_keeper_policy_valid 0$/m);
    await plane.setPolicy({});
    expectDenied(await deleteCrd(plane, crd, DRY));
    expect(await plane.metrics()).toMatch(/^crd_keeper_policy_valid 1$/m);
  });

  test('makes exceptions by CRD and by user', async () => {
    const empty = await createCrd(plane, widgets());
    await plane.setPolicy({
      exceptions: [
        { crds: [`*.${empty.spec.group}`], protectEmpty: true },
        { users: ['cleaner'], rules: { 'objects-deleted': 'ignore' } },
      ],
    });
    expectAdmitted(await deleteCrd(plane, crd, DRY, ...as('cleaner')));
    expectDenied(await deleteCrd(plane, crd, DRY), 'objects-deleted');
    expectDenied(await deleteCrd(plane, empty, DRY, ...as('cleaner')), 'objects-deleted');
  });

  test('can let an unused version go, and can hide object names', async () => {
    await plane.setPolicy({ servedVersions: 'in-use', showObjectNames: false });
    expectAdmitted(await setVersions(plane, crd, without('v1'), DRY), 'served-version-dropped');
    const inUse = [{ ...VERSIONS[0], served: false }, ...without('v3')];
    const seen = expectDenied(await setVersions(plane, crd, inUse, DRY), 'served-version-dropped');
    expect(seen).toContain('1 Widget was written at it');
    expect(seen).not.toContain('secret-name');
  });

  test('lets an exception name its own approvers, or allow none', async () => {
    const [owned, sealed] = await Promise.all([populated(), populated()]);
    const earlier = tokenIn(expectDenied(await deleteCrd(plane, sealed, DRY)));
    await must(patchCrd(plane, sealed, annotated(earlier)));
    await plane.setPolicy({
      approvals: { groups: ['platform'] },
      exceptions: [
        { crds: [owned.metadata.name], approvals: { groups: ['dba'] } },
        { crds: [sealed.metadata.name], approvals: 'none' },
      ],
    });

    const denial = expectDenied(await deleteCrd(plane, owned));
    expect(denial).toContain('Only these may approve: group dba.');
    const approve = (group) => plane.kubectl([...approvalIn(denial), ...as('ann', group)]);
    expectDenied(await approve('platform'), 'approval-refused');
    await must(approve('dba'));
    expectAdmitted(await deleteCrd(plane, owned), 'objects-deleted');

    const final = expectDenied(await deleteCrd(plane, sealed), 'objects-deleted');
    expect(final).toContain('The policy allows no approval here.');
    expect(final).not.toContain('kubectl annotate');
    expectDenied(
      await patchCrd(plane, sealed, annotated(tokenIn(denial)), ...as('ann', 'platform')),
      'approval-refused',
    );
    await expectIntact(plane, sealed, 1);
  });

  test('limits who may approve, by either path and while the server is down', async () => {
    await plane.setPolicy({ approvals: { groups: ['platform'] } });
    const denial = expectDenied(await deleteCrd(plane, crd));
    expect(denial).toContain('Only these may approve: group platform.');
    const approval = annotated(tokenIn(denial));
    const paths = [[], ['--subresource=status']];
    for (const path of paths) expectDenied(await patchCrd(plane, crd, approval, ...path), 'approval-refused');
    const token = tokenIn(expectDenied(await setVersions(plane, crd, without('v1'))));
    expectDenied(
      await patchCrd(plane, crd, { ...annotated(token), spec: { versions: without('v1') } }),
      'approval-refused',
    );

    await plane.guard.stop();
    for (const path of paths)
      expect((await patchCrd(plane, crd, approval, ...path)).stderr).toContain('failed calling webhook');
    expect((await getCrd(plane, crd)).metadata.annotations).toBeUndefined();

    // The token was printed by a replica that is gone.
    plane.guard = await startGuard(plane, plane.installed);
    await must(patchCrd(plane, crd, approval, ...as('lead', 'platform')));
    expectAdmitted(await deleteCrd(plane, crd, DRY), 'objects-deleted');
  });

  test('may come from a file, which is strict while broken and is read again when it changes', async () => {
    const file = join(plane.dir, 'policy.yaml');
    await writeFile(file, 'apiVersion: crd-keeper/v1\nmode: warm\n');
    await plane.guard.stop();
    plane.guard = await startGuard(plane, plane.installed, { args: [`--policy=${file}`] });
    expectDenied(await setVersions(plane, crd, without('v1'), DRY));
    expect(JSON.stringify(await logOf(plane.guard))).toContain('mode must be enforce or warn');
    await writeFile(file, '\uFEFFapiVersion: crd-keeper/v1\r\nmode: warn\r\n', 'utf16le');
    await eventually(
      async () => (await setVersions(plane, crd, without('v1'), DRY)).code,
      (it) => it.toBe(0),
    );
  });
});
