import type { Failure } from '../../cluster/failures.ts';
import { objectName, servedVersions } from '../../kube/crd.ts';
import { memoize } from '../../kube/json.ts';
import type { Crd, JsonObject, KubeObject, ObjectMeta } from '../../kube/types.ts';
import { isDefaultAt } from '../../schema/defaults.ts';
import { prune } from '../../schema/prune.ts';
import { schemaAt } from '../../schema/structure.ts';
import { OBJECTS_FILE } from '../copy/format.ts';
import { readObjects } from '../copy/open.ts';
import { type LossSource, type LostObjects, readLost, versionOf } from '../loss.ts';
import { objectFiles } from '../snapshots/format.ts';
import { lostLocations, narrowingOf, pathNames } from '../updates/lost-values.ts';
import { listPaths } from './compare.ts';
import { isRecreated } from './fill-in.ts';
import { isMarked, isMarkedAltered } from './mark.ts';

/**
 * What the cluster has under a lost object's name.
 * `missing`: nothing, or an object that is going or half restored. `recreated`: a new object that someone else made.
 */
export type ObjectState = 'missing' | 'recreated' | 'restored' | 'never lost';

export interface ObjectsPlan {
  wanted: LostObjects;
  /** By `objectName`. It also has the Terminating objects that no copy holds yet. */
  states: Map<string, ObjectState>;
  /** The saved values that the live CRD would not keep. */
  erased: string[];
  /** Objects were saved at this version, and the live CRD does not serve it. */
  unserved?: string;
}

export function countIn(plan: ObjectsPlan | undefined, ...states: ObjectState[]): number {
  return [...(plan?.states.values() ?? [])].filter((state) => states.includes(state)).length;
}

/** `listed` are the cluster's objects that are wanted or stuck. */
export async function planObjects(
  wanted: LostObjects,
  listed: ObjectMeta[],
  live: Crd | undefined,
  { mayRollBack }: { mayRollBack: boolean },
): Promise<ObjectsPlan> {
  const found = new Map(listed.map((metadata) => [objectName(metadata), metadata]));
  const states = new Map([...wanted.keys(), ...found.keys()].map((name): [string, ObjectState] => [name, 'missing']));
  if (!live) return { wanted, states, erased: [] };

  const narrowing = memoize(({ saved, copy }: LossSource) => narrowingOf(saved, live, copy.manifest.version));
  const erased = new Set<string>();
  let unserved: string | undefined;
  for await (const saved of readLost(wanted)) {
    const name = objectName(saved.metadata);
    const [state, version] = [stateOf(saved.metadata, found.get(name)), versionOf(saved)];
    states.set(name, state);
    if (!servedVersions(live).includes(version)) unserved = version;
    const source = wanted.get(name)?.source as LossSource;
    const lost = lostLocations(valuesToKeep(saved, state, mayRollBack), narrowing(source));
    for (const path of pathNames(schemaAt(source.saved, version), lost)) erased.add(path);
  }
  return { wanted, states, erased: [...erased], unserved };
}

function stateOf(saved: ObjectMeta, live?: ObjectMeta): ObjectState {
  if (!live || live.deletionTimestamp || isMarked(live)) return 'missing';
  // --overwrite keeps the uid, and a value that it could not bring back is still lost.
  if (live.uid === saved.uid && !isMarkedAltered(live)) return 'never lost';
  return isRecreated(live, saved) ? 'recreated' : 'restored';
}

/** A schema is put back only for what is about to be written. The rest may have been dropped on purpose since. */
function valuesToKeep(saved: KubeObject, state: ObjectState, mayRollBack: boolean): JsonObject {
  if (state === 'never lost') return {};
  if (state === 'missing' || !mayRollBack) return saved as JsonObject;
  return (state === 'recreated' && saved.status !== undefined ? { status: saved.status } : {}) as JsonObject;
}

/** A copy has a further file for each version that shows fields which its own lacks. No write can store those. */
export async function heldOnlyElsewhere(source: LossSource, { wanted, states }: ObjectsPlan): Promise<Failure[]> {
  const { copy, saved } = source;
  const { [OBJECTS_FILE]: _main, ...others } = objectFiles(copy.manifest);
  const failures: Failure[] = [];
  for (const [file, version] of Object.entries(others)) {
    const schema = schemaAt(saved, version);
    const failureOf = (item: KubeObject): Failure[] => {
      const object = objectName(item.metadata);
      if (wanted.get(object)?.source !== source || states.get(object) === 'never lost') return [];
      const { losses } = prune(item as JsonObject, schemaAt(saved, copy.manifest.version));
      const lost = losses.flatMap(({ location, value }) => (isDefaultAt(schema, location, value) ? [] : [location]));
      const paths = listPaths(pathNames(schema, lost));
      const cause = `lacks ${paths}, which ${copy.manifest.version} cannot hold; ${file} in ${copy.path} has it`;
      return paths ? [{ object, cause }] : [];
    };
    for await (const page of readObjects(copy, JSON.parse, file)) failures.push(...page.flatMap(failureOf));
  }
  return failures;
}
