import { createHash } from 'node:crypto';
import type { Api } from '../../client/api.ts';
import { listPages } from '../../client/list.ts';
import { collectionPath } from '../../client/paths.ts';
import { readableVersions, storedVersions } from '../../kube/crd.ts';
import type { Crd, KubeObject } from '../../kube/types.ts';
import type { Marks } from './ledger.ts';

export interface Survey {
  marks: Marks;
  objects: number;
  /** The revision of the latest write to any object, and to any that is not being deleted. */
  lastWrite: bigint;
  lastLiveWrite: bigint;
}

/** Reads the objects' metadata, now or at a past revision, to tell whether a snapshot still holds what they do. */
export async function survey(api: Api, crd: Crd, resourceVersion?: string): Promise<Survey> {
  const [members, content] = [createHash('sha256'), createHash('sha256')];
  const found = { objects: 0, lastWrite: 0n, lastLiveWrite: 0n };
  const path = collectionPath(crd, readableVersions(crd)[0] ?? '');
  const reading = { metadataOnly: true, snapshot: true, resourceVersion };
  for await (const page of listPages<KubeObject>(api, path, reading)) {
    for (const { metadata } of page.objects) {
      const { uid = '', generation, labels, annotations, ownerReferences, deletionTimestamp } = metadata;
      const revision = BigInt(metadata.resourceVersion ?? 0);
      members.update(uid);
      content.update(JSON.stringify([uid, generation, labels, annotations, ownerReferences]));
      found.objects++;
      if (revision > found.lastWrite) found.lastWrite = revision;
      if (revision > found.lastLiveWrite && !deletionTimestamp) found.lastLiveWrite = revision;
    }
  }
  return { ...found, marks: { members: shortDigest(members), content: shortDigest(content) } };
}

/** Changes with every update or delete that could lose data. */
export function crdState(crd: Crd): string {
  const { uid, generation, deletionTimestamp } = crd.metadata;
  return digestOf([uid, generation, deletionTimestamp, storedVersions(crd)]);
}

export function digestOf(values: unknown[]): string {
  return shortDigest(createHash('sha256').update(JSON.stringify(values)));
}

function shortDigest(hash: ReturnType<typeof createHash>): string {
  return hash.digest('base64url').slice(0, 16);
}
