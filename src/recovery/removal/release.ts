/**
 * A delete cannot be called off. What is Terminating is therefore saved, detached from its dependents and let go, so that
 * it can be restored like anything else that is gone.
 */
import { resolve } from 'node:path';
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { ApiError, hasCode, ifFound } from '../../client/errors.ts';
import { apiPath, collectionPath, crdPath, subPath } from '../../client/paths.ts';
import { pause, poll } from '../../client/poll.ts';
import { findCrd, findExactCrd } from '../../cluster/crds.ts';
import { lacksPermission, refusalOf, retryConflicts } from '../../cluster/failures.ts';
import { createObject, findMetadata, listMetadata, patchMetadata } from '../../cluster/objects.ts';
import type { OwnedObjects } from '../../cluster/owned.ts';
import { CLEANUP_FINALIZER, objectName, readableVersions } from '../../kube/crd.ts';
import { parseExact } from '../../kube/documents/exact-json.ts';
import type { Crd, ObjectMeta } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { RESCUE_ANNOTATION } from '../copy/format.ts';
import { type Copy, readCrd } from '../copy/open.ts';
import { createSavedCrd } from '../restore/crd.ts';
import {
  CATCH_UP_MS,
  isLoosened,
  isSchemaRefusal,
  LOOSENINGS,
  loosenSchema,
  tightenSchema,
} from '../restore/loosen.ts';
import { interruptedRescue } from './earlier.ts';
import { type Doomed, findDependents, goesWith, type Prepared, type Removal, saveAndDetach } from './prepare.ts';

const NAMESPACE_WAIT = { everyMs: 500, patienceMs: 120_000 };

/** Terminating objects, or a Terminating CRD with all of its objects. */
export interface Stuck extends Doomed {
  objects: ObjectMeta[];
}

export interface ReleasePlan {
  removal: Removal;
  owned: OwnedObjects;
  /** The namespaces of these objects that are being deleted too. They go once the objects have. */
  namespaces: string[];
}

interface Releasing {
  api: Api;
  crd: Crd;
  version: string;
  progress: Progress;
}

/** Throws if dry runs show that something could not be kept, or not be created again. It changes nothing. */
export async function planRelease(
  removal: Omit<Removal, 'doomed'> & { doomed: Stuck[] },
  { createNamespaces }: { createNamespaces?: boolean },
): Promise<ReleasePlan> {
  const { api, doomed, folder } = removal;
  for (const stuck of doomed) {
    await interruptedRescue(stuck.crd, folder);
    await requireWayBack(api, stuck);
  }
  const all = new Set(doomed.flatMap(({ objects }) => objects.flatMap(({ namespace }) => namespace ?? [])));
  const namespaces = await terminatingNamespaces(api, [...all]);
  if (namespaces[0] && !createNamespaces) {
    throw new Error(
      `the namespace ${namespaces[0]} is being deleted with all that is in it. With --create-namespace it is let go, and created again for these objects`,
    );
  }
  return { removal, owned: await findDependents(removal), namespaces };
}

async function requireWayBack(api: Api, { crd, objects }: Stuck): Promise<void> {
  // The API server authorizes, validates and admits before it finds that the name is taken.
  try {
    if (crd.metadata.deletionTimestamp) await createSavedCrd(api, crd, { dryRun: true });
  } catch (error) {
    if (!hasCode(error, 409)) throw new Error(`${crd.metadata.name} could not be created again: ${messageOf(error)}`);
  }
  const [version = ''] = readableVersions(crd);
  for (const namespace of new Set(objects.map((object) => object.namespace))) {
    // This create is refused in any case, but only after authorization.
    await createObject(api, collectionPath(crd, version, namespace), {}, { dryRun: true }).catch((error) => {
      if (lacksPermission(error)) throw new Error(`its objects could not be created again: ${messageOf(error)}`);
    });
  }
}

async function terminatingNamespaces(api: Api, names: string[]): Promise<string[]> {
  const ifTerminating = async (name: string): Promise<string[]> => {
    const found = await findMetadata(api, apiPath`/api/v1/namespaces/${name}`).catch((error: unknown) =>
      lacksPermission(error) ? undefined : Promise.reject(error),
    );
    return found?.deletionTimestamp ? [name] : [];
  };
  return (await pMap(names, ifTerminating, { concurrency: CONCURRENCY })).flat();
}

/** Saves and detaches everything first, and only then removes the finalizers. `onSaved` gets the copies in between. */
export async function release(
  { removal, owned, namespaces }: ReleasePlan,
  onSaved: (prepared: Prepared[]) => Promise<void>,
): Promise<void> {
  const { api, folder, progress } = removal;
  const withRealSchema = async (doomed: Doomed): Promise<Doomed> => {
    const earlier = isLoosened(doomed.crd) && (await interruptedRescue(doomed.crd, folder));
    if (!earlier) return doomed;
    await tightenSchema(api, await readCrd(earlier, parseExact));
    return { ...doomed, crd: (await findExactCrd(api, doomed.crd.metadata.name)) ?? doomed.crd };
  };
  const prepared = await saveAndDetach({ ...removal, doomed: await pMap(removal.doomed, withRealSchema) }, owned);
  await onSaved(prepared);

  const steps: (() => Promise<void>)[] = [];
  for (const { doomed, copy } of prepared) {
    const releasing: Releasing = { api, crd: doomed.crd, version: copy.manifest.version, progress };
    const held = await listHeld(releasing, doomed);
    // A webhook that went down with its controller refuses this, and would refuse the creates too.
    await removeFinalizers(releasing, held, { dryRun: true });
    steps.push(() => letGo(releasing, held, copy));
  }
  for (const step of steps) await step();
  for await (const _ of poll(NAMESPACE_WAIT)) if ((await terminatingNamespaces(api, namespaces)).length === 0) break;
}

async function listHeld({ api, crd, version }: Releasing, doomed: Doomed): Promise<ObjectMeta[]> {
  const held = await listMetadata(api, collectionPath(crd, version), ({ namespace, name, uid, finalizers }) =>
    finalizers?.length && goesWith(doomed, uid) ? [{ namespace, name, uid }] : [],
  );
  return held.flat();
}

async function letGo(releasing: Releasing, held: ObjectMeta[], copy: Copy): Promise<void> {
  const { api, crd, version } = releasing;
  await patchMetadata(api, crdPath(crd.metadata.name), { annotations: { [RESCUE_ANNOTATION]: resolve(copy.path) } });
  let stuck = await removeFinalizers(releasing, held);
  for (const loosening of LOOSENINGS) {
    if (stuck.length === 0) break;
    await loosenSchema(api, crd, version, loosening);
    await pause(CATCH_UP_MS);
    stuck = await removeFinalizers(releasing, stuck);
  }
  if (stuck[0]) throw new Error(`the schema does not let the finalizers of ${objectName(stuck[0])} be removed`);
  if (crd.metadata.deletionTimestamp) await releaseCrd(api, crd, copy);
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
