/**
 * The one engine behind `undo`, `restore` and `rescue`. They differ only in how they find their losses (`losses/`).
 * `plan.ts` compares each loss with the cluster, and this file does what that state needs, for all the CRDs together:
 *
 * 1. What is Terminating is saved and released (`removal/`). From then on it is simply gone.
 * 2. The old schema is put back, if the live one would erase saved values (`updates/`).
 * 3. CRDs and objects are created or filled in, and linked with their owners and dependents (`restore/`).
 * 4. Values that an update lost are returned (`updates/`).
 * 5. The hold on the dependents ends, if none of them still names a dead owner.
 *
 * Say that an operator's two CRDs were deleted. The Cluster `db` owned a Secret and a Backup. A finalizer holds `db`, so its
 * CRD is Terminating, and the Backup's CRD is gone. Step 1 saves `db` to a folder, takes the reference off the Secret and
 * removes the finalizer. Step 3 creates both CRDs, then `db`, then the Backup from its snapshot with the new uid of `db`,
 * and points the Secret at that uid too.
 *
 * Every step goes by what the cluster then has, so a second run takes over from one that was killed. A result with no
 * failure promises that all that the loss's copies hold is in the cluster, or has given way to a newer edit, and will stay.
 */
import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { ApiError } from '../client/errors.ts';
import { patchCrd, requireCrd } from '../cluster/crds.ts';
import { findInstall, GUARD_UNREACHABLE, UPDATE_WEBHOOK } from '../cluster/install.ts';
import { command } from '../kube/command.ts';
import { APPROVAL_ANNOTATION, DEFAULT_NAME } from '../kube/names.ts';
import { messageOf } from '../util/errors.ts';
import type { Progress } from '../util/progress.ts';
import { RESCUE_ANNOTATION } from './copy/format.ts';
import { type Dependents, unlistedSentences } from './dependents.ts';
import { copiesOf, type Loss, sourceOf } from './loss.ts';
import {
  hasOneGone,
  type LossPlan,
  lacksAnything,
  planLosses,
  planRecovery,
  type RecoveryOptions,
  type RecoveryPlan,
} from './plan.ts';
import { waitUntilGone } from './removal/gone.ts';
import { goesWith, type Prepared } from './removal/prepare.ts';
import { release } from './removal/release.ts';
import { endHolds } from './restore/end-holds.ts';
import { tightenSchema } from './restore/loosen.ts';
import { countIn } from './restore/plan-objects.ts';
import { restoreAll } from './restore/restore.ts';
import type { RestoreTask } from './restore/task.ts';
import { emptyResult, giveUp, type Recovered } from './result.ts';
import { restoreStoredVersions, rollBack } from './updates/roll-back.ts';
import { returnAllValues } from './updates/update.ts';

interface Run {
  api: Api;
  options: RecoveryOptions;
  progress: Progress;
}

/** Returns a result for each loss of the plan, in its order. */
export async function recover(
  api: Api,
  planned: RecoveryPlan,
  options: RecoveryOptions,
  progress: Progress,
): Promise<Recovered[]> {
  const run: Run = { api, options, progress };
  const detached = new Map<string, Dependents>();
  const plans = options.dryRun ? planned.losses : await letTerminatingGo(run, planned, detached);
  const steps = plans.map((plan) => ({
    plan,
    result: { ...startResult(plan), detached: detached.get(plan.loss.crd) },
  }));

  const ready: typeof steps = [];
  for (const step of steps) if (await readyCrd(run, step.plan, step.result)) ready.push(step);
  const tasks = ready.flatMap(({ plan, result }) => taskOf(run, plan, result) ?? []);
  const owned = tasks.length > 0 ? await restoreAll(api, tasks, progress) : undefined;
  // Every CRD would get the same note.
  tasks.find(({ result }) => result.restored > 0)?.result.notes.push(...unlistedSentences(owned?.unlisted ?? []));
  if (!options.dryRun) for (const { plan, result } of ready) await finishLoss(run, plan, result);
  if (owned && !options.dryRun) await endHolds(api, tasks, owned, options);

  const results = steps.map(({ result }) => result);
  const blocked = results.find(({ failures, notes }) =>
    [...failures.map(({ cause }) => cause), ...notes].some((text) => GUARD_UNREACHABLE.test(text)),
  );
  blocked?.notes.push(await serverDownAdvice(api));
  return results;
}

/** Step 1. Returns the plans for the state after it, which have the new copies among their sources. */
async function letTerminatingGo(
  run: Run,
  planned: RecoveryPlan,
  detached: Map<string, Dependents>,
): Promise<LossPlan[]> {
  const { api, options, progress } = run;
  if (!planned.losses.some(({ stuck, going }) => stuck || going)) return planned.losses;
  const losses: Loss[] = planned.losses.map(({ loss }) => ({ ...loss }));
  const addCopies = async (prepared: Prepared[]): Promise<void> => {
    for (const { doomed, saved, copy, detached: dependents } of prepared) {
      const loss = losses.find(({ crd }) => crd === saved.crd) as Loss;
      copy.notes.push(`what was Terminating is saved in ${copy.path}`, ...saved.notes);
      const source = await sourceOf(copy, ({ uid }) => goesWith(doomed, uid));
      // It has the newest edits, which only --overwrite gives up.
      loss.sources = options.overwrite ? [...loss.sources, source] : [source, ...loss.sources];
      detached.set(saved.crd, dependents);
    }
  };
  try {
    if (planned.release)
      await release({ ...planned.release, removal: { ...planned.release.removal, progress } }, addCopies);
  } catch (error) {
    if (await hasOneGone(api, planned.losses)) {
      return letTerminatingGo(run, await planRecovery(api, losses, options, progress), detached);
    }
    const advice = GUARD_UNREACHABLE.test(messageOf(error)) ? await serverDownAdvice(api) : 'Run this again to go on';
    throw new Error(`${messageOf(error)}. ${advice}`, { cause: error });
  }
  const holders = await pMap(planned.losses, ({ going }) => going && waitUntilGone(api, going, progress));
  const plans = await planLosses(api, losses, options, progress);
  return plans.map((plan, index) => {
    const refusal = `it is still being deleted, held by ${holders[index] ?? 'a new delete'}: run this again`;
    return plan.going ? { loss: plan.loss, refusal, failures: [] } : plan;
  });
}

