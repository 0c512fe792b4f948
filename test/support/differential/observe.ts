import { waitFor } from '../../../scripts/control-plane/process.ts';
import { APPLY_PATCH, JSON_PATCH } from '../../../src/client/api.ts';
import { hasCode } from '../../../src/client/errors.ts';
import { collectionPath, crdPath, subPath } from '../../../src/client/paths.ts';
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

/** A twin has an object's spec and no status, so that writing the status to it shows what ratcheting would hide. */
export const twinOf = (object) => ({
  ...object,
  metadata: { ...object.metadata, name: `twin-${object.metadata.name}` },
});

export const apply = (plane, crd, body, query) =>
  plane.api.json({ method: 'PATCH', path: objectPath(crd, body), body, contentType: APPLY_PATCH, query });

export const writeStatus = (plane, crd, object, status, query = {}) =>
  plane.api.json({
    method: 'PATCH',
    path: subPath(objectPath(crd, object), 'status'),
    body: [{ op: 'add', path: '/status', value: status }],
    contentType: JSON_PATCH,
    query,
  });

/** Whether server-side apply fails on the stored object, even when it sets nothing. */
function refusesApply(plane, crd, { apiVersion, kind, metadata: { name, namespace } }) {
  const body = { apiVersion, kind, metadata: { name, namespace } };
  return apply(plane, crd, body, { ...DRY_RUN, fieldManager: 'probe' }).then(
    () => false,
    // The second wording is for an object that has no managedFields.
    (error) => /failed to create (typed live object|manager for existing fields)/.test(error.message),
  );
}

/** What comes of a manager applying its manifest again: the object, or the error. */
function applyAgain(plane, crd, [fieldManager, manifest]) {
  return apply(plane, crd, manifest, { ...DRY_RUN, fieldManager }).then(
    (object) => ({ object }),
    (error) => ({ error: `${error.code} ${error.message}` }),
  );
}

async function probeStatus(plane, crd, object, hasTwin) {
  if (object.status === undefined) {
    const emptyWrite = mergePatch(plane, subPath(objectPath(crd, object), 'status'), {}, DRY_RUN);
    return { write: await complaints(emptyWrite), fresh: [] };
  }
  const write = (target) => complaints(writeStatus(plane, crd, target, object.status, DRY_RUN));
  const fresh = hasTwin ? await write(twinOf(object)) : [];
  return { write: await write(object), fresh: fresh.filter((complaint) => /^status|^<nil>.*"status/.test(complaint)) };
}

async function probe(plane, crd, object, { manifests = {}, hasTwin } = {}) {
  const { name, namespace } = object.metadata;
  const label = { metadata: { labels: { probe: 'yes' } } };
  // The name ends as the original's does, since schemas look at that.
  const copy = { ...object, metadata: { name: `copy-${name}`, namespace } };
  const editing = mergePatch(plane, objectPath(crd, object), label, DRY_RUN);
  const own = Object.entries(manifests).filter(([, { apiVersion }]) => apiVersion === object.apiVersion);
  const hasSubresource = crd.spec.versions[0].subresources?.status !== undefined;
  const [edit, create, applyRefused, applied, status] = await Promise.all([
    complaints(editing),
    complaints(createObject(plane, crd, copy, DRY_RUN)),
    refusesApply(plane, crd, object),
    Promise.all(own.map((entry) => applyAgain(plane, crd, entry))),
    hasSubresource ? probeStatus(plane, crd, object, hasTwin) : { write: [], fresh: [] },
  ]);
  const edited = edit.length === 0 ? await editing : undefined;
  return { object, edit, create: [...create, ...status.fresh], edited, applyRefused, applied, status: status.write };
}

/**
 * For each object and served version: how it reads, and what is said to a label edit, a status write, an apply and a
 * re-creation. `made` says how each object was written.
 */
export async function observe(plane, crd, made) {
  const seen = {};
  for (const version of servedVersions(crd)) {
    const objects = (await listObjects(plane, crd, version)).filter(({ metadata }) => metadata.name in made);
    const probes = await Promise.all(objects.map((object) => probe(plane, crd, object, made[object.metadata.name])));
    for (const result of probes)
      seen[result.object.metadata.name] = { ...seen[result.object.metadata.name], [version]: result };
  }
  return seen;
}

/** The object as etcd holds it, which a read under either schema does not show. */
export async function storedObject({ etcdUrl }, { spec }, name) {
  const key = Buffer.from(`/registry/${spec.group}/${spec.names.plural}/default/${name}`).toString('base64');
  const response = await fetch(`${etcdUrl}/v3/kv/range`, { method: 'POST', body: JSON.stringify({ key }) });
  const { kvs } = await response.json();
  return JSON.parse(Buffer.from(kvs[0].value, 'base64').toString());
}
