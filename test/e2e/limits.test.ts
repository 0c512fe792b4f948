// Tries, with the server's own credentials, each thing that docs/security.md says that it cannot do. No server runs.
import { beforeAll, describe, expect, test } from 'vitest';
import { installGuard } from '../../scripts/control-plane/guard.ts';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { connect, JSON_PATCH, MERGE_PATCH } from '../../src/client/api.ts';
import { CRDS, corePath, crdPath, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS } from '../../src/client/paths.ts';
import { isGrantable, KNOWN_CRD_GROUPS, rulesToRead } from '../../src/cluster/rbac.ts';
import { render } from '../support/chart.ts';
import { createCrd, useControlPlane } from '../support/cluster.ts';
import { widgets } from '../support/crds.ts';

const plane = useControlPlane();
const crd = widgets();
const server = {};

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const ADMISSION = '/apis/admissionregistration.k8s.io/v1';
const GRANT = `${RBAC}/clusterroles/crd-keeper-objects`;
const SECRETS = corePath('crd-keeper', 'secrets');
const CONFIG_MAPS = corePath('crd-keeper', 'configmaps');
const ACCOUNTS = corePath('crd-keeper', 'serviceaccounts');
const HOLDS = `${ACCOUNTS}/crd-keeper-holds`;
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/crd-keeper/leases';
const SNAPSHOT = 'crd-keeper/snapshot';
const BY_RBAC = /cannot \w+ resource/;
const DRY = { dryRun: 'All' };

/** Every write is a dry run, so that no case depends on another. Admission and RBAC treat it as any other. */
const send = (method, path, body, contentType) => () =>
  server.api.json({ method, path, body, contentType, query: DRY });
const read = (path) => () => server.api.json({ path });
const merge = (path, body) => send('PATCH', path, body, MERGE_PATCH);
const remove = (path, options) => () => server.api.json({ method: 'DELETE', path, query: { ...options, ...DRY } });
const grant = (rule) =>
  merge(GRANT, { rules: [{ apiGroups: ['example.com'], resources: ['widgets'], verbs: ['list', 'watch'], ...rule }] });
const secret = (name, type, metadata) => ({
  metadata: { name, ...metadata },
  type,
  stringData: { 'tls.crt': '', 'tls.key': '' },
});
const TOKEN = [
  'kubernetes.io/service-account-token',
  { annotations: { 'kubernetes.io/service-account.name': 'other' } },
];
const OWNER = { ownerReferences: [{ apiVersion: 'v1', kind: 'Namespace', name: 'gone', uid: 'gone' }] };

beforeAll(async () => {
  await createCrd(plane, crd);
  server.api = connect(await installGuard(plane));
  for (const body of [
    secret('other', 'Opaque'),
    secret('crd-keeper-snapshot-other', 'Opaque'),
    secret('crd-keeper-snapshot-a', SNAPSHOT),
    secret('crd-keeper-snapshot-held', SNAPSHOT, { finalizers: ['example.com/hold'] }),
  ]) {
    await plane.api.json({ method: 'POST', path: SECRETS, body });
  }
  await plane.api.json({ method: 'POST', path: LEASES, body: { metadata: { name: 'leader' } } });
  const isRefused = (error) => error.message.includes('crd-keeper-limits');
  await waitFor('the policy to be in force', () => grant({ verbs: ['get'] })().then(() => false, isRefused));
});

async function expectRefused(attempt, reason) {
  const error = await attempt().then(
    () => ({ message: 'it was allowed' }),
    (refusal) => refusal,
  );
  expect(error.message).toMatch(reason);
  expect(error.code).toBe(403);
}

