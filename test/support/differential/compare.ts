import { isDeepStrictEqual } from 'node:util';
import { UNOWNED } from '../../../src/impact/merging.ts';
import { findVersion, storageVersion, writersAt } from '../../../src/kube/crd.ts';
import { isObject } from './generate.ts';

export const body = ({ apiVersion, kind, metadata, ...rest }) => rest;

/** The outermost places at which `after` lacks what `before` has. */
function lostAt(before, after, at = []) {
  const alike = isObject(before) ? isObject(after) : Array.isArray(before) && Array.isArray(after);
  if (!alike) return isDeepStrictEqual(before, after) ? [] : [at];
  return Object.keys(before).flatMap((key) =>
    Object.hasOwn(after, key) ? lostAt(before[key], after[key], [...at, key]) : [[...at, key]],
  );
}

const stepsOf = (path) => path.match(/\[\*\]|[^.[]+/g);
const covers = (steps, location) =>
  steps.every((step, i) => i < location.length && (step === '[*]' || step === location[i]));

function nullsIn(value, at = []) {
  if (typeof value !== 'object') return [];
  return value === null ? [at] : Object.keys(value).flatMap((key) => nullsIn(value[key], [...at, key]));
}

/** A read keeps a null that a write replaces with a default. Where the write is refused, that cannot be seen. */
function lostOnWrite(stored, after) {
  return Object.values(after).flatMap(({ edited }) =>
    edited ? lostAt(body(stored), body(edited)) : nullsIn(body(stored)),
  );
}

/** A default that a read showed but etcd never held is not a loss. */
const holds = (value, [step, ...rest]) =>
  step === undefined ||
  (typeof value === 'object' && value !== null && Object.hasOwn(value, step) && holds(value[step], rest));

/** Whether the schema has a node for this place, so that the field is not a new one. */
function declares(schema, [step, ...rest]) {
  if (step === undefined) return true;
  const { properties = {}, items, additionalProperties } = schema;
  const child = Object.hasOwn(properties, step) ? properties[step] : (items ?? additionalProperties);
  return isObject(child) && declares(child, rest);
}

const changesNothing = ({ object }, read) => object && lostAt(body(read), body(object)).length === 0;
const MERGE_FAILURE = /^409|duplicate entries|associative list/;

/** Whether a manifest that could be applied again without effect now conflicts, cannot be merged or erases a value. */
function breaksManifest(before, after) {
  return after.applied.some(
    (result, index) =>
      changesNothing(before.applied[index], before.object) &&
      (result.error
        ? MERGE_FAILURE.test(result.error)
        : [before.object, after.object, after.edited ?? after.object].every((read) => !changesNothing(result, read))),
  );
}

/** What the API server did to one object. */
export function outcome(change, before, after) {
  const [oldStorage, newStorage] = [change.before, change.after].map(storageVersion);
  const pairs = [...Object.keys(after).map((version) => [version, version]), [oldStorage, newStorage]];
  const lost = pairs.flatMap(([from, to]) => lostAt(body(before[from].object), body(after[to].object)));
  const versions = Object.keys(after).filter(
    (name) => name === newStorage || writersAt(after[name].object.metadata, name).length > 0,
  );
  const newly = (probe, from, to) => before[from][probe].length === 0 && after[to][probe].length > 0;
  const hadSubresource = change.before.spec.versions[0].subresources !== undefined;
  const any = (probe) => versions.flatMap((name) => after[name][probe]);
  return {
    lost,
    lostOnWrite: lostOnWrite(before[oldStorage].object, after),
    stuck: versions.some((name) => newly('edit', name, name)),
    invalid: versions.some((name) => newly('create', name, name)) || newly('create', oldStorage, newStorage),
    statusStuck: hadSubresource && versions.some((name) => newly('status', name, name)),
    applyBroken: versions.some((name) => !before[name].applyRefused && after[name].applyRefused),
    manifestBroken: versions.some((name) => breaksManifest(before[name], after[name])),
    read: lostAt(body(before[oldStorage].object), body(after[oldStorage].object)),
    gained: lostAt(body(after[oldStorage].object), body(before[oldStorage].object)).filter((location) =>
      declares(findVersion(change.before, oldStorage).schema.openAPIV3Schema, location),
    ),
    statusGone:
      hadSubresource &&
      !change.after.spec.versions[0].subresources &&
      (before[oldStorage].object.metadata.managedFields ?? []).some(({ subresource }) => subresource === 'status'),
    wroteElsewhere: writersAt(before[oldStorage].object.metadata, oldStorage).length === 0,
    editRefused: any('edit').length + any('status').length > 0,
    createRefused: any('create').length > 0,
    applyRefused: versions.some((name) => after[name].applyRefused),
    manifestFails: versions.some((name) =>
      after[name].applied.some((result) => !changesNothing(result, after[name].object)),
    ),
  };
}

/**
 * The known cases of `not-evaluated`. managedFields name a field that the storage version dropped, which looks like
 * one that etcd still holds; a rule that may not read its value meets a malformed one; or a rule compares sets of a
 * kind on which releases of the API server disagree.
 */
export function isUndecided(findings, seen) {
  const says = (text) => findings.some(({ reason }) => reason?.includes(text));
  return (
    (seen.wroteElsewhere && says('may be restored')) ||
    (seen.createRefused && says('does not fit its type')) ||
    says('a comparison of sets')
  );
}

/** How the findings disagree with what happened to values that etcd does not hold, which only a default shows. */
export function defaultDisagreements(findings, seen) {
  const pathsOf = (...rules) => findings.filter(({ rule }) => rules.includes(rule)).map(({ path }) => stepsOf(path));
  const reported = pathsOf('default-changed', 'fields-pruned', 'minor-fields-pruned');
  const changed = [...seen.read, ...seen.gained].filter((location) => !holds(seen.stored, location));
  const isMissed = (location) =>
    !reported.some((steps) => covers(steps, location) || covers(steps.slice(0, location.length), location));
  return changed.some(isMissed) ? ['missed default'] : [];
}

/** How the engine's findings for one object disagree with the API server. */
export function disagreements(findings, seen) {
  const of = (...rules) => findings.filter(({ rule }) => rules.includes(rule));
  const pruned = of('fields-pruned', 'minor-fields-pruned').map(({ path }) => stepsOf(path));
  const stuck = of('objects-stuck');
  const isTrue = ({ reason }) => seen.editRefused || (reason.startsWith('holds') && seen.applyRefused);
  const denials = of('objects-stuck', 'apply-broken');
  // Applying an atomic value fills in its defaults afresh, which is the harm that this warning names.
  const resetsDefault = of('default-changed').length > 0;
  // Nothing tells whether a manifest sets an empty list, which managedFields leave out.
  const [mayDrop, unjudged] = [true, false].map((is) =>
    of('not-evaluated').some(({ reason }) => (reason === UNOWNED) === is),
  );
  const statusInUse = of('feature-removed').some(({ count }) => count > 0);
  // Without the subresource, a create no longer drops a status that was invalid all along.
  const exposesStatus = statusInUse || (of('feature-removed').length > 0 && seen.stored.status !== undefined);
  const undecided = isUndecided(findings, seen);
  const checks = {
    'missed loss': seen.lost.some(
      (location) => holds(seen.stored, location) && !pruned.some((steps) => covers(steps, location)),
    ),
    'false loss': pruned.some(
      (steps) => ![...seen.lost, ...seen.lostOnWrite].some((location) => covers(steps, location)),
    ),
    'missed stuck': (seen.stuck || seen.statusStuck) && stuck.length === 0 && !undecided,
    'false stuck': !stuck.every(isTrue),
    'missed invalid':
      seen.invalid && !exposesStatus && of('objects-invalid', 'objects-stuck').length === 0 && !undecided,
    'false invalid': of('objects-invalid').length > 0 && !seen.createRefused && !seen.editRefused,
    'missed broken apply': seen.applyBroken && denials.length === 0 && !undecided,
    'missed broken manifest':
      seen.manifestBroken && denials.length + pruned.length === 0 && !undecided && !resetsDefault && !mayDrop,
    'false broken apply': of('apply-broken').length > 0 && !seen.applyRefused && !seen.manifestFails,
    'missed or false use of status': seen.statusGone !== statusInUse,
    'not evaluated': unjudged && !undecided,
  };
  return [...Object.keys(checks).filter((kind) => checks[kind]), ...defaultDisagreements(findings, seen)];
}
