/** docs/reference.md describes this format. A change that an older reader would misread needs a new `apiVersion`. */
export const FORMAT = { apiVersion: 'crd-keeper/v1', kind: 'Backup' } as const;

/** No extension, so that kubectl passes over it. It is written last: a copy without one was cut short. */
export const MANIFEST_FILE = 'MANIFEST';
export const CRD_FILE = 'crd.json';
export const OBJECTS_FILE = 'objects.json';
export const DEPENDENTS_FILE = 'dependents.jsonl';

/** The name of a copy's folder: the time, in a form that sorts and that every file system takes. */
export const COPY_NAME = /^\d{8}T\d{6}\.\d{3}Z$/;

export interface ClusterIdentity {
  server: string;
  context?: string;
  uid?: string;
}

export interface BackupManifest {
  apiVersion: string;
  kind: string;
  crd: string;
  createdAt: string;
  /** The version at which the objects were read, and the resourceVersion of that one snapshot. */
  version: string;
  resourceVersion?: string;
  objects: number;
  /** By file name. */
  sha256: Record<string, string>;
  /** Where the copy was made. The uid is that of the namespace kube-system, if the user could read it. */
  cluster?: ClusterIdentity;
  /** The command that made the copy in order to delete the CRD, or to release Terminating objects. */
  madeBy?: 'delete' | 'rescue';
  /**
   * Describes DEPENDENTS_FILE.
   * `detached`: their owner references were to be removed once the copy was complete.
   */
  dependents?: { sha256: string; detached: boolean };
}

export function copyName(time: Date): string {
  return time.toISOString().replace(/[-:]/g, '');
}

/** On a CRD whose objects are being released. It holds the path of the only copy that has them all. */
export const RESCUE_ANNOTATION = 'crd-keeper/rescue';
/** On a CRD whose schema is loosened for a moment. It names the version. */
export const LOOSENED_ANNOTATION = 'crd-keeper/loosened';