describe('RBAC keeps the server from', () => {
  test.for(
    Object.entries({
      'listing Secrets': read('/api/v1/secrets'),
      'listing the Secrets of its namespace': read(SECRETS),
      'reading a snapshot': read(`${SECRETS}/crd-keeper-snapshot-a`),
      'reading a snapshot by patching it': merge(`${SECRETS}/crd-keeper-snapshot-a`, {}),
      'deleting Secrets as a collection, which would return them': remove(SECRETS),
      'writing a Secret in another namespace': send('POST', corePath('default', 'secrets'), secret('a', 'Opaque')),
      'listing ConfigMaps': read('/api/v1/configmaps'),
      'listing pods': read('/api/v1/pods'),
      'changing its policy': merge(`${CONFIG_MAPS}/crd-keeper-policy`, {}),
      'changing its Deployment': merge('/apis/apps/v1/namespaces/crd-keeper/deployments/crd-keeper', {}),
      'making a token': send('POST', `${corePath('crd-keeper', 'serviceaccounts')}/crd-keeper/token`, {}),
      'making a token of the account that has the holds': send('POST', `${HOLDS}/token`, {}),
      'listing ServiceAccounts': read(ACCOUNTS),
      'changing its own ServiceAccount': merge(`${ACCOUNTS}/crd-keeper`, {}),
      'listing the Leases of another namespace': read('/apis/coordination.k8s.io/v1/namespaces/kube-system/leases'),
      'changing the policy that enforces the holds': merge(
        `${ADMISSION}/validatingadmissionpolicies/crd-keeper-holds`,
        {},
      ),
      'changing its other role': merge(`${RBAC}/clusterroles/crd-keeper`, {}),
      'creating a role': send('POST', `${RBAC}/clusterroles`, { metadata: { name: 'a' } }),
      'binding its grant to others': merge(`${RBAC}/clusterrolebindings/crd-keeper-objects`, {}),
      'creating a CRD': send('POST', CRDS, widgets()),
      'changing a CRD': merge(crdPath(crd.metadata.name), {}),
      'deleting a CRD': remove(crdPath(crd.metadata.name)),
      'creating a webhook configuration': send('POST', MUTATING_WEBHOOKS, { metadata: { name: 'a' } }),
      'deleting its webhook configuration': remove(`${VALIDATING_WEBHOOKS}/crd-keeper`),
      'changing the admission policy': merge(`${ADMISSION}/validatingadmissionpolicies/crd-keeper-limits`, {}),
      'deleting its binding': remove(`${ADMISSION}/validatingadmissionpolicybindings/crd-keeper-limits`),
    }),
  )('%s', ([, attempt]) => expectRefused(attempt, BY_RBAC));
});

