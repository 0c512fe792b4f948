import { afterAll, beforeAll } from 'vitest';
import { waitFor } from '../../scripts/control-plane/process.ts';
import { MERGE_PATCH } from '../../src/client/api.ts';
import { listPages } from '../../src/client/list.ts';
import { CRDS, collectionPath, crdPath, subPath } from '../../src/client/paths.ts';
import { hasCondition, readableVersions } from '../../src/kube/crd.ts';
import { borrowControlPlane } from './shared-plane.ts';

/**
 * An empty control plane that this test file has to itself. The returned object is filled in before the first test.
 * Unless it needs flags of its own, an earlier file may have used it, so the API server's metrics need not start at zero.
 */
export function useControlPlane(options = {}) {
  const plane = {};
  beforeAll(async () => {
    Object.assign(plane, await borrowControlPlane(options));
  });
  afterAll(() => plane.giveBack?.());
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
