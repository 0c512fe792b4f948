/**
 * Objects are not sorted by what they need. They are written in passes over the copies: first those without owners, then
 * the rest, and then again whatever is pending, for as long as that helps. An object is pending while it waits for an
 * owner or is refused, perhaps by a webhook that wants another object first. This copes with cycles too.
 */
import pMap from 'p-map';
import { hasCode } from '../../client/errors.ts';
import { pause } from '../../client/poll.ts';
import { refusalOf } from '../../cluster/failures.ts';
import { createNamespace } from '../../cluster/objects.ts';
import type { OwnerFinder } from '../../cluster/owners.ts';
import { objectName } from '../../kube/crd.ts';
import type { KubeObject, ObjectMeta } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { CONCURRENCY } from '../../util/progress.ts';
import { readLost } from '../loss.ts';
import { alteredCause } from './altered.ts';
import { CATCH_UP_MS, isSchemaRefusal, mayLoosen } from './loosen.ts';
import { type ObjectOutcome, restoreObject } from './object.ts';
import { absentOwnerNote, type Owners, ownerName, resolveOwners, unknownOwnerCause } from './owners.ts';
import type { RestoreTask } from './task.ts';

const MISSING_NAMESPACE = /^namespaces ".*" not found$/;
const LACKS_MANAGERS =
  'is there without its field managers, which the API server drops while the conversion webhook is down: run this again once it answers';

/** Why an object is not done: it waits for an owner, or it was refused by the schema, for good, or perhaps for now. */
type Pending = { reason: 'owner'; soFar: ObjectOutcome } | { reason: 'schema' | 'lasting' | 'passing'; cause: string };

export class Passes {
  private readonly tasks: RestoreTask[];
  private readonly find: OwnerFinder;
  /** For each task, by object name. */
  private readonly pending: Map<RestoreTask, Map<string, Pending>>;
  /** For each task, the names of the objects that the cluster should now have. */
  readonly present: Map<RestoreTask, Map<string, ObjectOutcome['state']>>;
  private readonly namespaces = new Map<string, Promise<boolean>>();
  /** The saved uids of the objects that stand refused. */
  private readonly refused = new Set<string | undefined>();
  private readonly total: number;
  private done = 0;

  constructor(tasks: RestoreTask[], find: OwnerFinder) {
    this.tasks = tasks;
    this.find = find;
    this.pending = new Map(tasks.map((task) => [task, new Map()]));
    this.present = new Map(tasks.map((task) => [task, new Map()]));
    this.total = tasks.reduce((sum, { wanted }) => sum + wanted.size, 0);
  }

  async writeAll(): Promise<void> {
    await this.pass(this.tasks, ({ ownerReferences }) => !ownerReferences?.length);
    if (this.done < this.total) await this.pass(this.tasks, ({ ownerReferences }) => Boolean(ownerReferences?.length));
    // If everything was refused, nothing has changed that could help.
    if (this.refused.size < this.total) await this.retry(['passing']);
  }

  /** Tries the objects that were refused for these reasons again, until a pause no longer helps either. */
  async retry(reasons: Pending['reason'][]): Promise<void> {
    const refused = (): number => this.tasks.reduce((sum, task) => sum + this.count(task, reasons), 0);
    for (let fruitless = 0; fruitless < 2 && refused() > 0; ) {
      if (fruitless > 0) await pause(CATCH_UP_MS);
      const before = refused();
      await this.passOverPending([...reasons, 'owner']);
      fruitless = refused() < before ? 0 : fruitless + 1;
    }
  }

  count(task: RestoreTask, reasons: Pending['reason'][]): number {
    return [...(this.pending.get(task)?.values() ?? [])].filter(({ reason }) => reasons.includes(reason)).length;
  }

  /** Finishes the objects whose owners have not come, and reports those that stand refused. */
  async conclude(): Promise<void> {
    await this.passOverPending(['owner'], { last: true });
    for (const [{ result }, pending] of this.pending) {
      for (const [object, why] of pending) if ('cause' in why) result.failures.push({ object, cause: why.cause });
    }
  }

  private passOverPending(reasons: Pending['reason'][], { last = false } = {}): Promise<void> {
    const isDue = (metadata: ObjectMeta, task: RestoreTask): boolean => {
      const why = this.pending.get(task)?.get(objectName(metadata));
      return why !== undefined && reasons.includes(why.reason);
    };
    const tasks = this.tasks.filter((task) => this.count(task, reasons) > 0);
    return this.pass(tasks, isDue, { last });
  }

  private async pass(
    tasks: RestoreTask[],
    isDue: (metadata: ObjectMeta, task: RestoreTask) => boolean,
    { last = false } = {},
  ): Promise<void> {
    async function* due(): AsyncGenerator<[RestoreTask, KubeObject]> {
      for (const task of tasks) {
        for await (const saved of readLost(task.wanted)) if (isDue(saved.metadata, task)) yield [task, saved];
      }
    }
    await pMap(due(), ([task, saved]) => this.visit(task, saved, { last }), { concurrency: CONCURRENCY });
  }