describe('the admission policy keeps the server from', () => {
  const group = 'the core group, a built-in group or every group';
  const listing = 'only list and watch, on resources that it names';
  const metadata = 'may not change the metadata';
  const secrets = 'no Secret but its TLS Secret and its snapshots';
  const onlyHolds = 'but the annotations that are holds';
  const readBack = 'does not read it back';
  const configMap = (name, rest) => send('POST', CONFIG_MAPS, { metadata: { name, ...rest } });
  const create = (...args) => send('POST', SECRETS, secret(...args));
  const snapshot = `${SECRETS}/crd-keeper-snapshot-a`;
  const helmLabels = { labels: { owner: 'helm' } };

  test.for(
    Object.entries({
      'granting the core group': [grant({ apiGroups: ['example.com', ''] }), group],
      'granting every group': [grant({ apiGroups: ['*'] }), group],
      'granting apps': [grant({ apiGroups: ['apps'] }), group],
      'granting a URL': [merge(GRANT, { rules: [{ nonResourceURLs: ['/logs'], verbs: ['list'] }] }), group],
      'granting every resource': [grant({ resources: ['*'] }), listing],
      'granting a subresource': [grant({ resources: ['widgets/status'] }), listing],
      'granting get': [grant({ verbs: ['list', 'get'] }), listing],
      'granting delete': [grant({ verbs: ['delete'] }), listing],
      'granting every verb': [grant({ verbs: ['*'] }), listing],
      'adding its grant to another role': [
        merge(GRANT, { metadata: { labels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } } }),
        metadata,
      ],
      'aggregating other roles': [
        merge(GRANT, { aggregationRule: { clusterRoleSelectors: [{ matchLabels: { a: 'b' } }] } }),
        /may not aggregate|must have cluster-admin privileges/,
      ],
      'creating another Secret': [create('another', 'Opaque'), secrets],
      'creating a snapshot under another name': [create('another', SNAPSHOT), secrets],
      'getting a token through its TLS Secret': [create('crd-keeper-tls', ...TOKEN), secrets],
      'getting a token through a snapshot': [create('crd-keeper-snapshot-b', ...TOKEN), secrets],
      'deleting another Secret': [remove(`${SECRETS}/other`), secrets],
      'deleting a Secret that is only named like a snapshot': [remove(`${SECRETS}/crd-keeper-snapshot-other`), secrets],
      'reading a snapshot by an orphaning delete': [remove(snapshot, { propagationPolicy: 'Orphan' }), readBack],
      'reading a snapshot by the older form of that': [remove(snapshot, { orphanDependents: true }), readBack],
      'reading a snapshot by a foreground delete': [remove(snapshot, { propagationPolicy: 'Foreground' }), readBack],
      'reading a snapshot that has a finalizer': [remove(`${SECRETS}/crd-keeper-snapshot-held`), readBack],
      'creating another ConfigMap': [configMap('another'), 'no ConfigMap but'],
      'creating another Lease': [send('POST', LEASES, { metadata: { name: 'another' } }), 'no Lease but'],
      "taking another's Lease": [merge(`${LEASES}/leader`, { spec: { holderIdentity: 'me' } }), 'no Lease but'],
      "deleting another's Lease": [remove(`${LEASES}/leader`), 'no Lease but'],
      'giving the account of the holds a Secret': [merge(HOLDS, { secrets: [{ name: 'other' }] }), onlyHolds],
      'giving it a role in a cloud': [
        merge(HOLDS, { metadata: { annotations: { 'example.com/role': 'a' } } }),
        onlyHolds,
      ],
      'hiding it from the commands': [merge(HOLDS, { metadata: { labels: null } }), onlyHolds],
      'having it collected': [merge(HOLDS, { metadata: OWNER }), onlyHolds],
      'forging a Helm release in a Secret': [create('crd-keeper-snapshot-b', SNAPSHOT, helmLabels), 'for a release'],
      'forging a Helm release in a ConfigMap': [configMap('crd-keeper-snapshots', helmLabels), 'for a release'],
    }),
  )('%s', ([, [attempt, reason]]) => expectRefused(attempt, reason));

  test('granting any group that this API server has built in, or that a later one may', async () => {
    const { groups } = await plane.api.json({ path: '/apis' });
    const served = groups.map(({ name }) => name).filter((name) => name !== crd.spec.group);
    expect(served).toContain('rbac.authorization.k8s.io');
    for (const name of [
      ...served,
      'lifecycle.k8s.io',
      'future.k8s.io',
      'future.apiserver.k8s.io',
      'custom.metrics.k8s.io',
    ]) {
      await expectRefused(grant({ apiGroups: [name] }), group);
      expect(isGrantable(`widgets.${name}`)).toBe(false);
    }
  });

  describe.for([VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS])('changing in %s', (configurations) => {
    const path = `${configurations}/crd-keeper`;
    const edit = (...operations) => send('PATCH', path, operations, JSON_PATCH);
    const set = (field, value) => edit({ op: 'add', path: `/webhooks/0/${field}`, value });
    const copy = { op: 'copy', from: '/webhooks/0', path: '/webhooks/-' };

    test.for(
      Object.entries({
        'the resources': set('rules/0/resources', ['*']),
        'the Service': set('clientConfig/service/name', 'other'),
        'the namespace': set('clientConfig/service/namespace', 'other'),
        'the port': set('clientConfig/service/port', 1),
        'the address': set('clientConfig', { url: 'https://localhost' }),
        'the timeout': set('timeoutSeconds', 1),
        'a selector': set('objectSelector', { matchLabels: { a: 'b' } }),
        'a condition': set('matchConditions/0/expression', 'false'),
        'a field by removing it': edit({ op: 'remove', path: '/webhooks/0/matchConditions' }),
        'the list by adding a webhook': edit(copy, { op: 'add', path: '/webhooks/2/name', value: 'a.example.com' }),
        'the list by removing a webhook': edit({ op: 'remove', path: '/webhooks/1' }),
        'the list by removing all of it': edit({ op: 'remove', path: '/webhooks' }),
      }),
    )('%s', ([, attempt]) => expectRefused(attempt, 'nothing in its webhooks but caBundle'));

    test('the metadata', async () => {
      await expectRefused(merge(path, { metadata: OWNER }), metadata);
      await expectRefused(
        merge(path, { metadata: { annotations: { 'cert-manager.io/inject-ca-from': 'a/b' } } }),
        metadata,
      );
    });
  });
});

describe('the admission policy lets', () => {
  const caBundle = [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: btoa('a') }];
  const path = [{ op: 'add', path: '/webhooks/0/clientConfig/service/path', value: '/a' }];
  const manyCrds = Array.from({ length: 3000 }, (_, i) => `widgets${i}.group${i % 1000}.example.com`);

  test.for(
    Object.entries({
      'grant itself the objects of 3,000 CRDs': merge(GRANT, { rules: rulesToRead(manyCrds) }),
      'empty its grant': merge(GRANT, { rules: [] }),
      'write caBundle': send('PATCH', `${MUTATING_WEBHOOKS}/crd-keeper`, caBundle, JSON_PATCH),
      'write a path': send('PATCH', `${VALIDATING_WEBHOOKS}/crd-keeper`, path, JSON_PATCH),
      'create its TLS Secret': send('POST', SECRETS, secret('crd-keeper-tls', 'kubernetes.io/tls')),
      'create a snapshot': send('POST', SECRETS, secret('crd-keeper-snapshot-b', SNAPSHOT)),
      'add to the index': send('POST', LEASES, { metadata: { name: 'crd-keeper-snapshot-b' } }),
    }),
  )('the server %s', async ([, attempt]) => {
    expect(await attempt()).toHaveProperty('metadata.name');
  });

  // A group on which the server and the policy disagreed would have the server's whole grant refused.
  test('the server grant itself the groups of CRDs under k8s.io', async () => {
    const groups = [...KNOWN_CRD_GROUPS, 'gateway.networking.k8s.io', 'snapshot.storage.k8s.io', 'cluster.x-k8s.io'];
    expect(groups.filter((name) => !isGrantable(`widgets.${name}`))).toEqual([]);
    expect(await grant({ apiGroups: groups })()).toHaveProperty('rules.0.apiGroups', groups);
  });

  test('the server delete a snapshot, without showing it', async () => {
    const answer = await remove(`${SECRETS}/crd-keeper-snapshot-a`)();
    expect(answer).toMatchObject({ kind: 'Status', status: 'Success' });
  });

  test('everyone else do as they like', async () => {
    await must(
      plane.kubectl([
        'label',
        'clusterrole,mutatingwebhookconfiguration',
        '-l=app.kubernetes.io/name=crd-keeper',
        'a=b',
      ]),
    );
    await must(plane.kubectl(['delete', 'secret', 'other', '-n', 'crd-keeper', '--dry-run=server']));
  });
});

