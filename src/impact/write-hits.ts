import { writersAt } from '../kube/crd.ts';
import { withFields } from '../kube/json.ts';
import type { JsonObject, KubeObject, Schema } from '../kube/types.ts';
import type { RatedConstraint } from '../schema/constraints-at-risk.ts';
import { applyDefaults } from '../schema/defaults.ts';
import { formatPath, type Path } from '../schema/path.ts';
import { type Place, rootPlace } from '../schema/place.ts';
import { prune } from '../schema/prune.ts';
import { DUPLICATES } from '../schema/reasons.ts';
import { failsScale } from '../schema/scale.ts';
import { pathOf } from '../schema/structure.ts';
import type { Validator } from '../schema/validate.ts';
import type { Violation } from '../schema/violation.ts';
import { distinctBy, type Hit, type Inspect, type Risk, type Stake } from './check.ts';
import { brokenFor, mayDropUnowned, UNOWNED } from './merging.ts';
import { isWithin, mayRead, restoredFields } from './restored.ts';
import { RATCHETS_STATUS_SINCE, type WriteCheck, type WritePath, type WriteTrial } from './writes.ts';

export type WriteRule = 'objects-stuck' | 'objects-invalid' | 'apply-broken' | 'not-evaluated';

const RULE_FOR: Record<Violation['effect'], WriteRule> = {
  stuck: 'objects-stuck',
  ratcheted: 'objects-invalid',
  'create-only': 'objects-invalid',
  unknown: 'not-evaluated',
};

export function writeRisks(checks: WriteCheck[]): Risk<WriteRule>[] {
  const risks = inOrder(checks).flatMap((check) =>
    check.constraints
      .filter(({ latent }) => !latent)
      .map((constraint) => {
        const rule = likelihood(check, constraint) === 'yes' ? 'objects-stuck' : 'objects-invalid';
        return riskAt(check, rule, constraint.path, constraint.reason);
      }),
  );
  const ofMerging = checks.flatMap((check) =>
    check.merging
      .filter(({ latent }) => !latent)
      .map(({ path, reason }) => riskAt(check, 'apply-broken', path, reason)),
  );
  return onePerViolation([...risks, ...ofMerging]);
}

/** Only a scan can rule out a stuck object. Where the diff expects none, not finishing is no more than a warning. */
export function writeStakes(checks: WriteCheck[]): Stake<WriteRule>[] {
  if (checks.length === 0) return [];
  const binding = checks.filter(({ warnOnly }) => !warnOnly);
  const isExpected = binding.some((check) => check.constraints.some((one) => likelihood(check, one) !== 'no'));
  const stuck: Stake<WriteRule>[] = binding.length > 0 ? [{ rule: 'objects-stuck', unproven: !isExpected }] : [];
  const apply: Stake<WriteRule>[] = checks.some(({ merging }) => merging.length > 0) ? [{ rule: 'apply-broken' }] : [];
  return [...stuck, ...apply, { rule: 'objects-invalid' }, { rule: 'not-evaluated' }];
}

export async function prepareWriteHits(all: WriteTrial[]): Promise<Inspect<WriteRule>> {
  if (all.length === 0) return () => [];
  const checks = inOrder(all);
  const { loadValidator } = await import('../schema/validate.ts');
  const validate = await loadValidator({ withRules: checks.some(({ withRules }) => withRules) });
  return (object) => {
    const used = checks.filter(({ always, version }) => always || writersAt(object.metadata, version).length > 0);
    return onePerViolation(used.flatMap((check) => hitsOn(object, check, validate)));
  };
}

function likelihood(check: WriteTrial, { sticks, isRule, path, reason }: RatedConstraint): RatedConstraint['sticks'] {
  return reason !== DUPLICATES && runsOnStatusWrite(check, isRule, path[0]) ? 'yes' : sticks;
}

function runsOnStatusWrite({ strictStatus }: WriteTrial, isRule: boolean, topField: unknown): boolean {
  return strictStatus && (isRule || topField === 'status');
}

/** The version at which every object is validated comes first, so that it stands for the others. */
function inOrder<T extends WriteTrial>(checks: T[]): T[] {
  return checks.toSorted((a, b) => Number(b.always) - Number(a.always));
}