  private async visit(task: RestoreTask, saved: KubeObject, options: { last: boolean }): Promise<void> {
    const name = objectName(saved.metadata);
    const why = await this.write(task, saved, options).catch((error) => this.onRefusal(task, saved, error, options));
    if (why && 'cause' in why) this.refused.add(saved.metadata.uid);
    else this.refused.delete(saved.metadata.uid);
    if (why) this.pending.get(task)?.set(name, why);
    else {
      this.pending.get(task)?.delete(name);
      task.progress(`restoring ${task.result.crd}`, ++this.done, this.total);
    }
  }

  private async write(task: RestoreTask, saved: KubeObject, { last }: { last: boolean }): Promise<Pending | undefined> {
    const name = objectName(saved.metadata);
    const owners = await resolveOwners(this.find, saved.metadata);
    const finish = last || owners.absent.length + owners.unknown.length === 0;
    const outcome = await restoreObject(task, saved, owners, { finish });
    const earlier = this.pending.get(task)?.get(name);
    if (earlier?.reason === 'owner') {
      if (earlier.soFar.state === 'restored') outcome.state = 'restored';
      outcome.relinked ||= earlier.soFar.relinked;
    }
    if (!finish && !task.dryRun) return { reason: 'owner', soFar: outcome };
    if (outcome.relinked) task.result.relinked++;
    const cause = this.faultOf(task, saved, outcome, owners);
    if (cause) task.result.failures.push({ object: name, cause });
    else {
      record(task, saved, outcome);
      this.present.get(task)?.set(name, outcome.state);
    }
    return undefined;
  }

  /** Why an object that is in the cluster still does not count as back. */
  private faultOf(
    { dryRun, result }: RestoreTask,
    saved: KubeObject,
    outcome: ObjectOutcome,
    owners: Owners,
  ): string | undefined {
    if (outcome.lost.length > 0) return alteredCause(result.crd, saved.metadata, outcome.lost, 'pass --overwrite');
    if (dryRun) return undefined;
    const refused = outcome.awaited.find(({ uid }) => this.refused.has(uid));
    if (refused) return `is there, but its owner ${ownerName(refused)} is not`;
    const unknown = outcome.awaited.filter((owner) => owners.unknown.includes(owner));
    if (unknown.length > 0) return unknownOwnerCause(unknown);
    return outcome.lacksManagers ? LACKS_MANAGERS : undefined;
  }

  private async onRefusal(
    task: RestoreTask,
    saved: KubeObject,
    error: unknown,
    options: { last: boolean },
  ): Promise<Pending | undefined> {
    const { namespace = '' } = saved.metadata;
    const noNamespace = hasCode(error, 404) && MISSING_NAMESPACE.test(error.message);
    if (noNamespace && !task.createNamespaces) {
      return { reason: 'lasting', cause: `${messageOf(error)} (--create-namespace creates it)` };
    }
    if (noNamespace) await this.ensureNamespace(task, namespace);
    const ratcheted = isSchemaRefusal(error) && mayLoosen(task.crd, task.savedCrd, task.version);
    if (task.dryRun && (noNamespace || ratcheted)) {
      // A real run would clear these two obstacles.
      task.result.restored++;
      return undefined;
    }
    if (noNamespace) return this.write(task, saved, options).catch(pendingFor);
    return pendingFor(error);
  }

  private async ensureNamespace({ api, dryRun, result }: RestoreTask, name: string): Promise<void> {
    const begun = this.namespaces.get(name);
    const creating = begun ?? createNamespace(api, name, { dryRun });
    this.namespaces.set(name, creating);
    const cause = await creating.then(() => undefined, refusalOf);
    if (begun) return;
    if (cause) result.notes.push(`the namespace ${name} cannot be created: ${cause}`);
    else
      result.notes.push(`the namespace ${name} ${dryRun ? 'would be' : 'was'} created, with no labels or annotations`);
  }
}

function pendingFor(error: unknown): Pending {
  const cause = refusalOf(error);
  if (isSchemaRefusal(error)) return { reason: 'schema', cause };
  return { reason: /strict decoding error/.test(cause) ? 'lasting' : 'passing', cause };
}

function record({ result, dryRun, wanted }: RestoreTask, saved: KubeObject, outcome: ObjectOutcome): void {
  const object = objectName(saved.metadata);
  const { state, differing, awaited } = outcome;
  if (state === 'kept') result.kept.push(object);
  else result[state]++;
  if (differing.length > 0) result.differences.push({ object, paths: differing });
  if (dryRun) return;
  for (const owner of awaited) result.notes.push(`${object}: ${absentOwnerNote(owner)}`);
  const isRescued = wanted.get(object)?.source.copy.manifest.madeBy === 'rescue';
  if (state === 'restored' && saved.metadata.deletionTimestamp && !isRescued) {
    result.notes.push(`${object}: it was being deleted when it was saved, and is now an ordinary object`);
  }
}
