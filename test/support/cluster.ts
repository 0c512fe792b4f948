import { afterAll, beforeAll } from 'vitest';
import { startControlPlane } from '../../scripts/control-plane/control-plane.ts';
import { waitFor } from '../../scripts/control-plane/process.ts';
import { MERGE_PATCH } from '../../src/client/api.ts';
import { listPages } from '../../src/client/list.ts';
import { CRDS, collectionPath, crdPath, subPath } from '../../src/client/paths.ts';
import { hasCondition, readableVersions } from '../../src/kube/crd.ts';

/** A control plane for this test file. The returned object is filled in before the first test. */
export function useControlPlane(options = {}) {
  const plane = {};
  beforeAll(async () => {
    Object.assign(plane, await startControlPlane(options));
  });
  afterAll(() => plane.stop?.());
  return plane;
}

export const getCrd = (plane, crd) => plane.api.json({ path: crdPath(crd.metadata.name) });

/**
 * Creates the CRD and its objects, and returns the live CRD.
 * The API server holds creates for 2 s after a CRD is established, so run such tests concurrently.
 */
export async function createCrd(plane, crd, objects = []) {
  await plane.api.json({ method: 'POST', path: CRDS, body: crd });
  await waitFor(`${crd.metadata.name} to be established`, async () =>
    hasCondition(await getCrd(plane, crd), 'Established'),
  );
  await Promise.all(objects.map((object) => createObject(plane, crd, object)));
  return getCrd(plane, crd);
}

const collectionOf = (crd, { apiVersion, metadata }) =>
  collectionPath(crd, apiVersion.split('/')[1], metadata.namespace);

export const objectPath = (crd, object) => subPath(collectionOf(crd, object), object.metadata.name);

export const createObject = (plane, crd, object, query = {}) =>
  plane.api.json({ method: 'POST', path: collectionOf(crd, object), body: object, query });

export const mergePatch = (plane, path, body, query = {}) =>
  plane.api.json({ method: 'PATCH', path, body, query, contentType: MERGE_PATCH });

export async function listObjects(plane, crd, at = readableVersions(crd)[0]) {
  const objects = [];
  for await (const page of listPages(plane.api, collectionPath(crd, at))) objects.push(...page.objects);
  return objects;
}
