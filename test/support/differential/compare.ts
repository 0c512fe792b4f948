import { isDeepStrictEqual } from 'node:util';
import { storageVersion, writersAt } from '../../../src/kube/crd.ts';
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

const FLAW = /must be of type|Duplicate value/;

/** What the API server did to one object. */
export function outcome(change, before, after) {
  const [oldStorage, newStorage] = [change.before, change.after].map(storageVersion);
  const pairs = [...Object.keys(after).map((version) => [version, version]), [oldStorage, newStorage]];
  const lost = pairs.flatMap(([from, to]) => lostAt(body(before[from].object), body(after[to].object)));
  const versions = Object.keys(after).filter(
    (name) => name === newStorage || writersAt(after[name].object.metadata, name).length > 0,
  );
  const newly = (probe, from, to) => before[from][probe].length === 0 && after[to][probe].length > 0;
  const any = (probe) => versions.flatMap((name) => after[name][probe]);
  return {
    lost,
    lostOnWrite: lostOnWrite(before[oldStorage].object, after),
    stuck: versions.some((name) => newly('edit', name, name)),
    invalid: versions.some((name) => newly('create', name, name)) || newly('create', oldStorage, newStorage),
    wasFlawed: versions.some((name) => before[name].create.some((complaint) => FLAW.test(complaint))),
    wroteElsewhere: writersAt(before[oldStorage].object.metadata, oldStorage).length === 0,
    editRefused: any('edit').length > 0,
    createRefused: any('create').length > 0,
    mistyped: any('create').some((complaint) => complaint.includes('must be of type')),
  };
}

/** A known difference: an object that already had a wrong type or duplicate keys is stuck, but only warned about. */
export function isUnderrated(findings, seen) {
  const has = (id) => findings.some(({ rule }) => rule === id);
  return seen.stuck && seen.wasFlawed && has('objects-invalid') && !has('objects-stuck');
}

/**
 * The known cases of `not-evaluated`. managedFields name a field that the storage version dropped, which looks like
 * one that etcd still holds; or a rule that may not read its value meets a malformed one.
 */
export function isUndecided(findings, seen) {
  const says = (text) => findings.some(({ reason }) => reason?.includes(text));
  return (seen.wroteElsewhere && says('may be restored')) || (seen.createRefused && says('does not fit its type'));
}

/** How the engine's findings for one object disagree with the API server. */
export function disagreements(findings, seen) {
  const of = (...rules) => findings.filter(({ rule }) => rules.includes(rule));
  const pruned = of('fields-pruned', 'minor-fields-pruned').map(({ path }) => stepsOf(path));
  const stuck = of('objects-stuck');
  const isTrue = ({ reason }) => seen.editRefused || (reason.startsWith('holds') && seen.mistyped);
  const undecided = isUndecided(findings, seen);
  const checks = {
    'missed loss': seen.lost.some(
      (location) => holds(seen.stored, location) && !pruned.some((steps) => covers(steps, location)),
    ),
    'false loss': pruned.some(
      (steps) => ![...seen.lost, ...seen.lostOnWrite].some((location) => covers(steps, location)),
    ),
    'missed stuck': seen.stuck && stuck.length === 0 && !isUnderrated(findings, seen) && !undecided,
    'false stuck': !stuck.every(isTrue),
    'missed invalid': seen.invalid && of('objects-invalid', 'objects-stuck').length === 0 && !undecided,
    'false invalid': of('objects-invalid').length > 0 && !seen.createRefused && !seen.editRefused,
    'not evaluated': of('not-evaluated').length > 0 && !undecided,
  };
  return Object.keys(checks).filter((kind) => checks[kind]);
}
