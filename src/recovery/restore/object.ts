import { ApiError, hasCode, ifFound } from '../../client/errors.ts';
import { type ApiPath, collectionPath, subPath } from '../../client/paths.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import { createObject, getObject, patchMetadata, patchObjectMetadata, replaceObject } from '../../cluster/objects.ts';
import { objectName, usesConversionWebhook } from '../../kube/crd.ts';
import { detachedReferences } from '../../kube/detached.ts';
import { jsonEqual } from '../../kube/json.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import type { KubeObject, ManagedFieldsEntry, OwnerReference } from '../../kube/types.ts';
import { schemaAt } from '../../schema/structure.ts';
import { linkPatch, onlyOwners, withoutOwners, withReferences } from '../links.ts';
import { versionOf } from '../loss.ts';
import { objectPath, writeValues } from '../updates/write-values.ts';
import { isLostInUpdate, noteAltered, notTaken } from './altered.ts';
import { compare, differingValues, pathsOf } from './compare.ts';
import { bodyOf, compareContent, compareStatus, contentOf, differencesOf } from './content.ts';
import { filledIn, filledStatus, isRecreated, lacksStatus } from './fill-in.ts';
import { isUnfinished, lastingFinalizers, managersAfterRestore, markedAnnotations, UNFINISHED_MARK } from './mark.ts';
import { type Owners, ownersPatch } from './owners.ts';
import type { RestoreTask } from './task.ts';

export interface ObjectOutcome {
  state: 'restored' | 'unchanged' | 'kept';
  /** Saved values that the cluster changed or dropped when this run or an earlier one wrote them. */
  lost: string[];
  /** The other paths at which the object differs from the copy. */
  differing: string[];
  /** The saved owners that it is to have and does not. */
  awaited: OwnerReference[];
  /** An object that was there already has been pointed at an owner. */
  relinked?: boolean;
  /** The API server dropped its field managers, because the conversion webhook does not answer. */
  lacksManagers?: boolean;
}

/** With `finish` false a new object is left marked, for a later call that knows all of its owners. */
export async function restoreObject(
  task: RestoreTask,
  saved: KubeObject,
  owners: Owners,
  { finish }: { finish: boolean },
): Promise<ObjectOutcome> {
  const isMissing = task.states.get(objectName(saved.metadata)) === 'missing';
  const found = isMissing ? undefined : await ifFound(readLive(task, saved));
  const created = found ? undefined : await create(task, saved, owners);
  const complete = async (outcome: ObjectOutcome, live: KubeObject): Promise<ObjectOutcome> => {
    const noted = (written: KubeObject): Promise<KubeObject> => noteAltered(task, saved, written, outcome);
    const withContent = await noted(live);
    if (task.dryRun) return outcome;
    const withStatus = await noted(await writeStatus(task, saved, withContent, outcome));
    if (!finish) return outcome;
    const finished = await writeMetadata(task, withStatus, owners, outcome);
    addChanges(outcome, saved, compareContent(task, withStatus, finished).lost, finished);
    await noted(finished);
    return outcome;
  };
  return retryConflicts(async (retry) => {
    const live = (!retry && (found ?? created)) || (await readLive(task, saved));
    if (!created && task.overwrite && differencesOf(task, saved, live).length > 0) {
      const overwritten = await overwrite(task, saved, live);
      return complete(outcomeOf(task, saved, overwritten, owners), overwritten);
    }
    if (!created && !isUnfinished(live.metadata, saved.metadata)) return repair(task, saved, live, owners);
    const outcome = outcomeOf(task, saved, created ?? live, owners);
    // One that was left half written may have been edited since.
    const isEdited = !created && (live.metadata.generation ?? 1) > 1;
    return complete(isEdited ? { ...outcome, lost: [], differing: differencesOf(task, saved, live) } : outcome, live);
  });
}

/** `written` is the API server's answer to the write, which no controller has had time to change. */
function outcomeOf(task: RestoreTask, saved: KubeObject, written: KubeObject, owners: Owners): ObjectOutcome {
  const { lost, added } = compareContent(task, saved, written);
  const sameFinalizers = jsonEqual(lastingFinalizers(saved.metadata) ?? [], written.metadata.finalizers ?? []);
  const differing = sameFinalizers ? added : [...added, 'metadata.finalizers'];
  return { state: 'restored', lost, differing, awaited: [...owners.absent, ...owners.unknown] };
}

/** Adds the paths that a webhook changed in the last write. Some hold nothing that was saved, or only a stamp. */
function addChanges(outcome: ObjectOutcome, saved: KubeObject, changed: string[], written: KubeObject): void {
  for (const value of differingValues(contentOf(saved), contentOf(written))) {
    const paths = isLostInUpdate(value) ? outcome.lost : outcome.differing;
    if (changed.includes(value.path) && !paths.includes(value.path)) paths.push(value.path);
  }
}

/** For an object that is there: links it, and fills it in if it is a new one in the lost one's place. */
async function repair(task: RestoreTask, saved: KubeObject, live: KubeObject, owners: Owners): Promise<ObjectOutcome> {
  const schema = schemaAt(task.crd, versionOf(saved));
  const isStatusLost =
    live.metadata.uid !== saved.metadata.uid && !lacksStatus(saved, schema) && lacksStatus(live, schema);
  const isNew = isStatusLost || isRecreated(live.metadata, saved.metadata);
  const { ownerReferences, ...linked } = await relink(task, live, owners, { isNew });
  const filled = isNew ? await fillIn(task, saved, linked) : undefined;
  await noteAltered(task, saved, filled ?? live, linked);
  if (filled) return { ...linked, state: 'restored', differing: differencesOf(task, saved, filled) };
  const differing = pathsOf(compareStatus(task, saved, live));
  const hasOtherContent = pathsOf(compareContent(task, saved, live)).length > 0 || differing.includes('status');
  if (hasOtherContent) return { ...linked, state: 'kept', differing: [] };
  if (withoutOwners(owners.references, ownerReferences).length > 0) differing.push('metadata.ownerReferences');
  return { ...linked, state: 'unchanged', differing };
}

