import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { ApiError, hasCode, ifFound } from '../../client/errors.ts';
import { collectionPath, crdPath, subPath } from '../../client/paths.ts';
import { findCrd } from '../../cluster/crds.ts';
import { lacksPermission, refusalOf, retryConflicts } from '../../cluster/failures.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { createObject, listMetadata, patchMetadata } from '../../cluster/objects.ts';
import { CLEANUP_FINALIZER, objectName, readableVersions } from '../../kube/crd.ts';
import type { Crd, ObjectMeta } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { RESCUE_ANNOTATION } from '../copy/format.ts';
import type { Copy } from '../copy/open.ts';
import { createSavedCrd } from '../restore/crd.ts';
import { CATCH_UP_MS, isSchemaRefusal, LOOSENINGS, loosenSchema } from '../restore/loosen.ts';

interface Releasing {
  api: Api;
  crd: Crd;
  version: string;
  progress: Progress;
}

/** Throws if dry runs show that the user could not create the CRD or its objects again. */
export async function requireWayBack(api: Api, crd: Crd): Promise<void> {
  try {
    // The API server authorizes, validates and admits before it finds that the name is taken.
    await createSavedCrd(api, crd, { dryRun: true });
  } catch (error) {
    if (!hasCode(error, 409)) throw new Error(`the CRD could not be created again: ${messageOf(error)}`);
  }
  const [version = ''] = readableVersions(crd);
  for (const { metadata } of (await clusterSource(api).count(crd)).sample) {
    // A Terminating CRD refuses every create, but only after authorization.
    await createObject(api, collectionPath(crd, version, metadata.namespace), {}, { dryRun: true }).catch((error) => {
      if (lacksPermission(error)) throw new Error(`its objects could not be created again: ${messageOf(error)}`);
    });
  }
}

/** Removes the finalizers that hold a Terminating CRD and its objects, all of which `copy` must hold. */
export async function release(api: Api, crd: Crd, copy: Copy, progress: Progress): Promise<void> {
  const releasing: Releasing = { api, crd, version: copy.manifest.version, progress };
  const path = collectionPath(crd, releasing.version);
  const all = await listMetadata(api, path, ({ namespace, name, uid, finalizers }) => ({
    namespace,
    name,
    uid,
    finalizers,
  }));
  const held = all.filter(({ finalizers }) => finalizers?.length);
  // A webhook that went down with its controller refuses this, and would refuse the creates too.
  await removeFinalizers(releasing, held, { dryRun: true });
  await patchMetadata(api, crdPath(crd.metadata.name), { annotations: { [RESCUE_ANNOTATION]: resolve(copy.path) } });

  let stuck = await removeFinalizers(releasing, held);
  for (const loosening of LOOSENINGS) {
    if (stuck.length === 0) break;
    await loosenSchema(api, crd, releasing.version, loosening);
    await sleep(CATCH_UP_MS);
    stuck = await removeFinalizers(releasing, stuck);
  }
  if (stuck[0]) throw new Error(`the schema does not let the finalizers of ${objectName(stuck[0])} be removed`);
  await releaseCrd(api, crd, copy);
}

/** Returns the objects that the schema refuses any write to. */
async function removeFinalizers(
  { api, crd, version, progress }: Releasing,
  objects: ObjectMeta[],
  { dryRun = false } = {},
): Promise<ObjectMeta[]> {
  let done = 0;
  const remove = async (object: ObjectMeta): Promise<ObjectMeta[]> => {
    const path = subPath(collectionPath(crd, version, object.namespace), object.name);
    progress(dryRun ? 'checking objects' : 'releasing objects', ++done, objects.length);
    try {
      await ifFound(patchMetadata(api, path, { uid: object.uid, finalizers: null }, { dryRun }));
      return [];
    } catch (error) {
      if (isSchemaRefusal(error)) return [object];
      if (!(error instanceof ApiError)) throw error;
      throw new Error(`cannot remove the finalizers of ${objectName(object)}: ${refusalOf(error)}`);
    }
  };
  return (await pMap(objects, remove, { concurrency: CONCURRENCY })).flat();
}

/** The API server's own finalizer stays, so that the CRD goes only once etcd holds none of its objects. */
async function releaseCrd(api: Api, { metadata: { name, uid } }: Crd, copy: Copy): Promise<void> {
  await retryConflicts(async () => {
    const live = (await findCrd(api, name))?.metadata;
    if (!live || live.uid !== uid) return;
    const finalizers = live.finalizers?.filter((finalizer) => finalizer === CLEANUP_FINALIZER);
    // Any change makes the API server look at the CRD at once. After many failures it would wait for minutes.
    const annotations = { [RESCUE_ANNOTATION]: `${resolve(copy.path)} (released)` };
    await ifFound(
      patchMetadata(api, crdPath(name), { resourceVersion: live.resourceVersion, finalizers, annotations }),
    );
  });
}
