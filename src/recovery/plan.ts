import { join } from 'node:path';
import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { findCrd, findExactCrd } from '../cluster/crds.ts';
import type { Failure } from '../cluster/failures.ts';
import { clusterSource } from '../cluster/object-source.ts';
import { command } from '../kube/command.ts';
import { findVersion, objectName, servedVersions } from '../kube/crd.ts';
import type { Crd, ObjectMeta } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { CONCURRENCY, type Progress } from '../util/progress.ts';
import { CRD_FILE, OBJECTS_FILE } from './copy/format.ts';
import { type Dependents, tallyDependents } from './dependents.ts';
import { copiesOf, indexObjects, type Loss, type LossSource, type LostObjects } from './loss.ts';
import { ownFinalizers } from './removal/gone.ts';
import { keptDependents } from './removal/prepare.ts';
import { planRelease, type ReleasePlan, type Stuck } from './removal/release.ts';
import { listPaths } from './restore/compare.ts';
import { hasTransitionRules, isLoosened, isLoosenedFrom, mayLoosen } from './restore/loosen.ts';
import { isUnfinished } from './restore/mark.ts';
import { countIn, heldOnlyElsewhere, type ObjectsPlan, planObjects } from './restore/plan-objects.ts';
import type { RestoreOptions } from './restore/task.ts';
import { THE_CRD } from './result.ts';
import { planRollback, type Rollback } from './updates/roll-back.ts';
import { findUpdateHarm, type UpdateHarm } from './updates/update.ts';

export interface RecoveryOptions extends RestoreOptions {
  /** Whether the old schema may be put back where the CRD in the cluster would not keep the saved values. */
  mayRollBack: boolean;
  /** Where Terminating objects are saved before they are released. */
  folder: string;
  skipUnlisted?: boolean;
  /** The install's, which has the holds. By default it is looked up. */
  namespace?: string;
}

/** What it takes to take back one loss, as the cluster is now. */
export interface LossPlan {
  loss: Loss;
  /** Why nothing can be done. If it is set, no other field is. */
  refusal?: string;
  /** The CRD as it was saved, and the one in the cluster, which is `going` instead if it is Terminating. */
  saved?: Crd;
  live?: Crd;
  going?: Crd;
  stuck?: Stuck;
  /** What the stuck objects own, and so is detached for a while. */
  dependents?: Dependents;
  /** Absent after an update of the CRD that is still there, where an object that is gone was deleted on purpose. */
  objects?: ObjectsPlan;
  harm?: UpdateHarm;
  rollback?: Rollback;
  /** An earlier run was killed while it had loosened the saved schema. */
  leftLoosened?: boolean;
  /** What is known beforehand not to come back, or not to stay. */
  failures: Failure[];
}

export interface RecoveryPlan {
  losses: LossPlan[];
  release?: ReleasePlan;
}

/** Reads the cluster and changes nothing. It throws if Terminating objects cannot be released safely. */
export async function planRecovery(
  api: Api,
  losses: Loss[],
  options: RecoveryOptions,
  progress: Progress,
): Promise<RecoveryPlan> {
  const plans = await planLosses(api, losses, options, progress);
  const doomed = plans.flatMap(({ stuck }) => stuck ?? []);
  if (doomed.length === 0) return { losses: plans };
  const { folder, skipUnlisted } = options;
  try {
    const release = await planRelease({ api, doomed, folder, madeBy: 'rescue', skipUnlisted, progress }, options);
    for (const plan of plans) {
      const kept = plan.stuck && keptDependents(release.removal, plan.stuck, release.owned);
      plan.dependents = kept && tallyDependents(kept, release.owned.unlisted);
    }
    return { losses: plans, release };
  } catch (error) {
    if (await hasOneGone(api, plans)) return planRecovery(api, losses, options, progress);
    throw error;
  }
}

/** A Terminating CRD can go at any step, and every request for its objects then fails. */
export async function hasOneGone(api: Api, plans: Pick<LossPlan, 'going'>[]): Promise<boolean> {
  for (const { metadata } of plans.flatMap(({ going }) => going ?? [])) {
    if ((await findCrd(api, metadata.name))?.metadata.uid !== metadata.uid) return true;
  }
  return false;
}

