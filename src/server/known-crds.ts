import type { CrdUids } from '../cluster/crd-names.ts';

/** The cluster's CRDs, for as long as a watch follows them. */
export interface WatchedCrds {
  uids?: CrdUids;
}
