import { waitFor } from '../../../scripts/control-plane/process.ts';
import { APPLY_PATCH } from '../../../src/cluster/api.ts';
import { hasCode } from '../../../src/cluster/errors.ts';
import { collectionPath, crdPath } from '../../../src/cluster/paths.ts';
import { servedVersions } from '../../../src/kube/crd.ts';
import { createObject, listObjects, mergePatch, objectPath } from '../cluster.ts';

/** Resolves to the API server's complaints, or to none if it accepts the request. */
export async function complaints(request) {
  try {
    await request;
    return [];
  } catch (error) {
    if (!hasCode(error, 400, 422)) throw error;
    return error.status.details?.causes?.map(({ field, message }) => `${field}: ${message}`).sort() ?? [error.message];
  }
}

/**
 * Sets the versions and waits until objects are served under them. Resolves to false if the API server refuses.
 * The deprecation warning is built together with a version's validators, so it shows which schema answers.
 */
export async function setVersions(plane, crd, versions, stamp) {
  const stamped = versions.map((version) => ({ ...version, deprecated: true, deprecationWarning: stamp }));
  const refused = await complaints(mergePatch(plane, crdPath(crd.metadata.name), { spec: { versions: stamped } }));
  if (refused.length > 0) return false;
  const path = collectionPath(crd, versions.find(({ served }) => served).name);
  await waitFor(`${crd.metadata.name} to be served anew`, async () => {
    const response = await plane.api.stream({ path, query: { limit: 1 } });
    response.resume();
    return response.headers.warning?.includes(`"${stamp}"`);
  });
  return true;
}

const DRY_RUN = { dryRun: 'All' };

async function probe(plane, crd, object) {
  const { name, namespace } = object.metadata;
  const label = { metadata: { labels: { probe: 'yes' } } };
  // The name ends as the original's does, since schemas look at that.
  const copy = { ...object, metadata: { name: `copy-${name}`, namespace } };
  const editing = mergePatch(plane, objectPath(crd, object), label, DRY_RUN);
  const [edit, create] = await Promise.all([complaints(editing), complaints(createObject(plane, crd, copy, DRY_RUN))]);
  return { object, edit, create, edited: edit.length === 0 ? await editing : undefined };
}

/** For each object and served version: how it reads, and what is said to a label edit and to a re-creation. */
export async function observe(plane, crd) {
  const seen = {};
  for (const version of servedVersions(crd)) {
    const probes = await Promise.all(
      (await listObjects(plane, crd, version)).map((object) => probe(plane, crd, object)),
    );
    for (const result of probes)
      seen[result.object.metadata.name] = { ...seen[result.object.metadata.name], [version]: result };
  }
  return seen;
}

/** Whether server-side apply fails on the stored object, even when it sets nothing. */
export function refusesApply(plane, crd, object) {
  const { apiVersion, kind, metadata } = object;
  const body = { apiVersion, kind, metadata: { name: metadata.name } };
  const request = { method: 'PATCH', path: objectPath(crd, object), body, contentType: APPLY_PATCH };
  return plane.api.json({ ...request, query: { ...DRY_RUN, fieldManager: 'probe' } }).then(
    () => false,
    (error) => error.message.includes('failed to create typed live object'),
  );
}

/** The object as etcd holds it, which a read under either schema does not show. */
export async function storedObject({ etcdUrl }, { spec }, name) {
  const key = Buffer.from(`/registry/${spec.group}/${spec.names.plural}/default/${name}`).toString('base64');
  const response = await fetch(`${etcdUrl}/v3/kv/range`, { method: 'POST', body: JSON.stringify({ key }) });
  const { kvs } = await response.json();
  return JSON.parse(Buffer.from(kvs[0].value, 'base64').toString());
}