export function planLosses(
  api: Api,
  losses: Loss[],
  options: RecoveryOptions,
  progress: Progress,
): Promise<LossPlan[]> {
  let done = 0;
  const planOne = async (loss: Loss): Promise<LossPlan> => {
    const found = await findExactCrd(api, loss.crd);
    try {
      return await planLoss(api, loss, found, options, progress);
    } catch (error) {
      if (found?.metadata.deletionTimestamp && (await hasOneGone(api, [{ going: found }]))) return planOne(loss);
      return { loss, refusal: messageOf(error), failures: [] };
    } finally {
      progress('comparing with the cluster', ++done, losses.length);
    }
  };
  return pMap(losses, planOne, { concurrency: CONCURRENCY });
}

/** Whether the loss holds something that the cluster is known to lack. */
export function lacksAnything({ saved, live, stuck, objects, harm, rollback, leftLoosened }: LossPlan): boolean {
  if (!live || !saved || stuck || rollback || leftLoosened || isUnfinished(live.metadata, saved.metadata)) return true;
  return Boolean(countIn(objects, 'missing') || harm?.objects || harm?.trimmed.length);
}

/** Objects that are there under a new uid may lack links, a status or other values, which only a run finds out. */
export function needsRun(plan: LossPlan, { overwrite }: RestoreOptions): boolean {
  const { saved, live, objects, harm, failures } = plan;
  if (lacksAnything(plan) || failures.length > 0) return true;
  // Only a run says why a lost value stays away.
  if (harm?.staysAway) return true;
  if (!objects) return false;
  return overwrite || countIn(objects, 'recreated', 'restored') > 0 || live?.metadata.uid !== saved?.metadata.uid;
}

/** Whether a run would loosen the schema for an object that it refuses. Only the write shows whether it refuses one. */
export function mayLiftValidations({ loss, saved, live, stuck, objects, rollback }: LossPlan): boolean {
  const version = loss.sources[0]?.copy.manifest.version;
  if (stuck) return true;
  if (!saved || !version || !objects?.wanted.size) return false;
  const crd = live && { ...live, spec: rollback?.spec ?? live.spec };
  return !crd || (findVersion(crd, version) !== undefined && mayLoosen(crd, saved, version));
}

/** The same for the rules that use `oldSelf`, and a value that an update lost. */
export function mayLiftTransitionRules({ saved, harm }: LossPlan): boolean {
  return Boolean(harm?.objects && saved?.spec.versions.some(hasTransitionRules));
}

async function planLoss(
  api: Api,
  loss: Loss,
  found: Crd | undefined,
  options: RecoveryOptions,
  progress: Progress,
): Promise<LossPlan> {
  const [first] = loss.sources;
  const [live, going] = found?.metadata.deletionTimestamp ? [undefined, found] : [found, undefined];
  if (live && first) requireSameIdentity(first, live, options.folder);
  const failures = (loss.gaps ?? []).map((cause) => ({ object: THE_CRD, cause }));
  const plan = await planDeleted(api, { loss, live, going, failures }, options);
  const { requested } = loss;
  const { saved } = plan;
  if (!live || !first) return plan;
  if (requested) plan.harm = await findUpdateHarm({ api, copies: copiesOf(loss), saved, requested, live, progress });
  if (isLoosenedFrom(live, saved)) return { ...plan, leftLoosened: true };
  return planSchema(api, { ...plan, live }, first, options);
}

/** Adds what is Terminating, and the state of each lost object. */
async function planDeleted(api: Api, plan: LossPlan, options: RecoveryOptions): Promise<LossPlan & { saved: Crd }> {
  const { loss, live, going, failures } = plan;
  const { sources, requested, gaps = [] } = loss;
  const found = live ?? going;
  const saved = (sources.find((source) => !isLoosened(source.saved)) ?? sources[0])?.saved ?? found;
  if (saved && requested && live?.metadata.uid === saved.metadata.uid) return { ...plan, saved };

  const wanted = await indexObjects(sources);
  const listed = found ? await listConcerned(api, found, wanted, loss) : [];
  const stuck = found && findStuck(found, listed, { isSaved: sources.length > 0 });
  if (!saved || (sources.length === 0 && !stuck))
    throw new Error(gaps[0] ?? `${loss.crd} went before a copy could be made`);
  const objects = await planObjects(wanted, listed, live, options);
  for (const source of sources) failures.push(...(await heldOnlyElsewhere(source, objects)));
  return { ...plan, saved, stuck, objects, failures };
}

