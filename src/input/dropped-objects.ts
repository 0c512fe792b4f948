import type { Document } from '../kube/documents/document.ts';
import type { Crd, ObjectMeta } from '../kube/types.ts';
import { groupKind, writtenMetadata } from './contents.ts';

/** What a tool held before a change and holds after it, apart from CRDs. */
export interface DroppedObjects {
  /** Absent if only the marks on the live objects tell. */
  before?: Document[];
  after: Document[];
  /** Where an object goes that names no namespace, if that is known. */
  namespace?: string;
  owns?(live: ObjectMeta): boolean;
  whyKept?(live: ObjectMeta): string | undefined;
  /** With this, the tool would leave an object in place. */
  keepAnnotation: string;
}

/** Tells which live objects of the CRD the tool deletes. Undefined if it is sure to delete none. */
export function deletedAmong(dropped: DroppedObjects, { spec }: Crd): ((live: ObjectMeta) => boolean) | undefined {
  const ofKind = (documents: Document[]): ObjectMeta[] =>
    documents.filter((one) => groupKind(one) === `${spec.group} ${spec.names.kind}`).map(writtenMetadata);
  const [before, after] = [dropped.before && ofKind(dropped.before), ofKind(dropped.after)];
  if (before?.length === 0) return undefined;
  const isAmong = (all: ObjectMeta[], live: ObjectMeta): boolean =>
    all.some((written) => {
      const namespace = written.namespace || dropped.namespace;
      return written.name === live.name && (!namespace || !live.namespace || namespace === live.namespace);
    });
  // A controller may copy an object's marks to its children.
  const wasHeld = (live: ObjectMeta): boolean =>
    before ? isAmong(before, live) : !live.ownerReferences?.length && Boolean(dropped.owns?.(live));
  return (live) => wasHeld(live) && !isAmong(after, live) && !live.deletionTimestamp && !dropped.whyKept?.(live);
}
