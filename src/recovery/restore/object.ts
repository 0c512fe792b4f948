import { ApiError, hasCode, ifFound } from '../../client/errors.ts';
import { type ApiPath, collectionPath, subPath } from '../../client/paths.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import { createObject, getObject, patchMetadata, replaceObject, replaceStatus } from '../../cluster/objects.ts';
import { findVersion } from '../../kube/crd.ts';
import { DETACHED_ANNOTATION, detachedReferences } from '../../kube/detached.ts';
import { jsonEqual } from '../../kube/json.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import type { KubeObject, ObjectMeta } from '../../kube/types.ts';
import { detachedAnnotation, withoutOwners, withReferences } from '../links.ts';
import { type Comparison, compare, pathsOf } from './compare.ts';
import { isUnfinished, lastingFinalizers, managersAfterRestore, markedAnnotations, UNFINISHED_MARK } from './mark.ts';
import type { Owners } from './owners.ts';
import type { RestoreTask } from './task.ts';

export interface ObjectOutcome {
  state: 'restored' | 'unchanged' | 'kept';
  /** Saved values that were written, and that the API server's answer lacks or has changed. */
  lost: string[];
  /** The other paths at which the object differs from the copy. */
  differing: string[];
  /** An object that was left as it is has been pointed at a restored owner. */
  relinked?: boolean;
}

/** With `finish` false the object is left marked, for a later call that knows all of its owners. */
export async function restoreObject(
  task: RestoreTask,
  saved: KubeObject,
  owners: Owners,
  { finish }: { finish: boolean },
): Promise<ObjectOutcome> {
  const created = await create(task, saved, owners);
  const complete = async (written: KubeObject, live = written): Promise<ObjectOutcome> => {
    const outcome = outcomeOf(task, saved, written);
    if (task.dryRun) return outcome;
    const withStatus = await writeStatus(task, saved, live, outcome);
    if (finish) await writeMetadata(task, withStatus, owners);
    return outcome;
  };
  return retryConflicts(async (retry) => {
    if (created) return complete(created, retry ? await readLive(task, saved) : created);
    const live = await readLive(task, saved);
    if (isUnfinished(live.metadata, saved.metadata)) return complete(live);
    return (await leaveExisting(task, saved, live, owners)) ?? complete(await overwrite(task, saved, live));
  });
}

/** `written` is the API server's answer to the write, which no controller has had time to change. */
function outcomeOf(task: RestoreTask, saved: KubeObject, written: KubeObject): ObjectOutcome {
  const { lost, added } = compareContent(task, saved, written);
  const sameFinalizers = jsonEqual(lastingFinalizers(saved.metadata) ?? [], written.metadata.finalizers ?? []);
  return { state: 'restored', lost, differing: sameFinalizers ? added : [...added, 'metadata.finalizers'] };
}

/** What to report of an object that is not this restore's own, or undefined if it is to be overwritten. */
async function leaveExisting(
  task: RestoreTask,
  saved: KubeObject,
  live: KubeObject,
  owners: Owners,
): Promise<ObjectOutcome | undefined> {
  const sameContent = pathsOf(compareContent(task, saved, live)).length === 0;
  const differing = pathsOf(compareStatus(task, saved, live));
  if (task.overwrite && (!sameContent || differing.length > 0)) return undefined;

  const { resourceVersion, ownerReferences: present = [] } = live.metadata;
  const safe = withoutOwners(present, owners.absent);
  // An owner that never went away has nothing to repair, and someone may have removed the reference on purpose.
  const ownerReferences = withReferences(safe, task.overwrite ? owners.references : owners.recreated);
  if (!jsonEqual(ownerReferences, present)) {
    await patchMetadata(task.api, pathOf(task, saved), { resourceVersion, ownerReferences }, task);
  }
  const relinked = !jsonEqual(ownerReferences, safe);
  const statusIsGone = differing.includes('status');
  if (!sameContent || statusIsGone) return { state: 'kept', lost: [], differing: [], relinked };

  const lacksOwner = withReferences(ownerReferences, owners.references).length > ownerReferences.length;
  if (lacksOwner) differing.push('metadata.ownerReferences');
  return { state: 'unchanged', lost: [], differing, relinked };
}

async function readLive(task: RestoreTask, saved: KubeObject): Promise<KubeObject> {
  const live = await getObject(task.api, pathOf(task, saved));
  if (live.metadata.deletionTimestamp) throw new ApiError(410, { message: 'the one in the cluster is being deleted' });
  return live;
}

function collectionOf({ crd, copy }: RestoreTask, { metadata }: KubeObject): ApiPath {
  return collectionPath(crd, copy.manifest.version, metadata.namespace);
}

function pathOf(task: RestoreTask, object: KubeObject): ApiPath {
  return subPath(collectionOf(task, object), object.metadata.name);
}