/** Adds a rollback to the plan if the live CRD would not keep the saved values, or else the failure that this means. */
async function planSchema(
  api: Api,
  plan: LossPlan & { saved: Crd; live: Crd },
  { copy }: LossSource,
  { mayRollBack }: RecoveryOptions,
): Promise<LossPlan> {
  const { loss, saved, live, objects, harm, failures } = plan;
  const { erased = [], unserved } = objects ?? {};
  const needsOldSchema = erased.length > 0 || unserved || harm?.stillPruned || harm?.trimmed.length;
  const rollback = needsOldSchema && mayRollBack ? await planRollback(api, saved, live) : undefined;
  if (rollback) return { ...plan, rollback };
  const apply = command('crd-keeper', 'apply', '-f', join(copy.path, CRD_FILE));
  const advice = mayRollBack ? '' : `; "${apply}" puts the saved CRD back`;
  if (unserved)
    throw new Error(`the cluster's ${loss.crd} does not serve ${unserved}, the version of the copy${advice}`);
  const cause = `the one in the cluster does not keep ${listPaths(erased)} at every version that it serves${advice}`;
  return erased.length > 0 ? { ...plan, failures: [...failures, { object: THE_CRD, cause }] } : plan;
}

/** A CRD that was created again may have another scope or kind, which no update can change. */
function requireSameIdentity({ saved, copy, snapshot }: LossSource, live: Crd, folder: string): void {
  const { name } = saved.metadata;
  const describe = ({ spec }: Crd): string => `the scope ${spec.scope} and the kind ${spec.names.kind}`;
  if (describe(live) === describe(saved)) return;
  const writeOut = snapshot && command('crd-keeper', 'snapshots', name, '--snapshot', snapshot, '--to', folder);
  const file = writeOut ? `the ${OBJECTS_FILE} that "${writeOut}" writes` : join(copy.path, OBJECTS_FILE);
  const again = command('crd-keeper', ...(snapshot ? ['undo', name, '--snapshot', snapshot] : ['restore', copy.path]));
  throw new Error(
    `the cluster's ${name} has ${describe(live)}, but its objects were saved with ${describe(saved)}. ` +
      `To keep the new CRD, copy ${file}, make each object's metadata.namespace and kind fit, and run "kubectl create -f" on that. ` +
      `To go back, run "${command('crd-keeper', 'delete', name, '--to', folder)}" and then "${again}"`,
  );
}

/** The cluster's objects that have a lost object's name, or are to be taken back because they are going. */
async function listConcerned(api: Api, crd: Crd, wanted: LostObjects, { terminating }: Loss): Promise<ObjectMeta[]> {
  if (servedVersions(crd).length === 0) return [];
  const isGoing = (metadata: ObjectMeta): unknown =>
    crd.metadata.deletionTimestamp || (metadata.deletionTimestamp && terminating?.(metadata));
  const listed: ObjectMeta[] = [];
  for await (const { objects } of clusterSource(api).pages(crd, { metadataOnly: true })) {
    for (const { metadata } of objects)
      if (wanted.has(objectName(metadata)) || isGoing(metadata)) listed.push(metadata);
  }
  return listed;
}

/** A Terminating CRD that no finalizer holds goes by itself, so it needs no release if a copy has its objects. */
function findStuck(crd: Crd, listed: ObjectMeta[], { isSaved }: { isSaved: boolean }): Stuck | undefined {
  const keeps = (): boolean => true;
  if (crd.metadata.deletionTimestamp) {
    const isHeld = ownFinalizers(crd).length > 0 || listed.some(({ finalizers }) => finalizers?.length);
    return isHeld || !isSaved ? { crd, objects: listed, keeps } : undefined;
  }
  const objects = listed.filter(({ deletionTimestamp }) => deletionTimestamp);
  return objects.length > 0 ? { crd, objects, uids: new Set(objects.map(({ uid }) => uid)), keeps } : undefined;
}
