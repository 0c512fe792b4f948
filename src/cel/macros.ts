import type { Meter } from './cost.ts';
import { runtimeError } from './errors.ts';
import { sortByKeys } from './library/lists.ts';
import { junction, mismatch, type Program, truthOf } from './program.ts';
import { type CelList, is, itemsOf, listOf, type Mapping, mappingOf, optional, type Value } from './values.ts';

/** A macro's target, whose items its expressions are run on. */
interface Loop {
  target: CelList | Mapping;
  size: number;
  meter: Meter;
  /** An item's index in a list, or its key in a map. */
  keyAt(index: number): Value;
  /** What a lone variable is bound to: a list's item or a map's key. */
  itemAt(index: number): Value;
  /** Runs one of the macro's expressions on an item. */
  run(expression: number, index: number): Value;
}

interface Macro {
  /** How many of its arguments name variables. The rest are expressions. */
  variables: number;
  /** `slot` is the place of its first variable. */
  plan(target: Program, expressions: Program[], slot: number): Program;
}

/** The API server's charge for a turn of a loop, and for adding an item to its result. */
const TURN_COST = 4;
const APPEND_COST = 12;

function looping(variables: 1 | 2, fold: (loop: Loop) => Value): Macro {
  const plan: Macro['plan'] = (program, expressions, slot) => (scope, meter) => {
    const target = program(scope, meter);
    if (!is(target, 'list') && !is(target, 'map')) return mismatch([target], meter, 'a macro');
    const keys = target.kind === 'map' ? target.keys() : [];
    meter.work(10 + keys.length * 3);
    const keyAt = (index: number): Value => keys[index] ?? BigInt(index);
    const valueAt = (index: number): Value =>
      target.kind === 'list' ? target.at(index) : (target.get(keyAt(index)) as Value);
    const itemAt = target.kind === 'list' ? valueAt : keyAt;
    const run = (expression: number, index: number): Value => {
      meter.charge(TURN_COST);
      scope[slot] = variables === 1 ? itemAt(index) : keyAt(index);
      if (variables === 2) scope[slot + 1] = valueAt(index);
      return (expressions[expression] as Program)(scope, meter);
    };
    return fold({ target, size: target.kind === 'list' ? target.size : keys.length, meter, keyAt, itemAt, run });
  };
  return { variables, plan };
}

function quantifier(decisive: boolean): (loop: Loop) => boolean {
  return ({ size, run, meter }) => junction(decisive, size, (index) => run(0, index), meter);
}

function existsOne({ size, run, meter }: Loop): boolean {
  let count = 0;
  for (let index = 0; index < size; index++) if (truthOf(run(0, index), meter)) count++;
  return count === 1;
}

/** `make` of each item, or of each that the first expression accepts. */
function collect<T>({ size, run, meter }: Loop, filtered: boolean, make: (index: number) => T): T[] {
  const results: T[] = [];
  for (let index = 0; index < size; index++) {
    if (filtered && !truthOf(run(0, index), meter)) continue;
    meter.charge(APPEND_COST);
    results.push(make(index));
  }
  return results;
}

function transformed(loop: Loop, filtered: boolean): Value[] {
  return collect(loop, filtered, (index) => loop.run(Number(filtered), index));
}

function transformMap(loop: Loop, filtered: boolean): Mapping {
  return mappingOf(collect(loop, filtered, (index) => [loop.keyAt(index), loop.run(Number(filtered), index)]));
}

function transformMapEntry(loop: Loop, filtered: boolean): Mapping {
  const entries = transformed(loop, filtered).flatMap((part) => {
    if (!is(part, 'map')) return mismatch([part], loop.meter, 'transformMapEntry');
    loop.meter.work(part.size * 20);
    return part.keys().map((key): [Value, Value] => [key, part.get(key) as Value]);
  });
  const merged = mappingOf(entries);
  return merged.size === entries.length ? merged : runtimeError();
}

function sortBy(loop: Loop): CelList {
  if (loop.target.kind !== 'list') return mismatch([loop.target], loop.meter, 'sortBy');
  return sortByKeys(itemsOf(loop.target), transformed(loop, false), loop.meter);
}

function onOptional(wrap: (result: Value) => Value): Macro {
  const plan: Macro['plan'] = (program, expressions, slot) => (scope, meter) => {
    const target = program(scope, meter);
    meter.charge(TURN_COST);
    if (!is(target, 'optional')) return mismatch([target], meter, 'a macro');
    if (target.value === undefined) return target;
    scope[slot] = target.value;
    return wrap((expressions[0] as Program)(scope, meter));
  };
  return { variables: 1, plan };
}

/** By name and number of arguments. */
export const MACROS = new Map<string, Macro>([
  ...([1, 2] as const).flatMap((variables): [string, Macro][] => [
    [`all/${variables + 1}`, looping(variables, quantifier(false))],
    [`exists/${variables + 1}`, looping(variables, quantifier(true))],
    [`exists_one/${variables + 1}`, looping(variables, existsOne)],
    [`existsOne/${variables + 1}`, looping(variables, existsOne)],
  ]),
  ...[false, true].flatMap((filtered): [string, Macro][] => [
    [`map/${filtered ? 3 : 2}`, looping(1, (loop) => listOf(transformed(loop, filtered)))],
    [`transformList/${filtered ? 4 : 3}`, looping(2, (loop) => listOf(transformed(loop, filtered)))],
    [`transformMap/${filtered ? 4 : 3}`, looping(2, (loop) => transformMap(loop, filtered))],
    [`transformMapEntry/${filtered ? 4 : 3}`, looping(2, (loop) => transformMapEntry(loop, filtered))],
  ]),
  ['filter/2', looping(1, (loop) => listOf(collect(loop, true, loop.itemAt)))],
  ['sortBy/2', looping(1, sortBy)],
  ['optMap/2', onOptional(optional)],
  ['optFlatMap/2', onOptional((result) => result)],
]);
