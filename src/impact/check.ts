import type { KubeObject, ObjectMeta, ServiceReference } from '../kube/types.ts';

/** A rule under which something may be found. */
export interface Stake<Id extends string> {
  rule: Id;
  /** The harm cannot be proven, so it is at most a warning. */
  unproven?: boolean;
}

/** A harm that is predicted from the diff. It never holds a field's value. */
export interface Risk<Id extends string> extends Stake<Id> {
  version?: string;
  /** Such as `spec.ports[*].name`. List indexes and map keys are `[*]`. */
  path?: string;
  /** A short phrase, such as `fails maximum`. */
  reason?: string;
}

/** A harm to one object. Equal hits on several objects fold into one finding. */
export interface Hit<Id extends string> extends Risk<Id> {
  /** The field managers to name. */
  writers?: string[];
  /** What is harmed, if it is not the CRD's own objects. Only the command line can see that. */
  stranded?: Stranded;
}

/** What relies on a version that stops being served. A Helm release is given as `namespace/name`. */
export type Stranded =
  /** Its stored manifest holds an object at that version. If the change is its own upgrade, it is not stuck. */
  | { type: 'stuck-release' | 'upgraded-release'; release: string }
  /** Their owner references name that version. */
  | { type: 'children' };

interface PredictedRisks<Id extends string> {
  /** They stand in for hits where objects are not consulted, as under `check --strict`. */
  risks: Risk<Id>[];
  /** What the objects may show beyond the risks. With the risks, it says how severe an unfinished check is. */
  mayAlsoFind?: Stake<Id>[];
}

/** The risks are findings, whatever the cluster holds. */
export interface DiffCheck<Id extends string> extends PredictedRisks<Id> {
  needs: 'nothing';
}

/** The risks hit every object, so a count settles them. */
export interface CountCheck<Id extends string> extends PredictedRisks<Id> {
  needs: 'count';
}

export interface MetadataCheck<Id extends string> extends PredictedRisks<Id> {
  needs: 'metadata';
  /** The risks are findings even when no object is hit. */
  certain?: boolean;
  /** Until this time, in milliseconds since the epoch, writes that are in flight may overturn what the objects show. */
  notBefore?: number;
  /** Whether `inspect` has to be told what the object's last write did, which takes a request of its own. */
  needsLastWrite?(metadata: ObjectMeta): boolean;
  inspect(metadata: ObjectMeta, lastWrite?: LastWrite): Hit<Id>[];
}

/** A write that only `rewrote` an object changed nothing in it, so it was stored for the sake of its new encoding. */
export type LastWrite = 'rewrote' | 'changed' | 'unknown';

export type Inspect<Id extends string> = (object: KubeObject) => Hit<Id>[];

export interface ContentCheck<Id extends string> extends PredictedRisks<Id> {
  needs: 'content';
  /** The served version of the CRD before the change at which to read objects. Any will do if it is absent. */
  readAt?: string;
  /** Loads and compiles whatever is needed. It is called once there is an object to inspect. */
  prepare(): Promise<Inspect<Id>>;
  /** Finds only the values that are lost, which needs nothing compiled. */
  inspectLosses?: Inspect<Id>;
}

/** The risks are findings if the Service does not exist. */
export interface ServiceCheck<Id extends string> extends PredictedRisks<Id> {
  needs: 'service';
  service: ServiceReference;
}

/** Some risks, and what has to be read to settle them. A change without checks is admitted with no API call. */
export type Check<Id extends string> =
  DiffCheck<Id> | CountCheck<Id> | MetadataCheck<Id> | ContentCheck<Id> | ServiceCheck<Id>;

/** Every rule under which the check may find something, each once. */
export function stakesOf<Id extends string>({ risks, mayAlsoFind = [] }: PredictedRisks<Id>): Stake<Id>[] {
  const stakes: Stake<Id>[] = [];
  for (const { rule, unproven } of [...risks, ...mayAlsoFind]) {
    if (!stakes.some((known) => known.rule === rule && !known.unproven === !unproven)) stakes.push({ rule, unproven });
  }
  return stakes;
}

/** Keeps the first of the items that have the same key. */
export function distinctBy<T>(items: T[], keyOf: (item: T) => string | undefined): T[] {
  if (items.length < 2) return items;
  const first = new Map<string | undefined, T>();
  for (const item of items) if (!first.has(keyOf(item))) first.set(keyOf(item), item);
  return [...first.values()];
}