function hasStatusResource({ crd, copy }: RestoreTask): boolean {
  return findVersion(crd, copy.manifest.version)?.subresources?.status !== undefined;
}

/** Compares what an object's author set, as opposed to its controller or the API server. */
function compareContent(task: RestoreTask, saved: KubeObject, live: KubeObject): Comparison {
  const contentOf = (object: KubeObject): object => {
    const { labels = {}, annotations: all = {} } = object.metadata;
    const { [UNFINISHED_MARK]: _mark, [DETACHED_ANNOTATION]: _links, ...annotations } = all;
    return bodyOf(task, object, { name: object.metadata.name, labels, annotations });
  };
  return compare(contentOf(saved), contentOf(live));
}

/** Finds nothing if no status was saved, or if the status is part of the content. */
function compareStatus(task: RestoreTask, saved: KubeObject, live: KubeObject): Comparison {
  const separate = hasStatusResource(task) && saved.status !== undefined;
  return separate ? compare({ status: saved.status }, { status: live.status }) : { lost: [], added: [] };
}

/** Without a status that goes separately, so that a fault in it does not cost the rest of the object. */
function bodyOf(task: RestoreTask, saved: KubeObject, metadata: ObjectMeta): KubeObject {
  return { ...saved, metadata, ...(hasStatusResource(task) && { status: undefined }) };
}

/** Undefined if the object exists. */
async function create(task: RestoreTask, saved: KubeObject, owners: Owners): Promise<KubeObject | undefined> {
  const { api, dryRun } = task;
  const { name, generateName, namespace, labels, annotations } = saved.metadata;
  const marked = markedAnnotations(saved.metadata);
  const body = bodyOf(task, saved, {
    name,
    generateName,
    namespace,
    labels,
    annotations: marked ?? annotations,
    finalizers: lastingFinalizers(saved.metadata),
    ownerReferences: owners.references,
  });
  const fieldManager = marked ? FIELD_MANAGER : UNFINISHED_MARK;
  try {
    return await createObject(api, collectionOf(task, saved), body, { dryRun, fieldManager });
  } catch (error) {
    // Validation, admission and quota all come before the test for a duplicate.
    if (hasCode(error, 409)) return undefined;
    if (hasCode(error, 400, 403, 422) && (await ifFound(getObject(api, pathOf(task, saved))))) return undefined;
    throw error;
  }
}

function overwrite(task: RestoreTask, saved: KubeObject, live: KubeObject): Promise<KubeObject> {
  const { labels } = saved.metadata;
  const annotations = markedAnnotations(saved.metadata) ?? saved.metadata.annotations;
  // One empty entry clears the managers, so that the saved ones can take their place and the status counts as unwritten.
  const metadata = { ...live.metadata, labels, annotations, managedFields: [{}] };
  return replaceObject(task.api, pathOf(task, saved), bodyOf(task, saved, metadata), task);
}

/** Adds to `outcome` how the status then differs from the saved one. */
async function writeStatus(
  task: RestoreTask,
  saved: KubeObject,
  live: KubeObject,
  outcome: ObjectOutcome,
): Promise<KubeObject> {
  const differing = pathsOf(compareStatus(task, saved, live));
  const { resourceVersion, managedFields = [] } = live.metadata;
  // If a controller has reported on the new object already, its status is the truer one.
  const reported = managedFields.some(
    ({ subresource, manager }) => subresource === 'status' && manager !== FIELD_MANAGER,
  );
  if (differing.length === 0 || reported) {
    outcome.differing.push(...differing);
    return live;
  }
  const written = await replaceStatus(task.api, pathOf(task, saved), { resourceVersion, status: saved.status });
  const { lost, added } = compareStatus(task, saved, written);
  outcome.lost.push(...lost);
  outcome.differing.push(...added);
  return written;
}

/** A create makes its sender the manager of every field, so the saved managers can only be put back afterwards. */
async function writeMetadata(task: RestoreTask, live: KubeObject, owners: Owners): Promise<void> {
  const { crd } = task;
  const { resourceVersion, ownerReferences: present = [] } = live.metadata;
  const apiVersions = crd.spec.versions.map(({ name }) => `${crd.spec.group}/${name}`);
  const detached = detachedAnnotation(
    live.metadata,
    withReferences(detachedReferences(live.metadata), owners.terminating),
  );
  await patchMetadata(task.api, pathOf(task, live), {
    resourceVersion,
    annotations: { [UNFINISHED_MARK]: null, [DETACHED_ANNOTATION]: detached },
    ownerReferences: withReferences(withoutOwners(present, owners.absent), owners.references),
    managedFields: managersAfterRestore(owners.managedFields, live, apiVersions),
  });
}
