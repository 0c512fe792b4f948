import type { KubeObject, ObjectMeta, ServiceReference } from '../kube/types.ts';

/** What goes wrong. Equal harms of one rule fold into one finding. It never holds a field's value. */
export interface Harm {
  version?: string;
  /** Such as `spec.ports[*].name`; list indexes and map keys are `[*]`. */
  path?: string;
  /** A short phrase, such as `fails maximum`. */
  reason?: string;
}

/** A harm to one object. */
export interface Hit extends Harm {
  /** The field managers to name. */
  writers?: string[];
}

interface Suspicion {
  /** What the concern is about, at its coarsest. It stands in for hits where objects are not consulted. */
  risks: Harm[];
  /** The harm cannot be proven, so it is at most a warning. */
  unproven?: boolean;
}

/** Hits every object, so a count settles it. */
export interface CountConcern extends Suspicion {
  needs: 'count';
}

export interface MetadataConcern extends Suspicion {
  needs: 'metadata';
  /** The risks are findings even when no object is hit. */
  certain?: boolean;
  test(metadata: ObjectMeta): Hit[];
}

export type ObjectTest = (object: KubeObject) => Hit[];

export interface ContentConcern extends Suspicion {
  needs: 'content';
  /** The served version of the CRD before the change at which to read objects. Any will do if it is absent. */
  readAt?: string;
  /** Loads and compiles whatever the test needs. Called once there is an object to test. */
  prepare(): Promise<ObjectTest>;
}

/** The risks are findings if the Service does not exist. */
export interface ServiceConcern extends Suspicion {
  needs: 'service';
  service: ServiceReference;
}

/** Something that could go wrong. A change without concerns is admitted with no API call. */
export type Concern = CountConcern | MetadataConcern | ContentConcern | ServiceConcern;
