import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { helmBinary } from '../../scripts/control-plane/binaries.ts';
import { must, run } from '../../scripts/control-plane/process.ts';
import { GENERATED } from '../../scripts/manifests/generated.ts';
import { CHART, KEPT_ON_PRUNE, renderInstall } from '../../scripts/manifests/render.ts';
import { parsePolicy } from '../../src/verdict/policy/parse.ts';
import { PLACEHOLDER_REASON } from '../../src/verdict/waivers.ts';
import { OPTIONS, ofKind, render } from '../support/chart.ts';

const read = (file) => readFileSync(file, 'utf8');
const defaults = parse(read(`${CHART}/values.yaml`));
const WAIVER = { crds: ['*.a.io'], rules: ['fields-pruned'], until: '2027-02-01', reason: 'Change 4711' };
const at = (values, path) => path.split('.').reduce((value, key) => value?.[key], values);

/** The dotted path of each value. The policy counts as one. */
const pathsOf = (schema, prefix = '') =>
  Object.entries(schema.properties).flatMap(([key, child]) =>
    child.properties && !['policy', 'issuerRef'].includes(key) ? pathsOf(child, `${prefix}${key}.`) : prefix + key,
  );
const PATHS = pathsOf(JSON.parse(read(`${CHART}/values.schema.json`))).filter(
  (path) => !['global', 'enabled'].includes(path),
);

test.for(Object.keys(GENERATED).map((file) => [basename(file), file]))(
  '%s is what `npm run manifests` writes',
  async ([, file]) => {
    expect(read(file)).toBe(await GENERATED[file]());
  },
);

test("the chart has the package's version", () => {
  const { version } = JSON.parse(read('package.json'));
  expect(parse(read(`${CHART}/Chart.yaml`))).toMatchObject({ version, appVersion: version });
});

