import type { Api } from '../../client/api.ts';
import type { Crd, ObjectMeta } from '../../kube/types.ts';
import type { Progress } from '../../util/progress.ts';
import type { Copy } from '../copy/open.ts';
import type { Restored } from './result.ts';

export interface RestoreOptions {
  overwrite: boolean;
  dryRun: boolean;
  progress: Progress;
  createNamespaces?: boolean;
  /** Only the objects that pass are restored. */
  select?(metadata: Pick<ObjectMeta, 'namespace' | 'name'>): boolean;
}

/** The restore of one copy. */
export interface RestoreTask extends RestoreOptions {
  api: Api;
  copy: Copy;
  /** The CRD of the copy, and the one in the cluster once there is one. */
  savedCrd: Crd;
  crd: Crd;
  /** The saved uid of each object to restore, by its `objectName`. */
  wanted: Map<string, string | undefined>;
  result: Restored;
}
