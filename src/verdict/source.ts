import type { LastWrite } from '../impact/check.ts';
import type { Crd, KubeObject, ObjectMeta, ServiceReference } from '../kube/types.ts';

export interface Page {
  objects: KubeObject[];
  /** How many objects follow this page, where the source knows. */
  remaining?: number;
  /** The collection's resourceVersion, from a cluster. */
  resourceVersion?: string;
  /** The version at which the objects were read, from a cluster. */
  version?: string;
  /** Why these objects may not be all that is stored, where the source can neither prove it nor rule it out. */
  doubt?: string;
}

export interface Listing {
  /** A served version; the source picks one if it is absent. */
  version?: string;
  metadataOnly: boolean;
  /** The fields on which the verdict depends, such as `spec.ports[*].name`. An empty one is the whole object. */
  paths?: string[];
}

/** A few objects, and how many there are. */
export interface ObjectCount {
  /** Absent when objects provably exist but could not be counted. */
  total?: number;
  sample: KubeObject[];
  resourceVersion?: string;
}

/** The objects of a cluster, or of files. Methods reject when they cannot know: a failure is never "no objects". */
export interface ObjectSource {
  count(crd: Crd, signal?: AbortSignal): Promise<ObjectCount>;
  pages(crd: Crd, listing: Listing, signal?: AbortSignal): AsyncIterable<Page>;
  hasService(service: ServiceReference, signal?: AbortSignal): Promise<boolean>;
  /** Absent where there is no history to read. */
  lastWrite?(crd: Crd, metadata: ObjectMeta, signal?: AbortSignal): Promise<LastWrite>;
}
