import type { Api } from '../../client/api.ts';
import type { Crd } from '../../kube/types.ts';
import type { Progress } from '../../util/progress.ts';
import type { LossSource, LostObjects } from '../loss.ts';
import type { Recovered } from '../result.ts';
import type { ObjectState } from './plan-objects.ts';

export interface RestoreOptions {
  overwrite?: boolean;
  dryRun?: boolean;
  createNamespaces?: boolean;
}

/** The restore of one CRD and its objects. */
export interface RestoreTask extends RestoreOptions {
  api: Api;
  progress: Progress;
  sources: LossSource[];
  /** The CRD of the first source, and the one in the cluster once there is one. */
  savedCrd: Crd;
  crd: Crd;
  /** The version at which the first source was read. */
  version: string;
  wanted: LostObjects;
  /** As the plan found them. They only save requests, since the cluster may have changed. */
  states: Map<string, ObjectState>;
  result: Recovered;
}
