import type { Api } from '../../client/api.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import {
  CONTENTS_ANNOTATION,
  ORIGIN_ANNOTATION,
  partNumber,
  SNAPSHOT_LABEL,
  type SnapshotContents,
  type SnapshotOrigin,
  UNDONE_ANNOTATION,
} from './format.ts';
import { listSecretMetadata } from './secrets.ts';

export interface StoredSnapshot extends SnapshotOrigin {
  /** Its own id, if it names no loss. */
  loss: string;
  undoneAt?: string;
  namespace: string;
  /** The names of its Secrets, in order. */
  secrets: string[];
  /** Absent unless the snapshot is complete, and so is its base. */
  contents?: SnapshotContents;
  base?: StoredSnapshot;
}

/** Every snapshot in the namespace, newest first. It goes by the Secrets alone, so it needs no server and no index. */
export async function listSnapshots(api: Api, namespace: string): Promise<StoredSnapshot[]> {
  const parts = new Map<string | undefined, ObjectMeta[]>();
  for (const part of await listSecretMetadata(api, namespace, SNAPSHOT_LABEL)) {
    const id = part.labels?.[SNAPSHOT_LABEL];
    parts.set(id, [...(parts.get(id) ?? []), part]);
  }
  const snapshots = [...parts.values()].flatMap((group) => assemble(namespace, group) ?? []);
  for (const snapshot of snapshots.filter(({ contents }) => contents?.base)) {
    snapshot.base = snapshots.find(({ id, contents }) => id === snapshot.contents?.base && contents && !contents.base);
    if (!snapshot.base) snapshot.contents = undefined;
  }
  return snapshots.sort((a, b) => Date.parse(b.createdAt) - Date.parse(a.createdAt));
}

function assemble(namespace: string, parts: ObjectMeta[]): StoredSnapshot | undefined {
  const last = parts.sort((a, b) => partNumber(a.name) - partNumber(b.name)).at(-1);
  const origin = annotationOf<SnapshotOrigin>(last, ORIGIN_ANNOTATION);
  if (!origin?.id) return undefined;
  const contents = annotationOf<SnapshotContents>(last, CONTENTS_ANNOTATION);
  const secrets = parts.map(({ name }) => name);
  const isWhole = contents?.parts === secrets.length && secrets.every((name, index) => partNumber(name) === index + 1);
  const undoneAt = last?.annotations?.[UNDONE_ANNOTATION];
  return { loss: origin.id, ...origin, undoneAt, namespace, secrets, contents: isWhole ? contents : undefined };
}

/** One that someone has damaged counts as absent, so that it cannot hide the other snapshots. */
function annotationOf<T>(part: ObjectMeta | undefined, key: string): T | undefined {
  try {
    return JSON.parse(part?.annotations?.[key] ?? '');
  } catch {
    return undefined;
  }
}
