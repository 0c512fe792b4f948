import { json } from 'node:stream/consumers';
import { waitFor } from '../../scripts/control-plane/process.ts';
import { JSON_PATCH, MERGE_PATCH } from '../../src/client/api.ts';
import { crdPath, MUTATING_WEBHOOKS, subPath } from '../../src/client/paths.ts';
import { STORAGE_RECORD_ANNOTATION } from '../../src/kube/names.ts';
import { createCrd, mergePatch } from './cluster.ts';
import { FREE_FORM, version, widgets } from './crds.ts';

/** After `letMutationMiss`, the mutating webhook is not called for this field manager, as if it had timed out. */
export const UNSEEN = 'unseen';

/** v1 and v2 with one schema. */
export const storing = (storage, spec = FREE_FORM) =>
  ['v1', 'v2'].map((name) => version(name, spec, { storage: name === storage }));

export async function letMutationMiss(plane) {
  const value = { name: 'seen', expression: `request.options.?fieldManager.orValue('') != '${UNSEEN}'` };
  const body = [{ op: 'add', path: '/webhooks/0/matchConditions/-', value }];
  const path = subPath(MUTATING_WEBHOOKS, 'crd-keeper');
  await plane.api.text({ method: 'PATCH', path, contentType: JSON_PATCH, body });
  const probe = await createCrd(plane, widgets(storing('v1')));
  await waitFor('the webhook to be passed over', async () => {
    const query = { fieldManager: UNSEEN, dryRun: 'All' };
    const { metadata } = await mergePatch(
      plane,
      crdPath(probe.metadata.name),
      { spec: { versions: storing('v2') } },
      query,
    );
    return !metadata.annotations?.[STORAGE_RECORD_ANNOTATION];
  });
}

/** A merge patch of a CRD. Resolves to the CRD and the warnings, or to the error. */
export async function changeCrd(plane, { metadata }, body, { subresource, fieldManager = 'tester' } = {}) {
  const path = subPath(crdPath(metadata.name), ...(subresource ? [subresource] : []));
  const request = { method: 'PATCH', path, body, contentType: MERGE_PATCH, query: { fieldManager }, retries: 0 };
  try {
    const response = await plane.api.stream(request);
    return { crd: await json(response), warnings: response.headers.warning ?? '' };
  } catch (error) {
    return { error };
  }
}

/** The objects as etcd holds them, now or at a revision. */
export async function storedObjects(plane, { spec }, revision = undefined) {
  const prefix = `/registry/${spec.group}/${spec.names.plural}`;
  const body = JSON.stringify({ key: btoa(`${prefix}/`), range_end: btoa(`${prefix}0`), revision });
  const response = await fetch(`${plane.etcdUrl}/v3/kv/range`, { method: 'POST', body });
  if (!response.ok) throw new Error(`etcd: ${await response.text()}`);
  const { kvs = [] } = await response.json();
  return kvs.map(({ value, mod_revision: written }) => {
    const { apiVersion, metadata, spec: stored = {} } = JSON.parse(atob(value));
    return { name: metadata.name, storedAt: apiVersion.split('/')[1], revision: Number(written), spec: stored };
  });
}
