import { readFileSync } from 'node:fs';
import { rootCertificates } from 'node:tls';
import { beforeAll, describe, expect, test } from 'vitest';
import { installGuard } from '../../scripts/control-plane/guard.ts';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { INSTALL_YAML, objectsIn, renderInstall } from '../../scripts/manifests/render.ts';
import { connect } from '../../src/client/api.ts';
import { ifFound } from '../../src/client/errors.ts';
import { apiPath, CRDS, collectionPath, corePath, crdPath, subPath } from '../../src/client/paths.ts';
import { APPROVAL_ANNOTATION, STORAGE_RECORD_ANNOTATION } from '../../src/kube/names.ts';
import { OPTIONS, ofKind, render } from '../support/chart.ts';
import { createCrd, getCrd, listObjects, mergePatch, objectPath, useControlPlane } from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';

// No server runs in this file.
const plane = useControlPlane();
const DRY = { dryRun: 'All' };
const old = { storage: false };

const conversion = (name, rest = {}) => ({
  strategy: 'Webhook',
  webhook: { conversionReviewVersions: ['v1'], clientConfig: { service: { namespace: 'default', name }, ...rest } },
});
const annotated = (annotations) => ({ metadata: { annotations } });
const HELM = { 'app.kubernetes.io/managed-by': 'Helm' };
/** A schema that holds nulls must still equal itself in a match condition. */
const WITH_NULLS = object({ size: { type: 'string', nullable: true, enum: ['a', null], example: { a: null } } });
const crds = {
  plain: widgets([version('v1'), version('v2', FREE_FORM, old)]),
  marked: widgets(
    [version('v1', WITH_NULLS)],
    annotated({ [APPROVAL_ANNOTATION]: 'a', [STORAGE_RECORD_ANNOTATION]: 'r' }),
  ),
  converted: widgets(undefined, { conversion: conversion('a') }),
  migrating: widgets([version('v1', FREE_FORM, old), version('v2')]),
  terminating: widgets(undefined, { metadata: { finalizers: ['example.com/other'] } }),
  helm: widgets(undefined, { metadata: { labels: HELM } }),
  finishing: widgets(),
  legacy: widgets(),
};
const held = (crd) => objectOf(crd, 'held', { metadata: { finalizers: ['example.com/hold'] } });
const remove = (crd, query) => plane.api.json({ method: 'DELETE', path: crdPath(crd.metadata.name), query });
const patch = (crd, body, ...status) => mergePatch(plane, subPath(crdPath(crd.metadata.name), ...status), body, DRY);
const create = (path, body) => plane.api.json({ method: 'POST', path, body, query: DRY });

/** Only an API version that no longer exists could set this, so it goes straight into etcd. */
async function preserveUnknownFields(crd) {
  const live = await getCrd(plane, crd);
  const key = btoa(`/registry/apiextensions.k8s.io/customresourcedefinitions/${crd.metadata.name}`);
  const value = btoa(JSON.stringify({ ...live, spec: { ...live.spec, preserveUnknownFields: true } }));
  await fetch(`${plane.etcdUrl}/v3/kv/put`, { method: 'POST', body: JSON.stringify({ key, value }) });
}

/** Resolves to the webhook that could not be called, and rejects on any other failure, a CEL error included. */
const reached = (send) =>
  send().then(
    () => undefined,
    (error) =>
      error.message.match(/failed calling webhook "(.+?)\.crd-keeper\.internal"/)?.[1] ?? Promise.reject(error),
  );

beforeAll(async () => {
  const populated = [crds.plain, crds.terminating, crds.finishing];
  await Promise.all(
    Object.values(crds).map((crd) => createCrd(plane, crd, populated.includes(crd) ? [held(crd)] : [])),
  );
  const migrating = subPath(crdPath(crds.migrating.metadata.name), 'status');
  await mergePatch(plane, migrating, { status: { storedVersions: ['v1', 'v2'] } });
  await preserveUnknownFields(crds.legacy);
  await remove(crds.terminating);
  await remove(crds.finishing);
  plane.installed = await installGuard(plane);
  await waitFor('the webhook to be registered', () => reached(() => remove(crds.plain, DRY)));
});

