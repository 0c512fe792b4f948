/** The parts of an object that a restore writes, and how they compare with the saved ones. */
import { DETACHED_ANNOTATION } from '../../kube/detached.ts';
import type { KubeObject, ObjectMeta } from '../../kube/types.ts';
import { hasStatusResource } from '../updates/write-values.ts';
import { type Comparison, compare, pathsOf } from './compare.ts';
import { ALTERED_MARK, UNFINISHED_MARK } from './mark.ts';
import type { RestoreTask } from './task.ts';

/** The object without the metadata that the API server or this program keeps on it. */
export function contentOf(object: KubeObject): KubeObject {
  const { name, labels = {}, annotations: all = {} } = object.metadata;
  const { [UNFINISHED_MARK]: _mark, [ALTERED_MARK]: _altered, [DETACHED_ANNOTATION]: _links, ...annotations } = all;
  return { ...object, metadata: { name, labels, annotations } };
}

/** Without a status that goes separately, so that a fault in it does not cost the rest of the object. */
export function bodyOf({ crd }: RestoreTask, saved: KubeObject, metadata: ObjectMeta = saved.metadata): KubeObject {
  return { ...saved, metadata, ...(hasStatusResource(crd, saved) && { status: undefined }) };
}

/** Compares what an object's author set, as opposed to its controller or the API server. */
export function compareContent(task: RestoreTask, saved: KubeObject, live: KubeObject): Comparison {
  return compare(bodyOf(task, contentOf(saved)), bodyOf(task, contentOf(live)));
}

/** Finds nothing if no status was saved, or if the status is part of the content. */
export function compareStatus({ crd }: RestoreTask, saved: KubeObject, live: KubeObject): Comparison {
  const separate = hasStatusResource(crd, saved) && saved.status !== undefined;
  return separate ? compare({ status: saved.status }, { status: live.status }) : { lost: [], added: [] };
}

export function differencesOf(task: RestoreTask, saved: KubeObject, live: KubeObject): string[] {
  return [compareContent, compareStatus].flatMap((part) => pathsOf(part(task, saved, live)));
}