/** Undefined if the object lacks nothing. Adds to `outcome` the values that the cluster did not take as they were. */
async function fillIn(
  task: RestoreTask,
  saved: KubeObject,
  outcome: Pick<ObjectOutcome, 'lost'>,
): Promise<KubeObject | undefined> {
  const live = await readLive(task, saved);
  const merged = filledIn(saved, live, schemaAt(task.crd, versionOf(saved)));
  if (merged.returned.length === 0) return undefined;
  const wanted = merged.object as KubeObject;
  const written = task.dryRun ? wanted : await writeValues(task.api, task.crd, merged);
  outcome.lost.push(...notTaken(live, wanted, written).map(({ path }) => path));
  return written;
}

async function relink(
  task: RestoreTask,
  live: KubeObject,
  owners: Owners,
  { isNew }: { isNew: boolean },
): Promise<Pick<ObjectOutcome, 'lost' | 'awaited' | 'relinked'> & { ownerReferences: OwnerReference[] }> {
  const { resourceVersion, ownerReferences: present = [] } = live.metadata;
  const missing = [...owners.absent, ...owners.unknown];
  // From the very object that was saved, someone may have removed an owner on purpose.
  const stillWanted = [...owners.recreated, ...detachedReferences(live.metadata)];
  const wanted = isNew || task.overwrite ? [...owners.references, ...missing] : stillWanted;
  const safe = withoutOwners(present, owners.absent);
  const ownerReferences = withReferences(safe, onlyOwners(owners.references, wanted));
  const awaited = withoutOwners(onlyOwners(missing, wanted), ownerReferences);
  const links = linkPatch(live.metadata, ownerReferences, awaited);
  if (links) await patchMetadata(task.api, pathOf(task, live), { resourceVersion, ...links }, task);
  return { lost: [], awaited, ownerReferences, relinked: !jsonEqual(ownerReferences, safe) };
}

async function readLive(task: RestoreTask, saved: KubeObject): Promise<KubeObject> {
  const live = await getObject(task.api, pathOf(task, saved));
  if (live.metadata.deletionTimestamp) throw new ApiError(410, { message: 'the one in the cluster is being deleted' });
  return live;
}

function pathOf({ crd }: RestoreTask, object: KubeObject): ApiPath {
  return objectPath(crd, versionOf(object), object.metadata);
}

/** Undefined if the object exists. */
async function create(task: RestoreTask, saved: KubeObject, owners: Owners): Promise<KubeObject | undefined> {
  const { api, crd, dryRun } = task;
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
    return await createObject(api, collectionPath(crd, versionOf(saved), namespace), body, { dryRun, fieldManager });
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
  // One empty entry clears the managers, so that the saved ones can take their place.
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
  if (pathsOf(compareStatus(task, saved, live)).length === 0) return live;
  const status = task.overwrite
    ? saved.status
    : filledStatus(saved.status, live.status, schemaAt(task.crd, versionOf(saved)));
  const path = subPath(pathOf(task, saved), 'status');
  const written = jsonEqual(status, live.status) ? live : await replaceObject(task.api, path, { ...live, status });
  const { lost } = compare({ status }, { status: written.status });
  outcome.lost.push(...lost);
  const differing = pathsOf(compareStatus(task, saved, written)).filter((one) => !lost.includes(one));
  outcome.differing = [...new Set([...outcome.differing, ...differing])];
  return written;
}

/**
 * A create makes its sender the manager of every field, so the saved managers can only be put back afterwards. If the
 * API server drops them, the object stays marked for a later run, and `outcome` says so.
 */
async function writeMetadata(
  task: RestoreTask,
  live: KubeObject,
  owners: Owners,
  outcome: ObjectOutcome,
): Promise<KubeObject> {
  const { api, crd } = task;
  const path = pathOf(task, live);
  const apiVersions = crd.spec.versions.map(({ name }) => `${crd.spec.group}/${name}`);
  const managedFields = managersAfterRestore(owners.managedFields, live, apiVersions);
  const links = ownersPatch(live.metadata, owners);
  const patch = { resourceVersion: live.metadata.resourceVersion, ...links, managedFields };
  const unmarked = { annotations: { ...links?.annotations, [UNFINISHED_MARK]: null } };
  // It converts the object to each manager's version, and where that fails it drops them all without an error.
  const needsConversion = ({ apiVersion = live.apiVersion }: ManagedFieldsEntry): boolean =>
    apiVersion !== live.apiVersion;
  const mayDrop = usesConversionWebhook(crd) && managedFields.some(needsConversion);
  const written = await patchObjectMetadata(api, path, mayDrop ? patch : { ...patch, ...unmarked });
  if (!mayDrop) return written;
  const { metadata } = await getObject(api, path);
  outcome.lacksManagers = !metadata.managedFields?.some(needsConversion);
  if (outcome.lacksManagers) return written;
  await patchMetadata(api, path, {
    resourceVersion: metadata.resourceVersion,
    ...unmarked,
    managedFields: managersAfterRestore(owners.managedFields, { ...written, metadata }, apiVersions),
  });
  return written;
}
