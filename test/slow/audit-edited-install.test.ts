import { expect, test } from 'vitest';
import { freePort, must } from '../../scripts/control-plane/process.ts';
import { cli, cliJson, fileOf } from '../support/cli.ts';
import { widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { inUse } from '../support/status.ts';
import { deleteCrd, eventually, expectDenied } from '../support/verdicts.ts';

const plane = useGuard({ values: { protectObjects: ['*.protected.example.com'] } });

const WEBHOOKS = ['validatingwebhookconfiguration', 'crd-keeper'];
const HOLDS = ['validatingadmissionpolicybinding', 'crd-keeper-holds'];
const NOTHING = { matchLabels: { no: 'such' } };

const set = (path, value) => ({ op: 'add', path, value });
const until = (run, fields) => eventually(run, (it) => it.toMatchObject(fields));

/** Runs `look` while an object of the install is patched, or is gone if there is no patch. */
async function whileEdited(object, patch, look) {
  const before = JSON.parse(await must(plane.kubectl(['get', ...object, '-o=json'])));
  const edit = patch ? ['patch', ...object, '--type=json', '-p', JSON.stringify(patch)] : ['delete', ...object];
  await must(plane.kubectl(edit));
  try {
    await look();
  } finally {
    const metadata = { ...before.metadata, uid: undefined, resourceVersion: undefined };
    await must(plane.kubectl([patch ? 'replace' : 'create', '-f', '-'], JSON.stringify({ ...before, metadata })));
  }
}

/** Both commands report this fault and no other. */
async function expectFault(name, id, words) {
  const faults = [{ id, message: expect.stringContaining(words) }];
  await until(() => cliJson(plane, ['status', name]), { code: 1, problems: faults });
  expect(await cliJson(plane, ['audit', '--crd', name])).toMatchObject({ code: 1, findings: faults });
}

test('an install that nobody edited has no fault', async () => {
  const { name } = await inUse(plane, { group: 'a.protected.example.com' });
  expect(await cliJson(plane, ['status'])).toMatchObject({ code: 0, serverState: 'guarding', notes: [] });
  await until(() => cliJson(plane, ['audit', '--crd', name]), { code: 0, notes: [] });
});

test.each([
  ['lacks its rule for DELETE', [set('/webhooks/1/rules', [])]],
  ['has an objectSelector', [set('/webhooks/1/objectSelector', NOTHING)]],
  ['differ in their match conditions', [set('/webhooks/1/matchConditions', [{ name: 'off', expression: 'false' }])]],
  [
    'differ in their Service',
    [set('/webhooks/1/failurePolicy', 'Ignore'), set('/webhooks/1/clientConfig/service/port', await freePort())],
  ],
])('a CRD that can be deleted is not called guarded: %s', async (words, patch) => {
  const { crd, name } = await inUse(plane);
  await whileEdited(WEBHOOKS, patch, async () => {
    await until(() => deleteCrd(plane, crd, '--dry-run=server'), { code: 0 });
    await expectFault(name, 'guard-not-answering', words);
    expect(await cliJson(plane, ['audit', '--crd', name])).toMatchObject({
      serverState: 'not-answering',
      crds: [{ protection: 'unknown' }],
    });
  });
});

test.each([
  ['crds.crd-keeper.internal is missing', '/webhooks/0'],
  ['lacks its rule for UPDATE of customresourcedefinitions/status', '/webhooks/0/rules/1'],
])('the pods are not blamed for unchecked updates: %s', async (words, path) => {
  const { name } = await inUse(plane);
  await whileEdited(WEBHOOKS, [{ op: 'remove', path }], async () => {
    await expectFault(name, 'guard-not-answering', words);
    expect((await cli(plane, ['status', name])).stdout).not.toContain('kubectl logs');
  });
});

test('an install without its webhooks is in no mode', async () => {
  await whileEdited(WEBHOOKS, undefined, async () => {
    expect((await cli(plane, ['status'])).stdout).toMatch(/^\S+: crd-keeper is not installed\.$/m);
  });
});

test('a missing mutating configuration is found', async () => {
  const { name } = await inUse(plane);
  const ofHelm = widgets(undefined, { metadata: { labels: { 'app.kubernetes.io/managed-by': 'Helm' } } });
  const created = () => must(plane.kubectl(['create', '--dry-run=server', '-o=json', '-f-'], JSON.stringify(ofHelm)));
  await whileEdited(['mutatingwebhookconfiguration', 'crd-keeper'], undefined, async () => {
    await eventually(created, (it) => it.not.toContain('helm.sh/resource-policy'));
    await expectFault(name, 'guard-missing', 'MutatingWebhookConfiguration crd-keeper');
  });
});

test.each([
  ['only audits', HOLDS, [set('/spec/validationActions', ['Audit'])]],
  ['is narrowed', HOLDS, [set('/spec/matchResources', { objectSelector: NOTHING })]],
  ['reads another account', HOLDS, [set('/spec/paramRef/name', 'other')]],
  ['has no account', ['serviceaccount', 'crd-keeper-holds', '--namespace=crd-keeper'], undefined],
])('holds keep nothing if their binding %s', async (_, object, patch) => {
  const { crd, name } = await inUse(plane);
  await whileEdited(object, patch, async () => {
    expectDenied(await deleteCrd(plane, crd));
    await until(() => plane.kubectl(['delete', name, '--all', '--dry-run=server']), { code: 0 });
    await expectFault(name, 'guard-holds-missing', 'crd-keeper-holds');
  });
});

test.each([
  ['is missing', 'validatingadmissionpolicy', undefined],
  ['is narrowed', 'validatingadmissionpolicybinding', [set('/spec/matchResources', { objectSelector: NOTHING })]],
])('objects are not called protected if their policy %s', async (_, kind, patch) => {
  const { name } = await inUse(plane, { group: `${kind}.protected.example.com` });
  await whileEdited([kind, 'crd-keeper-protect-objects'], patch, async () => {
    await until(() => plane.kubectl(['delete', name, '--all', '--dry-run=server']), { code: 0 });
    expect(await cliJson(plane, ['audit', '--crd', name])).toMatchObject({
      protectedObjects: { entries: [] },
      notes: [expect.stringContaining('protectObjects may protect nothing')],
    });
  });
});

test('a CRD that the platform lets nobody change is passed over for the dry run', async () => {
  const { name } = await inUse(plane, { group: 'a.a.example.com' });
  const type = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'platform' } };
  const rule = { apiGroups: ['apiextensions.k8s.io'], apiVersions: ['v1'], resources: ['*'], operations: ['UPDATE'] };
  const policy = (expression) => ({
    ...type,
    kind: 'ValidatingAdmissionPolicy',
    spec: { matchConstraints: { resourceRules: [rule] }, validations: [{ expression, message: 'it is managed' }] },
  });
  const spec = { policyName: 'platform', validationActions: ['Deny'] };
  const binding = { ...type, kind: 'ValidatingAdmissionPolicyBinding', spec };
  await inUse(plane);
  await must(plane.kubectl(['apply', '-f', fileOf(plane, policy(`object.metadata.name != '${name}'`), binding)]));
  await until(() => plane.kubectl(['label', 'crd', name, 'a=b', '--dry-run=server']), { code: 1 });
  expect(await cliJson(plane, ['status'])).toMatchObject({ code: 0, serverState: 'guarding', gaps: [] });

  await must(plane.kubectl(['apply', '-f', fileOf(plane, policy('false'))]));
  const gaps = [{ message: expect.stringContaining('it is managed') }];
  await until(() => cliJson(plane, ['status']), { code: 2, serverState: 'unknown', gaps });
});