describe('with the server down', () => {
  test('a CRD is created, established, labelled and applied again', async () => {
    const crd = widgets(undefined, { metadata: { labels: HELM } });
    await createCrd(plane, crd);
    await must(plane.kubectl(['label', 'crd', crd.metadata.name, 'team=a']));
    await must(plane.kubectl(['apply', '-f', '-'], JSON.stringify(crd)));
    await must(plane.kubectl(['apply', '--server-side', '-f', '-'], JSON.stringify(crd)));
    expect((await getCrd(plane, crd)).metadata.labels.team).toBe('a');
  });

  test('the API server finishes a delete that it had begun', async () => {
    await mergePatch(plane, objectPath(crds.finishing, held(crds.finishing)), { metadata: { finalizers: null } });
    await expect.poll(() => ifFound(getCrd(plane, crds.finishing))).toBeUndefined();
  });

  test('a delete fails closed, also of a collection', async () => {
    const query = { fieldSelector: `metadata.name=${crds.plain.metadata.name}` };
    await expect(remove(crds.plain)).rejects.toThrow('failed calling webhook');
    await expect(plane.api.json({ method: 'DELETE', path: CRDS, query })).rejects.toThrow('failed calling webhook');
    expect((await getCrd(plane, crds.plain)).metadata.deletionTimestamp).toBeUndefined();
    expect(await listObjects(plane, crds.plain)).toHaveLength(1);
  });
});

describe('RBAC', () => {
  /** Each permission beyond what every ServiceAccount has, as "verb group/resource name". */
  async function granted(namespace) {
    const rulesOf = async (api) => {
      const path = apiPath`/apis/authorization.k8s.io/v1/selfsubjectrulesreviews`;
      const { status } = await api.json({ method: 'POST', path, body: { spec: { namespace } } });
      return status.resourceRules.flatMap(({ verbs, apiGroups, resources, resourceNames = [] }) =>
        resources.map((resource) => `${verbs} ${apiGroups}/${resource} ${resourceNames}`.trim()),
      );
    };
    const everyone = await rulesOf(plane.nobody);
    return (await rulesOf(connect(plane.installed))).filter((rule) => !everyone.includes(rule)).sort();
  }
  const EVERYWHERE = [
    'patch,escalate rbac.authorization.k8s.io/clusterroles crd-keeper-objects',
    'get,list,watch apiextensions.k8s.io/customresourcedefinitions',
    'get,list,watch rbac.authorization.k8s.io/clusterroles crd-keeper-objects',
    'list,watch admissionregistration.k8s.io/validatingadmissionpolicies crd-keeper-limits,crd-keeper-holds',
    'list,watch admissionregistration.k8s.io/validatingadmissionpolicybindings crd-keeper-limits,crd-keeper-holds',
    'get /services',
    'get,list,watch,patch admissionregistration.k8s.io/validatingwebhookconfigurations crd-keeper',
    'get,list,watch,patch admissionregistration.k8s.io/mutatingwebhookconfigurations crd-keeper',
  ];

  beforeAll(async () => {
    await must(plane.kubectl(['create', 'serviceaccount', 'nobody']));
    const token = (await must(plane.kubectl(['create', 'token', 'nobody']))).trim();
    plane.nobody = connect({ kubeconfig: await plane.kubeconfigFor({ token }) });
  });

  test.for([
    ['kube-system', []],
    ['default', ['create,patch /events']],
    [
      'crd-keeper',
      [
        'create,delete /secrets',
        'create /configmaps',
        'list,watch,create,patch,delete coordination.k8s.io/leases',
        'get,list,watch,patch /serviceaccounts crd-keeper-holds',
        'get,update /configmaps crd-keeper-snapshots,crd-keeper-decisions',
        'get,list,watch,update /secrets crd-keeper-tls',
        'get,list,watch /configmaps crd-keeper-policy',
      ],
    ],
  ])('allows no more than stated in %s', async ([namespace, more]) => {
    expect(await granted(namespace)).toEqual([...EVERYWHERE, ...more].sort());
  });

  test('rbac.apiGroups narrows reading to those groups', async () => {
    const api = connect(await installGuard(plane, { values: { rbac: { apiGroups: [crds.plain.spec.group] } } }));
    const code = (path) =>
      api.json({ path }).then(
        () => 200,
        (error) => error.code,
      );
    await expect.poll(() => code(corePath('crd-keeper', 'secrets'))).toBe(403);
    expect(await code(collectionPath(crds.marked, 'v1'))).toBe(403);
    expect(await code(collectionPath(crds.plain, 'v1'))).toBe(200);
  });
});

