import { changeDigest } from '../../kube/change.ts';
import { STORAGE_RECORD_ANNOTATION } from '../../kube/names.ts';
import type { Change, Crd } from '../../kube/types.ts';
import type { RuleId } from '../../rules/all.ts';
import { nodesOf } from '../../schema/structure.ts';

export interface ScanTask {
  change: Change;
  ignored: readonly RuleId[];
  /** A harmed object under one of these rules settles the verdict, so the rest of the scan is not waited for. */
  denying: readonly RuleId[];
  /** When to answer with whatever is known, in milliseconds since the epoch. */
  deadline: number;
}

export interface ScanRequest extends ScanTask {
  /** Equal for requests that can share a scan. */
  key: string;
}

/** This changes the task's CRDs, which are the scan thread's own copies. */
export function scanRequest(task: ScanTask): ScanRequest {
  const { change, ignored } = task;
  dropDescriptions(change.before);
  if (change.type === 'update') dropDescriptions(change.after);
  const { metadata, status } = change.before;
  const record = metadata.annotations?.[STORAGE_RECORD_ANNOTATION];
  // The digest is canonical, so the Helm preflight's scan also serves the update that follows it.
  const state = [metadata.generation, status?.storedVersions, record, change.type === 'update' && change.kubernetes];
  return { ...task, key: JSON.stringify([changeDigest(change), ...state, ignored]) };
}

/** They are most of a real CRD, and a job may keep its CRDs for hours. */
function dropDescriptions({ spec }: Crd): void {
  // Without the test, every node would grow by a property.
  for (const node of nodesOf(spec.versions)) if (node.description) node.description = undefined;
}