function startResult({ loss, failures, refusal }: LossPlan): Recovered {
  const copies = copiesOf(loss);
  const notes = [...new Set(copies.flatMap((copy) => copy.notes))];
  const result = emptyResult(
    loss.crd,
    copies.map(({ path }) => path),
    notes,
  );
  result.failures.push(...failures);
  return refusal ? giveUp(result, refusal) : result;
}

/** Step 2. Returns whether the objects can be written. */
async function readyCrd({ api, options }: Run, plan: LossPlan, result: Recovered): Promise<boolean> {
  const { loss, saved, live, harm, rollback, leftLoosened } = plan;
  if (!saved) return false;
  if (options.dryRun) return rehearse(plan, result);
  try {
    await withdrawApproval(api, plan, result);
    if (leftLoosened && harm) await tightenSchema(api, saved);
    if (live && rollback) await rollBack(api, live, rollback);
    if (harm?.trimmed.length) await restoreStoredVersions(api, loss.crd, harm.trimmed);
    result.schemaPutBack = Boolean(rollback || harm?.trimmed.length);
    return true;
  } catch (error) {
    giveUp(result, messageOf(error));
    return false;
  }
}

/** The API server cannot be asked about objects that need a release or a rollback first, so those are only counted. */
function rehearse({ live, going, stuck, objects, harm, rollback }: LossPlan, result: Recovered): boolean {
  result.schemaPutBack = Boolean(rollback || harm?.trimmed.length);
  result.values = harm && { written: harm.objects, intact: 0 };
  if (!rollback && !going && !stuck) return true;
  result.crdCreated = !live;
  result.restored = countIn(objects, 'missing');
  return false;
}

/** With the approval still open, whoever caused the loss would cause it again at their next try. */
async function withdrawApproval(api: Api, plan: LossPlan, result: Recovered): Promise<void> {
  const approval = plan.live?.metadata.annotations?.[APPROVAL_ANNOTATION];
  if (!approval || !lacksAnything(plan) || !(plan.rollback || plan.harm || approval.startsWith('delete.'))) return;
  await patchCrd(api, result.crd, { metadata: { annotations: { [APPROVAL_ANNOTATION]: null } } });
  if (approval.startsWith('delete.')) result.notes.push('the open approval of its delete is withdrawn');
}

function taskOf({ api, options, progress }: Run, plan: LossPlan, result: Recovered): RestoreTask | undefined {
  const { loss, saved, objects } = plan;
  const version = loss.sources[0]?.copy.manifest.version;
  if (!objects || !saved || !version) return undefined;
  const { wanted, states } = objects;
  return {
    ...options,
    api,
    progress,
    sources: loss.sources,
    savedCrd: saved,
    crd: saved,
    version,
    wanted,
    states,
    result,
  };
}

/** Step 4, and the mark of a release comes off. */
async function finishLoss(
  { api, progress }: Run,
  { loss, saved, live, harm }: LossPlan,
  result: Recovered,
): Promise<void> {
  const { crd, sources, requested } = loss;
  if (harm && requested && saved) {
    const update = { api, copies: copiesOf(loss), saved, requested, trials: harm.trials, progress };
    const { failures, notes, ...values } = await returnAllValues({ ...update, live: await requireCrd(api, crd) });
    result.values = values;
    result.failures.push(...failures);
    result.notes.push(...notes);
  }
  const isReleased = live?.metadata.annotations?.[RESCUE_ANNOTATION] !== undefined;
  const hasItsCopy = sources.some(({ copy }) => copy.manifest.madeBy === 'rescue');
  if (isReleased && hasItsCopy && result.failures.length === 0) {
    await patchCrd(api, crd, { metadata: { annotations: { [RESCUE_ANNOTATION]: null } } });
  }
}

/** The API server asks crd-keeper about every change of a schema. This lets updates through, and deletes stay refused. */
async function serverDownAdvice(api: Api): Promise<string> {
  const install = await findInstall(api).catch((error) =>
    error instanceof ApiError ? undefined : Promise.reject(error),
  );
  const patch = JSON.stringify({ webhooks: [{ name: UPDATE_WEBHOOK, failurePolicy: 'Ignore' }] });
  const letThrough = command(
    'kubectl',
    'patch',
    'validatingwebhookconfiguration',
    install?.name ?? DEFAULT_NAME,
    '-p',
    patch,
  );
  return `crd-keeper's server does not answer, so no schema can be changed. Repair it, or let updates through, run this again, and then set the value back to Fail:  ${letThrough}`;
}