describe('the rendered objects', () => {
  const pod = (objects) => ({ metadata: { name: 'a' }, spec: ofKind(objects, 'Deployment').spec.template.spec });
  const PODS = corePath('crd-keeper', 'pods');

  test('make a pod that passes the restricted Pod Security level', async () => {
    const shipped = pod(objectsIn(readFileSync(INSTALL_YAML, 'utf8')));
    for (const body of [shipped, pod(await render(OPTIONS.mounted)), pod(await render(OPTIONS.scheduling))]) {
      expect(await create(PODS, body)).toMatchObject({ kind: 'Pod' });
    }
    const lax = pod(await render({ securityContext: { capabilities: null } }));
    await expect(create(PODS, lax)).rejects.toThrow('violates PodSecurity "restricted:latest"');
  });

  // Free-form, so the API server checks only the metadata of these kinds.
  beforeAll(() =>
    Promise.all(
      [
        'Issuer.cert-manager.io',
        'Certificate.cert-manager.io',
        'ServiceMonitor.monitoring.coreos.com',
        'PrometheusRule.monitoring.coreos.com',
      ].map((name) => {
        const [kind, group] = name.split(/\.(.+)/);
        const plural = `${kind.toLowerCase()}s`;
        const metadata = { name: `${plural}.${group}` };
        return createCrd(plane, widgets(undefined, { group, names: { kind, plural }, metadata }));
      }),
    ),
  );

  test.concurrent.for(Object.keys(OPTIONS))('are accepted by the API server: %s', async (name, { expect }) => {
    // A name of its own, so that each object is validated as new.
    const text = await renderInstall({ fullnameOverride: 'other', ...OPTIONS[name] });
    const args = ['apply', '--dry-run=server', '--validate=strict', '-f', '-'];
    await expect.poll(() => plane.kubectl(args, text)).toMatchObject({ code: 0 });
  });
});

