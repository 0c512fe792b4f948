/**
 * A snapshot is the files of one backup copy, kept in Secrets. Each file is compressed, and the results are laid end to
 * end and cut into parts, one Secret each. A small snapshot is a single Secret. Only the last part says what the
 * snapshot contains, so one that was cut short cannot pass for complete. docs/reference.md describes the format.
 */
import { randomBytes } from 'node:crypto';
import type { KubeObject } from '../../kube/types.ts';
import { type BackupManifest, OBJECTS_FILE } from '../copy/format.ts';

export const SECRET_TYPE = 'crd-keeper/snapshot';
/** On every part. Its value is the snapshot's id. */
export const SNAPSHOT_LABEL = 'crd-keeper/snapshot';
/** On every part: a `SnapshotOrigin` as JSON. */
export const ORIGIN_ANNOTATION = 'crd-keeper/snapshot-origin';
/** On the last part: a `SnapshotContents` as JSON. */
export const CONTENTS_ANNOTATION = 'crd-keeper/snapshot-contents';

/** On the last part, once `undo` has taken the loss back: the time. */
export const UNDONE_ANNOTATION = 'crd-keeper/snapshot-undone';

/** The CRD that an update asked for, without its metadata. It tells the values that the update lost from those that were removed later. */
export const REQUESTED_FILE = 'requested.json';

export type SnapshotReason = 'admitted' | 'denied';

/**
 * Who asked for what, and when. One loss may have several snapshots: what went before a delete, the objects at the
 * moment it was admitted, and what was written after that. Each is a whole copy. Of two states of one object, the one
 * in the newer snapshot is the later.
 */
export interface SnapshotOrigin {
  id: string;
  crd: string;
  operation: 'delete' | 'update';
  reason: SnapshotReason;
  user: string;
  createdAt: string;
  /** The same in all snapshots of one loss. Release 0.2.0 wrote neither this nor `uid`, which is the CRD's. */
  loss?: string;
  uid?: string;
  /** Nothing is known to be lost: the storage version changed behind a conversion webhook. */
  precaution?: boolean;
  /** It reads the living objects. The others have what a watch saw of some. */
  isCopy?: boolean;
}

export interface SnapshotContents {
  objects: number;
  parts: number;
  /** Compressed. */
  bytes: number;
  /** For each file, the key under which the parts hold its pieces. */
  files: Record<string, string>;
  /** What the snapshot may lack. */
  notes: string[];
  /** Only from release 0.2.0: the id of an earlier snapshot. The files of objects hold what was written since that one. */
  base?: string;
}

/** A line in a file of objects, in a snapshot that has a base. */
export interface ObjectWrite {
  object: KubeObject;
  deleted: boolean;
}

/** Such as `20270131-120000-9f3c1a`. */
export function newSnapshotId(time: Date): string {
  const stamp = time.toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
  return `${stamp}-${randomBytes(3).toString('hex')}`;
}

/** Parts are numbered from 1. */
export function partName(install: string, id: string, part: number): string {
  return `${install}-snapshot-${id}-${part}`;
}

export function partNumber(name: string): number {
  return Number(name.split('-').at(-1));
}

/** For each of a copy's files of objects, the version at which they were read. */
export function objectFiles({ version, sha256 }: BackupManifest): Record<string, string> {
  const files: Record<string, string> = { [OBJECTS_FILE]: version };
  for (const file of Object.keys(sha256)) {
    const other = /^objects\.(.+)\.jsonl$/.exec(file)?.[1];
    if (other) files[file] = other;
  }
  return files;
}
