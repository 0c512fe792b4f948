import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { startDaemon, waitFor } from '../../scripts/control-plane/process.ts';
import { ifFound } from '../../src/client/errors.ts';
import { corePath, crdPath, subPath } from '../../src/client/paths.ts';
import { poll } from '../../src/client/poll.ts';
import { findCrd } from '../../src/cluster/crds.ts';
import { accountWith } from './cli.ts';
import { createCrd, createObject, listObjects, mergePatch, objectPath } from './cluster.ts';
import { FREE_FORM, objectOf, version, widgets } from './crds.ts';
import { startRelay } from './relay.ts';

export const WITH_STATUS = { subresources: { status: {} } };

export const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  apiVersion,
  kind,
  name,
  uid,
  controller: true,
  blockOwnerDeletion: true,
});

export const ownedBy = (...owners) => ({
  ownerReferences: owners.map((owner, index) => ({ ...referenceTo(owner), controller: index === 0 })),
});

/** Creates a Secret or a ConfigMap, and returns it with its `path`. */
export async function createCore(plane, resource, metadata = {}) {
  const collection = corePath('default', resource);
  const body = { metadata: { generateName: 'dependent-', ...metadata }, data: { key: 'dmFsdWU=' } };
  const created = await plane.api.json({ method: 'POST', path: collection, body });
  return { ...created, path: subPath(collection, created.metadata.name) };
}

export const find = (plane, { path }) => ifFound(plane.api.json({ path }));

/** A dependent of a kind that no hold keeps. */
export async function createService(plane, ...owners) {
  const collection = corePath('default', 'services');
  const body = { metadata: { generateName: 'dependent-', ...ownedBy(...owners) }, spec: { clusterIP: 'None' } };
  const created = await plane.api.json({ method: 'POST', path: collection, body });
  return { ...created, path: subPath(collection, created.metadata.name) };
}

/** Resolves once the garbage collector has deleted each dependent, or taken its reference to this owner off. */
export async function deleteOwner(plane, owner, dependents) {
  await ifFound(plane.api.text({ method: 'DELETE', path: owner.path }));
  for (const dependent of dependents) {
    const owners = async () => (await find(plane, dependent))?.metadata.ownerReferences ?? [];
    await waitFor('the garbage collector', async () => (await owners()).every(({ uid }) => uid !== owner.metadata.uid));
  }
}

/** The kubeconfig of a user who may recover `crd` and its Secrets, but may not get a namespace. */
export const withoutNamespaces = (plane, name, crd) =>
  accountWith(plane, name, [
    { apiGroups: ['*'], resources: ['*'], verbs: ['list'] },
    {
      apiGroups: ['apiextensions.k8s.io', 'admissionregistration.k8s.io', crd.spec.group],
      resources: ['*'],
      verbs: ['*'],
    },
    { apiGroups: [''], resources: ['secrets', 'configmaps'], verbs: ['*'] },
  ]);

/** A CRD with one Widget, `db`, that has a status and owns a Secret. */
export async function createOwner(
  plane,
  { finalizers, definition = widgets([version('v1', FREE_FORM, WITH_STATUS)]) } = {},
) {
  const crd = await createCrd(plane, definition);
  const owner = await createObject(plane, crd, objectOf(crd, 'db', { metadata: { finalizers }, spec: { size: 3 } }));
  await mergePatch(plane, subPath(objectPath(crd, owner), 'status'), { status: { phase: 'Ready' } });
  return { crd, name: crd.metadata.name, owner, secret: await createCore(plane, 'secrets', ownedBy(owner)) };
}

/** Without the list of used approvals, which the server keeps for itself. */
export function annotationsOf({ annotations = {} }) {
  const { 'crd-keeper/used-approvals': _, ...others } = annotations;
  return others;
}