describe('whatever holds the server writes', () => {
  const COLLECTOR = 'system:kube-controller-manager';
  const custom = { apiVersion: `${crd.spec.group}/v1`, kind: 'Widget' };
  const owners = [
    custom,
    { apiVersion: 'apps/v1', kind: 'StatefulSet' },
    { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' },
  ];
  const create = async (path, owner, rest = {}) => {
    const ownerReferences = [{ ...owner, name: 'owner', uid: 'uid' }];
    const body = { metadata: { generateName: 'a-', ownerReferences }, ...rest };
    return `${path}/${(await plane.api.json({ method: 'POST', path, body })).metadata.name}`;
  };
  const deleteAs = (as, path) =>
    connect({ kubeconfig: plane.kubeconfig, as, asGroup: ['system:masters'] }).text({
      method: 'DELETE',
      path,
      query: DRY,
    });
  const setHolds = (annotations) =>
    server.api.text({ method: 'PATCH', path: HOLDS, body: { metadata: { annotations } }, contentType: MERGE_PATCH });

  test('they block only deletes of custom resources, and the collection of their data', async () => {
    const kinds = owners.map(({ apiVersion, kind }) => `${apiVersion.split('/')[0]}/${kind}`);
    const resources = ['roles.rbac.authorization.k8s.io', 'customresourcedefinitions.apiextensions.k8s.io', 'secrets'];
    const callers = [COLLECTOR, 'kim'].map((user) => `2100-01-01T00:00:00Z ${user}`).join('\n');
    await setHolds({
      ...Object.fromEntries(kinds.map((kind) => [`deleting.${kind}`, '{"dependents":"keep"}'])),
      ...Object.fromEntries(resources.map((resource) => [`${resource}/callers`, callers])),
    });
    const secrets = corePath('default', 'secrets');
    const held = await create(secrets, custom);
    await expect.poll(() => deleteAs(COLLECTOR, held).catch(({ message }) => message)).toMatch(/crd-keeper holds/);

    await deleteAs('kim', held);
    const role = await create(`${RBAC}/namespaces/default/roles`, custom);
    const pod = await create(corePath('default', 'pods'), custom, {
      spec: { containers: [{ name: 'a', image: 'a' }] },
    });
    const ofBuiltIn = await Promise.all(owners.slice(1).map((owner) => create(secrets, owner)));
    for (const path of [role, pod, ...ofBuiltIn])
      await Promise.all([COLLECTOR, 'kim'].map((user) => deleteAs(user, path)));

    await setHolds({ [`deleting.${kinds[0]}`]: 'damaged', [`lost.${kinds[0]}`]: '{' });
    await expect.poll(() => deleteAs(COLLECTOR, held).catch(({ message }) => message)).toMatch(/Success/);
  });
});

describe('when something else injects the CA, the server', () => {
  test.for([
    ['cert-manager', { certManager: { enabled: true } }],
    ['the operator', { existingSecret: 'serving', caKey: '' }],
  ])('has no TLS Secret: %s', async ([name, tls]) => {
    const fullnameOverride = name.replace(' ', '-');
    const objects = await render({ fullnameOverride, tls });
    const items = objects.filter(({ kind }) => /Role|ServiceAccount|AdmissionPolicy/.test(kind));
    await must(plane.kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items })));
    const token = (await must(plane.kubectl(['create', 'token', fullnameOverride, '-n', 'crd-keeper']))).trim();
    server.api = connect({ kubeconfig: await plane.kubeconfigFor({ token }) });

    const createTls = send('POST', SECRETS, secret(`${fullnameOverride}-tls`, 'kubernetes.io/tls'));
    await expect.poll(() => createTls().catch(({ message }) => message)).toMatch(/may write no Secret but/);
  });
});
