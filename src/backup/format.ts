/** docs/backup.md describes this format. A change that an older reader would misread needs a new `apiVersion`. */
export const FORMAT = { apiVersion: 'crd-keeper/v1', kind: 'Backup' } as const;

/** No extension, so that kubectl passes over it. It is written last: a copy without one was cut short. */
export const MANIFEST_FILE = 'MANIFEST';
export const CRD_FILE = 'crd.json';
export const OBJECTS_FILE = 'objects.json';

/** The name of a copy's folder: the time, in a form that sorts and that every file system takes. */
export const COPY_NAME = /^\d{8}T\d{6}\.\d{3}Z$/;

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
}

export function copyName(time: Date): string {
  return time.toISOString().replace(/[-:]/g, '');
}