/** For each path and reason, the first that is stuck, or else the first. */
function onePerViolation(risks: Risk<WriteRule>[]): Risk<WriteRule>[] {
  const stuck = risks.filter(({ rule }) => rule === 'objects-stuck');
  return distinctBy([...stuck, ...risks], ({ path, reason }) => `${path} ${reason}`);
}

function riskAt(
  { named, version, warnOnly }: WriteTrial,
  rule: WriteRule,
  path: Path,
  reason: string,
): Risk<WriteRule> {
  return {
    rule: warnOnly && rule === 'objects-stuck' ? 'objects-invalid' : rule,
    version: named ? version : undefined,
    path: formatPath(path),
    reason,
  };
}

function hitsOn(object: KubeObject, check: WriteTrial, validate: Validator): Hit<WriteRule>[] {
  const stored = decode(object as JsonObject, check.before.stored);
  const before = labelEdit(stored, check.before);
  // Sharing what the change leaves alone is what lets the validator skip it.
  const after = labelEdit(check.alters ? decode(stored, check.after.stored) : stored, check.after);
  const unscalable = check.scale
    .filter((field) => failsScale(after.value as JsonObject, field))
    .map(({ path, reason }): Violation => ({ location: path, reason, effect: 'stuck' }));
  const violations = [
    ...validate(before, after, check.delta),
    ...unscalable,
    ...onStatusWrite(before, after, check, validate),
  ];

  const { managedFields = [] } = object.metadata;
  const merged = {
    before: before.old as JsonObject,
    after: after.old as JsonObject,
    managedFields,
    version: check.version,
  };
  const ofMerging = check.merging.flatMap((change) => {
    const writers = brokenFor(change, merged);
    if (writers) return [{ ...riskAt(check, 'apply-broken', change.path, change.reason), writers }];
    return mayDropUnowned(change, merged) ? [riskAt(check, 'not-evaluated', change.path, UNOWNED)] : [];
  });
  return [...hitsFor(violations, object, check), ...ofMerging];
}

/** A label edit leaves the status as it is. A status write adds the version's defaults, and so changes it. */
function onStatusWrite(before: Place, after: Place, check: WriteTrial, validate: Validator): Violation[] {
  const statusWrite = ({ schema, old }: Place): Place => {
    const { status } = applyDefaults(old as JsonObject, schema);
    return rootPlace(schema, withFields(old as JsonObject, [['status', status]]), old as JsonObject);
  };
  const { hasStatusSubresource, stored, served } = check.after;
  if (!hasStatusSubresource || served === stored || (after.old as JsonObject).status === undefined) return [];
  const violations = validate(statusWrite(before), statusWrite(after), check.delta);
  return violations.filter(({ location, effect }) => location[0] === 'status' && effect === 'stuck');
}

function hitsFor(violations: Violation[], object: KubeObject, check: WriteTrial): Hit<WriteRule>[] {
  if (violations.length === 0) return [];
  const restored = restoredFields(object.metadata, check.before.stored, check.after.stored);
  return violations.map(({ location, reason, effect, rule }) => {
    const hidden = restored.find((field) => isWithin(field, location) && mayRead(rule, field[location.length]));
    const path = pathOf(check.after.served, hidden ?? location);
    if (hidden) return riskAt(check, 'not-evaluated', path, 'may be restored from etcd, and cannot be read until then');
    if (effect === 'ratcheted' && runsOnStatusWrite(check, rule !== undefined, location[0])) {
      const why = `status writes are not ratcheted before Kubernetes 1.${RATCHETS_STATUS_SINCE}`;
      return riskAt(check, 'objects-stuck', path, `${reason} (${why})`);
    }
    return riskAt(check, RULE_FOR[effect], path, reason);
  });
}

function decode(object: JsonObject, schema: Schema): JsonObject {
  return applyDefaults(prune(object, schema).object, schema);
}

/** A read has the defaults of the stored version. A write also gets those of the version that it goes through. */
function labelEdit(decoded: JsonObject, { apiVersion, stored, served, hasStatusSubresource }: WritePath): Place {
  const read = decoded.apiVersion === apiVersion ? decoded : { ...decoded, apiVersion };
  if (served === stored) return rootPlace(served, read, read);
  const old = prune(read, served).object;
  const written = applyDefaults(old, served);
  return rootPlace(served, hasStatusSubresource ? withFields(written, [['status', old.status]]) : written, old);
}