/** What `createOwner` made is all there and linked, and no mark of a command is left on it. */
export async function expectWhole(plane, { crd, name, owner, secret }) {
  await collectorCaughtUp(plane, crd);
  const { metadata, spec } = await findCrd(plane.api, name);
  expect([metadata.deletionTimestamp, annotationsOf(metadata), spec]).toEqual([
    undefined,
    annotationsOf(crd.metadata),
    crd.spec,
  ]);
  const live = (await listObjects(plane, crd)).find((item) => item.metadata.name === 'db');
  expect(live).toMatchObject({ spec: owner.spec, status: { phase: 'Ready' } });
  const { deletionTimestamp, annotations, finalizers } = live.metadata;
  expect([deletionTimestamp, annotations, finalizers]).toEqual([undefined, undefined, owner.metadata.finalizers]);
  const dependent = await find(plane, secret);
  expect(dependent).toMatchObject({ metadata: { uid: secret.metadata.uid, ...ownedBy(live) }, data: secret.data });
  expect(dependent.metadata.annotations).toEqual(secret.metadata.annotations);
}

/** Resolves once the garbage collector has deleted a ConfigMap whose owner, of this kind, does not exist. */
export async function collectorCaughtUp(plane, crd) {
  const nobody = objectOf(crd, 'nobody', { metadata: { uid: randomUUID() } });
  await waitFor('the garbage collector to know the kind', async () => {
    // A new one each time, because the collector waits ever longer before it looks at an old one again.
    const canary = await createCore(plane, 'configmaps', ownedBy(nobody));
    for await (const _ of poll({ everyMs: 100, patienceMs: 1500 })) if (!(await find(plane, canary))) return true;
    return !(await ifFound(plane.api.json({ method: 'DELETE', path: canary.path })));
  });
}

/** Resolves once the garbage collector leaves a ConfigMap alone because it cannot look up its owner, of this kind. */
export async function collectorLostKind(plane, crd) {
  const nobody = objectOf(crd, 'nobody', { metadata: { uid: randomUUID() } });
  const goneConfigMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'nobody', uid: randomUUID() } };
  await waitFor('the garbage collector to forget the kind', async () => {
    const canary = await createCore(plane, 'configmaps', ownedBy(nobody));
    // Once it has collected a later object, it has had its chance at the canary.
    const later = await createCore(plane, 'configmaps', ownedBy(goneConfigMap));
    await waitFor('the garbage collector', async () => !(await find(plane, later)));
    await new Promise((resolve) => setTimeout(resolve, 1500));
    return Boolean(await ifFound(plane.api.json({ method: 'DELETE', path: canary.path })));
  });
}

export async function removeCrd(plane, { metadata: { name } }) {
  await plane.api.text({ method: 'DELETE', path: crdPath(name) });
  await waitFor(`${name} to go`, async () => !(await findCrd(plane.api, name)));
}

export const isRealWrite = (url, method) => method !== 'GET' && !url.includes('dryRun=All');

/** For `killAt`: the write that follows this many. */
export function afterWrites(writes) {
  let seen = 0;
  return (url, method) => isRealWrite(url, method) && ++seen > writes;
}

/** Kills a command as it sends the first request that passes `test`, which the API server never gets. */
export async function killAt(plane, args, test, main = MAIN) {
  const relay = await startRelay(plane, plane.kubeconfig);
  let reached = false;
  relay.before = (url, method) => {
    reached ||= test(url, method);
    return reached && new Promise(() => {});
  };
  const running = startDaemon(process.execPath, [main, ...args, '--kubeconfig', relay.kubeconfig]);
  try {
    await waitFor('the command to reach the step', async () => reached, running);
  } finally {
    await running.stop();
    relay.stop();
  }
}

/** Calls `work` with the options for a command whose requests pass `before` first, and lists the real writes. */
export async function throughRelay(plane, work, before = undefined) {
  const relay = Object.assign(await startRelay(plane, plane.kubeconfig), { before });
  try {
    const result = await work({ kubeconfig: relay.kubeconfig });
    const sent = relay.answers.filter(({ url, method }) => isRealWrite(url, method));
    const lines = sent.map(({ url, method }) => `${method} ${url}`);
    // A refused write that is sent again counts once. Tests that run side by side share the object that has the holds.
    return { ...result, writes: lines.filter((line, at) => sent[at].code < 400 || !lines.includes(line, at + 1)) };
  } finally {
    relay.stop();
  }
}
