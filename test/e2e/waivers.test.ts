import { beforeAll, describe, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { cli, cliJson, fileOf } from '../support/cli.ts';
import { createCrd, listObjects } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { logged } from '../support/log.ts';
import {
  approvalIn,
  deleteCrd,
  eventsOn,
  eventually,
  expectAdmitted,
  expectDenied,
  expectIntact,
  setVersions,
} from '../support/verdicts.ts';

const REASON = 'Upgrade to 1.1, change 4711';
const waiver = (domain, rule, fields) => ({
  crds: [`*.${domain}.example.com`],
  rules: [rule],
  until: '2999-02-01',
  reason: REASON,
  ...fields,
});
const WAIVERS = [
  waiver('versions', 'served-version-dropped', { versions: ['v1beta1'] }),
  waiver('fields', 'fields-pruned', { paths: ['spec.old'] }),
  waiver('deletes', 'objects-deleted'),
  waiver('expired', 'objects-deleted', { until: '2001-02-01' }),
];
const plane = useGuard({ values: { policy: { waivers: WAIVERS } } });

const SPEC = { old: 'x', kept: 'y' };
const DRY = '--dry-run=server';

/** v1 stores the objects. */
function versions({ served = ['v1', 'v1beta1', 'v1alpha1'], fields = Object.keys(SPEC) } = {}) {
  const schema = object(Object.fromEntries(fields.map((field) => [field, { type: 'string' }])));
  return served.map((name) => version(name, schema, { storage: name === 'v1' }));
}

async function populated(domain) {
  const crd = widgets(versions(), { group: `${domain}.example.com` });
  await createCrd(plane, crd, [objectOf(crd, 'one', { spec: SPEC })]);
  return crd;
}

describe.concurrent('a waiver in the chart values', () => {
  test('lifts its rule for its versions, and leaves a warning, an Event and a log line with the reason', async () => {
    const crd = await populated('a.versions');
    const update = versions({ served: ['v1', 'v1alpha1'] });
    const warning = expectAdmitted(await setVersions(plane, crd, update), 'served-version-dropped');
    expect(warning).toContain(`waived until 2999-02-01 (${REASON}): ${crd.metadata.name} will stop serving v1beta1`);
    await eventually(
      () => eventsOn(plane, crd),
      (it) => it.toMatchObject([{ reason: 'Waived', message: expect.stringContaining(REASON) }]),
    );
    const lines = (await logged([plane.guard], 'decision')).filter((line) => line.crd === crd.metadata.name);
    expect(lines).toMatchObject([{ verdict: 'warn', waivers: [WAIVERS[0]] }]);
  });

  test('lifts nothing else that the change does, which can still be approved', async () => {
    const [crd, unnamed] = await Promise.all([populated('b.versions'), populated('other')]);
    const served = ['v1', 'v1alpha1'];
    expectDenied(await setVersions(plane, unnamed, versions({ served })), 'served-version-dropped');
    expectDenied(await deleteCrd(plane, crd, DRY), 'objects-deleted');
    expect(expectDenied(await setVersions(plane, crd, versions({ served: ['v1'] }), DRY))).toMatch(
      /denied the request: \S+ would stop serving v1alpha1/,
    );

    const update = versions({ served, fields: ['kept'] });
    await must(plane.kubectl(approvalIn(expectDenied(await setVersions(plane, crd, update), 'fields-pruned'))));
    expectAdmitted(await setVersions(plane, crd, update), 'fields-pruned', 'served-version-dropped');
    await eventually(
      async () => (await eventsOn(plane, crd)).map(({ reason }) => reason).sort(),
      (it) => it.toEqual(['ApprovalSet', 'Approved', 'Denied', 'Waived']),
    );
  });

  test('lifts the loss of its paths only, and that can be undone', async () => {
    const crd = await populated('a.fields');
    expect(expectDenied(await setVersions(plane, crd, versions({ fields: [] })))).toMatch(
      /denied the request: updating \S+ would erase spec\.kept/,
    );
    const warning = expectAdmitted(await setVersions(plane, crd, versions({ fields: ['kept'] })), 'fields-pruned');
    await must(cli(plane, [...warning.match(/crd-keeper (undo .*)/)[1].split(' '), '--yes']));
    expect((await listObjects(plane, crd))[0].spec).toEqual(SPEC);
  });

  test('lifts a delete until its date', async () => {
    const [crd, late] = await Promise.all([populated('a.deletes'), populated('a.expired')]);
    expect(expectAdmitted(await deleteCrd(plane, crd), 'objects-deleted')).toContain('crd-keeper undo');
    expectDenied(await deleteCrd(plane, late), 'objects-deleted');
    await expectIntact(plane, late, 1);
  });

  test('holds for check and apply', async () => {
    const crd = await populated('b.fields');
    const file = fileOf(plane, withVersions(crd, versions({ fields: ['kept'] })));
    const waived = { code: 0, crds: [{ verdict: 'warn' }] };
    expect(await cliJson(plane, ['check', '-f', file])).toMatchObject(waived);
    expect(await cliJson(plane, ['apply', '-f', file, '--yes'])).toMatchObject(waived);
  });
});

describe('a waiver in the ConfigMap', () => {
  beforeAll(() =>
    plane.setPolicy(`
apiVersion: crd-keeper/v1
exceptions:
  - { crds: ["*.sealed.example.com"], approvals: none, protectEmpty: yes }
waivers:
  - { crds: ["*.a.sealed.example.com"], rules: [objects-deleted], until: 2999-02-01, reason: Retired }
`),
  );

  test('is the way forward where no approval is allowed', async () => {
    const [waived, sealed] = await Promise.all([populated('a.sealed'), populated('b.sealed')]);
    expect(expectDenied(await deleteCrd(plane, sealed), 'objects-deleted')).toContain('add a waiver to the policy');
    expect(expectAdmitted(await deleteCrd(plane, waived), 'objects-deleted')).toContain('(Retired)');
  });
});