describe('the match conditions', () => {
  const versions = (...list) => ({ spec: { versions: list } });
  const finalizers = (...list) => ({ metadata: { finalizers: list } });
  const release = (labels) => () => create(corePath('default', 'secrets'), { metadata: { name: 'a', labels } });
  const newCrd = (metadata) => () => create(CRDS, widgets(undefined, { metadata }));
  const update = (name, body) => () => patch(crds[name], body);
  const status = (name, body) => () => patch(crds[name], body, 'status');
  const caBundle = btoa(rootCertificates[0]);
  const CLEANUP = 'customresourcecleanup.apiextensions.k8s.io';
  const v2 = version('v2', FREE_FORM, old);

  /** What is sent, and the first webhook that it reaches. */
  const CASES = {
    'a delete': [() => remove(crds.plain, DRY), 'deletes'],
    'a schema change': [update('plain', versions(version('v1', object({})), v2)), 'crds'],
    'a removed version': [update('plain', versions(version('v1'))), 'crds'],
    'a new conversion strategy': [update('plain', { spec: { conversion: conversion('a') } }), 'crds'],
    'conversion removed': [update('converted', { spec: { conversion: null } }), 'crds'],
    'pruning switched on': [update('legacy', { spec: { preserveUnknownFields: false } }), 'crds'],
    'a storedVersions trim': [status('migrating', { status: { storedVersions: ['v2'] } }), 'crds'],
    'a storedVersions addition': [status('plain', { status: { storedVersions: ['v1', 'v2'] } })],
    'cleared conditions': [status('plain', { status: { conditions: null } })],
    'the cleanup finalizer removed': [update('terminating', finalizers('example.com/other')), 'crds'],
    'all finalizers removed through /status': [status('terminating', finalizers()), 'crds'],
    'another finalizer removed': [update('terminating', finalizers(CLEANUP))],
    'an approval set': [update('plain', annotated({ [APPROVAL_ANNOTATION]: '' })), 'crds'],
    'an approval changed through /status': [status('marked', annotated({ [APPROVAL_ANNOTATION]: 'b' })), 'crds'],
    'an approval removed': [update('marked', annotated({ [APPROVAL_ANNOTATION]: null }))],
    'an update that uses an approval': [
      update('plain', { ...annotated({ [APPROVAL_ANNOTATION]: 'update.a' }), ...versions(version('v1')) }),
      'storage-record',
    ],
    'the list of used approvals changed': [
      update('plain', annotated({ 'crd-keeper/used-approvals': 'a' })),
      'storage-record',
    ],
    'an annotation beside an approval': [update('marked', annotated({ note: 'a' }))],
    'a label': [update('plain', { metadata: { labels: { team: 'a' } } })],
    'a short name': [update('plain', { spec: { names: { shortNames: ['wd'] } } })],
    'another listKind': [update('plain', { spec: { names: { listKind: 'Widgets' } } }), 'crds'],
    "a version added to Helm's CRD": [update('helm', versions(version('v1'), v2)), 'storage-record'],
    'a version added to another CRD': [update('legacy', versions(version('v1'), v2)), 'crds'],
    'the record of served versions set': [
      update('plain', annotated({ 'crd-keeper/served-since': 'a' })),
      'storage-record',
    ],
    'the storage record changed through /status': [
      status('marked', annotated({ [STORAGE_RECORD_ANNOTATION]: 's' })),
      'storage-record',
    ],
    'another conversion Service': [update('converted', { spec: { conversion: conversion('b') } }), 'storage-record'],
    'a conversion caBundle': [update('converted', { spec: { conversion: conversion('a', { caBundle }) } })],
    'a new storage version': [
      update('plain', versions(version('v1', FREE_FORM, old), version('v2'))),
      'storage-record',
    ],
    'the storage record changed': [update('marked', annotated({ [STORAGE_RECORD_ANNOTATION]: 's' })), 'storage-record'],
    'all annotations removed': [update('marked', annotated(null)), 'storage-record'],
    'a new CRD': [newCrd({})],
    "Helm's new CRD": [newCrd({ labels: HELM }), 'helm-keep'],
    "Helm's new CRD with a resource policy": [
      newCrd({ labels: HELM, annotations: { 'helm.sh/resource-policy': 'x' } }),
    ],
    "an update of Helm's CRD": [update('helm', annotated({ note: 'a' })), 'helm-keep'],
    // A selector matches the old object too. The server then looks at the new one.
    "Helm's label removed": [update('helm', { metadata: { labels: null } }), 'helm-keep'],
    'a pending release': [release({ owner: 'helm', status: 'pending-rollback' }), 'helm-releases'],
    'a deployed release': [release({ owner: 'helm', status: 'deployed' })],
    'another Secret': [release({ status: 'pending-install' })],
  };

  /** Makes every webhook fail closed, so that a call shows as an error that names it. */
  async function installFailingClosed(values, change = (webhooks) => webhooks) {
    const items = (await render(values)).filter(({ webhooks }) => webhooks);
    for (const item of items) {
      item.webhooks = change(item.webhooks).map((webhook) => ({ ...webhook, failurePolicy: 'Fail' }));
      for (const { clientConfig } of item.webhooks) clientConfig.service.port = plane.installed.port;
    }
    await must(plane.kubectl(['replace', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items })));
  }

  beforeAll(async () => {
    await installFailingClosed({ helm: { preflight: true } });
    for (const [send, webhook] of [CASES['a pending release'], CASES["Helm's new CRD"]]) {
      await waitFor(`${webhook} to fail closed`, () => reached(send));
    }
  });

  test.for(Object.keys(CASES))('%s', async (name) => {
    const [send, webhook] = CASES[name];
    expect(await reached(send)).toBe(webhook);
  });

  test("leave a CRD with no versions to the API server's own validation", async () => {
    await expect(patch(crds.plain, { spec: { versions: null } })).rejects.toMatchObject({ code: 422 });
  });

  test('can be added to', async () => {
    const expression = `oldObject.spec.group != '${crds.converted.spec.group}'\n  || false // A comment`;
    await installFailingClosed({ webhook: { matchConditions: [{ name: 'not-that-group', expression }] } });
    await expect.poll(() => reached(() => remove(crds.converted, DRY))).toBeUndefined();
    await expect.poll(() => reached(CASES['another conversion Service'][0])).toBeUndefined();
    expect(await reached(CASES['a schema change'][0])).toBe('crds');
    expect(await reached(CASES['a delete'][0])).toBe('deletes');
    expect(await reached(CASES['a new storage version'][0])).toBe('storage-record');
  });
});
