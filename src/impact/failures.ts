import { writersAt } from '../kube/crd.ts';
import { memoize, withFields } from '../kube/json.ts';
import type { Change, JsonObject, KubeObject, Schema } from '../kube/types.ts';
import type { Outcome } from '../schema/check-node.ts';
import { applyDefaults } from '../schema/defaults.ts';
import { formatPath, type Path } from '../schema/path.ts';
import { type Place, rootPlace } from '../schema/place.ts';
import { prune } from '../schema/prune.ts';
import { failsScale } from '../schema/scale.ts';
import { pathOf } from '../schema/structure.ts';
import type { Failure, Validator } from '../schema/validate.ts';
import type { Reading, Route, WriteCheck } from './checks.ts';
import type { Concern, Harm, ObjectTest } from './concern.ts';
import { firstOfEach, pathAndReason, perObject, plain } from './harms.ts';
import { planFor } from './plan.ts';
import { isWithin, restoredFields } from './restored.ts';

interface Judged extends Harm {
  outcome: Outcome;
}

export function failureConcerns(change: Change, outcome: Outcome): Concern[] {
  return planFor(change).readings.flatMap((reading): Concern[] => {
    if (!isPossible(reading, outcome)) return [];
    const pick = (harms: Judged[]): Harm[] => harms.filter((harm) => harm.outcome === outcome).map(plain);
    const prepare = async (): Promise<ObjectTest> => {
      const judge = await judgeFor(reading);
      return (object) => pick(judge(object));
    };
    return [{ needs: 'content', readAt: reading.readAt, risks: pick(risksOf(reading)), prepare }];
  });
}

function isPossible({ writes }: Reading, outcome: Outcome): boolean {
  if (outcome !== 'stuck') return writes.length > 0;
  return writes.some(({ warnOnly, risks }) => !warnOnly && risks.some(({ sticks }) => sticks !== 'no'));
}

/** One harm for each path and reason: the first that is stuck, or else the first. */
function fold(harms: Judged[]): Judged[] {
  return firstOfEach(
    harms.toSorted((a, b) => Number(b.outcome === 'stuck') - Number(a.outcome === 'stuck')),
    pathAndReason,
  );
}

function judged(check: WriteCheck, path: Path, reason: string, outcome: Outcome): Judged {
  const version = check.named ? check.version : undefined;
  return { version, path: formatPath(path), reason, outcome: check.warnOnly ? unstuck(outcome) : outcome };
}

function unstuck(outcome: Outcome): Outcome {
  return outcome === 'stuck' ? 'invalid' : outcome;
}

/** The version at which every object is validated comes first, so that it stands for the others. */
function inOrder({ writes }: Reading): WriteCheck[] {
  return writes.toSorted((a, b) => Number(b.always) - Number(a.always));
}

function likelyHarms(check: WriteCheck): Judged[] {
  const risks = check.risks.filter(({ latent }) => !latent);
  return risks.map(({ path, reason, sticks }) => judged(check, path, reason, sticks === 'yes' ? 'stuck' : 'invalid'));
}

const risksOf = memoize((reading: Reading) => fold(inOrder(reading).flatMap(likelyHarms)));

const judgeFor = memoize(async (reading: Reading) => {
  const { loadValidator } = await import('../schema/validate.ts');
  const checks = inOrder(reading);
  const validate = await loadValidator(checks.some(({ risks }) => risks.some(({ isRule }) => isRule)));
  const mayStick = isPossible(reading, 'stuck');
  return perObject((object): Judged[] => {
    const applicable = checks.filter(({ always, version }) => always || writersAt(object.metadata, version).length > 0);
    const harms = fold(applicable.flatMap((check) => findFailures(check, object, validate)));
    // What the diff did not foresee has no concern of its own to go to, and must not go unsaid.
    return mayStick ? harms : harms.map((harm) => ({ ...harm, outcome: unstuck(harm.outcome) }));
  });
});

function findFailures(check: WriteCheck, object: KubeObject, validate: Validator): Judged[] {
  const stored = decode(object as JsonObject, check.before.stored);
  // Sharing what the change leaves alone is what lets the validator skip it.
  const after = labelEdit(check.alters ? decode(stored, check.after.stored) : stored, check.after);
  const unscalable = check.scale.filter((field) => failsScale(after.value as JsonObject, field));
  const failures: Failure[] = [
    ...validate(labelEdit(stored, check.before), after, check.delta),
    ...unscalable.map(({ path, reason }): Failure => ({ location: path, reason, outcome: 'stuck' })),
  ];
  if (failures.length === 0) return [];
  const restored = restoredFields(object.metadata, check.before.stored, check.after.stored);
  return failures.map(({ location, reason, outcome }) => {
    const hidden = restored.find((field) => isWithin(field, location));
    const path = pathOf(check.after.served, hidden ?? location);
    if (hidden) return judged(check, path, 'may be restored from etcd, and cannot be read until then', 'unknown');
    return judged(check, path, reason, outcome);
  });
}

function decode(object: JsonObject, schema: Schema): JsonObject {
  return applyDefaults(prune(object, schema).object, schema);
}

/** A read has the defaults of the stored version. A write also gets those of the version that it goes through. */
function labelEdit(decoded: JsonObject, { apiVersion, stored, served, keepsStatus }: Route): Place {
  const read = decoded.apiVersion === apiVersion ? decoded : { ...decoded, apiVersion };
  if (served === stored) return rootPlace(served, read, read);
  const old = prune(read, served).object;
  const written = applyDefaults(old, served);
  return rootPlace(served, keepsStatus ? withFields(written, [['status', old.status]]) : written, old);
}