test('values.yaml has every value, with a comment on it or on its group', () => {
  expect(PATHS.filter((path) => at(defaults, path) === undefined)).toEqual([]);
  const lines = read(`${CHART}/values.yaml`).split('\n');
  const commented = [];
  const keys = [];
  lines.forEach((line, index) => {
    const [, indent, key] = line.match(/^( *)(\w+):/) ?? [];
    if (!key) return;
    keys.splice(indent.length / 2, Infinity, key);
    if (/^ *#/.test(lines[index - 1])) commented.push(keys.join('.'));
  });
  expect(PATHS.filter((path) => !commented.some((group) => `${path}.`.startsWith(`${group}.`)))).toEqual([]);
});

test('the tested options cover every value', () => {
  expect(PATHS.filter((path) => Object.values(OPTIONS).every((values) => at(values, path) === undefined))).toEqual([]);
});

test.for(Object.keys(OPTIONS))('Helm 3 and 4 render the same objects, with no key material: %s', async (name) => {
  const objects = await render(OPTIONS[name], 3);
  // They order kinds that they do not know differently.
  expect(new Set(await render(OPTIONS[name], 4))).toEqual(new Set(objects));
  expect(ofKind(objects, 'Secret')).toBeUndefined();
  expect(JSON.stringify(objects)).not.toContain('"caBundle":');
});

test('the policy value becomes the policy document', async () => {
  const { data } = ofKind(await render(OPTIONS.server), 'ConfigMap');
  expect(parse(data['policy.yaml'])).toEqual({ apiVersion: 'crd-keeper/v1', ...OPTIONS.server.policy });
});

test.for([3, 4])(
  'Helm %i passes on waivers whose dates have no quotes, and an exception with no approvals',
  async (helm) => {
    const waivers = [WAIVER, { ...WAIVER, until: '2027-02-01T18:00:00Z', reason: 'Two\nlines: {{ a }}' }];
    const policy = { waivers, exceptions: [{ users: ['ci'], approvals: 'none' }] };
    const args = ['template', CHART, '--kube-version=1.30.0', '--show-only=templates/policy.yaml', '--values=-'];
    const input = stringify({ policy });
    expect(input).toContain('until: 2027-02-01\n');
    const { data } = parse(await must(run(await helmBinary(helm), args, { input })));
    expect(parsePolicy(data['policy.yaml'])).toMatchObject(policy);
  },
);

test('the priority level takes its shares from the values, and can be left out', async () => {
  const level = ofKind(await render(OPTIONS.server), 'PriorityLevelConfiguration');
  expect(level.spec.limited.nominalConcurrencyShares).toBe(40);
  const without = await render(OPTIONS.access);
  expect(without.filter(({ apiVersion }) => apiVersion.startsWith('flowcontrol.'))).toEqual([]);
});

test('Flux and Argo CD may prune nothing of the install, unless keepOnPrune is off', async () => {
  for (const values of [{}, OPTIONS.server, OPTIONS.certManager]) {
    const isKept = ({ metadata }) =>
      Object.entries(KEPT_ON_PRUNE).every(([key, to]) => metadata.annotations?.[key] === to);
    expect((await render(values)).filter((object) => !isKept(object))).toEqual([]);
  }
  expect(await renderInstall({ keepOnPrune: false })).not.toMatch(/fluxcd|argoproj/);
});

test('under cert-manager, the issued Secret is mounted and its CA is injected', async () => {
  const objects = await render(OPTIONS.certManager);
  const serving = objects.find(({ kind, spec }) => kind === 'Certificate' && !spec.isCA);
  expect(serving.spec.dnsNames).toEqual(['crd-keeper.crd-keeper.svc']);
  expect(ofKind(objects, 'Deployment').spec.template.spec.volumes[0].secret.secretName).toBe(serving.spec.secretName);
  expect(objects.filter(({ webhooks }) => webhooks).map(({ metadata }) => metadata.annotations)).toMatchObject(
    Array(2).fill({ 'cert-manager.io/inject-ca-from': `crd-keeper/${serving.metadata.name}` }),
  );
});

test.for(['mounted', 'certManager'])('with a mounted certificate, no Secret can be read: %s', async (name) => {
  const rules = (await render(OPTIONS[name])).flatMap(({ rules = [] }) => rules);
  const onSecrets = rules.filter(({ resources }) => resources.includes('secrets'));
  expect(onSecrets.flatMap(({ verbs }) => verbs)).toEqual(['create', 'delete']);
});

describe.concurrent.for([3, 4])('Helm %i refuses', (helm) => {
  test.for([
    [{ replica: 1 }, 'replica'],
    [{ policy: { mode: 'audit' } }, '/policy/mode'],
    [{ policy: { exceptions: [{ crds: ['a.b'], rules: { 'objects-deleted': 'maybe' } }] } }, '/policy/exceptions/0'],
    [{ policy: { rules: { 'no-such-rule': 'deny' } } }, 'no-such-rule'],
    [{ policy: { waivers: [{ ...WAIVER, reason: undefined }] } }, 'reason'],
    [{ policy: { waivers: [{ ...WAIVER, until: '2027-02-30' }] } }, 'there is no day 2027-02-30'],
    [{ policy: { waivers: [{ ...WAIVER, reason: PLACEHOLDER_REASON }] } }, 'is still the placeholder'],
    [{ policy: { exceptions: [{ users: ['ci'], approvals: { groups: ['dba'] } }] } }, 'can only be none'],
    [{ rbac: { apiGroups: ['*.example.com'] } }, '/rbac/apiGroups/0'],
    [{ protectObjects: ['Cluster'] }, '/protectObjects/0'],
    [{ protectObjects: ["*.a') || ('"] }, '/protectObjects/0'],
    [{ protectObjectsWarn: ['clusters'] }, '/protectObjectsWarn/0'],
    [{ flowControl: { shares: 0 } }, '/flowControl/shares'],
    [{ snapshots: { maxSize: '1 GB' } }, '/snapshots/maxSize'],
    [{ ci: { enabled: true }, rbac: { apiGroups: ['*'] } }, 'would let CI read every Secret'],
    [{ ci: { subjects: [{ kind: 'User', name: 'ci' }] } }, 'needs ci.enabled'],
    [{ ci: { enabled: true, subjects: [{ kind: 'ServiceAccount', name: 'ci' }] } }, '/ci/subjects/0'],
    [{ webhook: { timeoutSeconds: 31 } }, '/webhook/timeoutSeconds'],
    [{ hostNetwork: true }, 'hostNetwork needs another port'],
    [{ healthPort: 10250 }, 'healthPort must differ'],
    [{ tls: { existingSecret: 'a', certManager: { enabled: true } } }, 'not both'],
    [{ tls: { existingSecret: 'a', certLifetime: '1h' } }, 'apply only to certificates'],
    [{ clientAuth: { names: ['a'] } }, 'needs clientAuth.caConfigMap'],
    [{ networkPolicy: { enabled: true } }, 'networkPolicy.webhookFrom must say'],
    [{ monitoring: { alerts: { enabled: true } } }, 'needs monitoring.serviceMonitor.enabled'],
  ])('%j', async ([values, message], { expect }) => {
    await expect(renderInstall(values, helm)).rejects.toThrow(message);
  });
});

test.for([
  ['1.29.15', 1],
  ['1.30.4-eks-a737599', 0],
])('on Kubernetes %s, rendering exits with %i', async ([version, code]) => {
  expect(await run(await helmBinary(3), ['template', CHART, `--kube-version=${version}`])).toMatchObject({ code });
});
