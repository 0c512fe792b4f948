import type { Meter } from '../cost.ts';
import { runtimeError, undecidable } from '../errors.ts';
import { type Kind, type Kinds, kindOf, type Value } from '../values.ts';

export type Parameter = Kind | 'any';
type Arguments<P extends readonly Parameter[]> = { [I in keyof P]: P[I] extends Kind ? Kinds[P[I]] : Value };

export interface Overload {
  /** A method's name starts with a dot, and its receiver is its first parameter. */
  name: string;
  parameters: readonly Parameter[];
  run(...args: (Value | Meter)[]): Value;
}

export type Implementation = (args: Value[], meter: Meter) => Value;

/** The caller pays for reading each string argument once. `run` must charge for any more than that. */
export function define<const P extends readonly Parameter[]>(
  name: string,
  parameters: P,
  run: (...args: [...Arguments<P>, Meter]) => Value,
): Overload {
  return { name, parameters, run: run as unknown as Overload['run'] };
}

/** The comparison methods of a library's type. */
export function ordering<K extends Kind>(
  kind: K,
  compare: (left: Kinds[K], right: Kinds[K], meter: Meter) => number,
): Overload[] {
  const order = (left: Value, right: Value, meter: Meter): number =>
    compare(left as Kinds[K], right as Kinds[K], meter);
  const kinds: [Kind, Kind] = [kind, kind];
  return [
    define('.isLessThan', kinds, (...args) => order(...args) < 0),
    define('.isGreaterThan', kinds, (...args) => order(...args) > 0),
    define('.compareTo', kinds, (...args) => BigInt(Math.sign(order(...args)))),
  ];
}

/** One function out of overloads that share a name and a number of parameters. */
export function dispatcher(overloads: Overload[]): Implementation {
  let last = overloads[0] as Overload;
  return (args, meter) => {
    let cost = 1 + args.length / 2;
    for (const arg of args) if (typeof arg === 'string' || ArrayBuffer.isView(arg)) cost += arg.length / 10;
    meter.charge(cost);
    // A call nearly always takes the overload that it took last time.
    if (!accepts(last, args))
      last = overloads.find((each) => accepts(each, args)) ?? noOverload(overloads, args, meter);
    if (args.length === 1) return last.run(args[0] as Value, meter);
    return args.length === 2 ? last.run(args[0] as Value, args[1] as Value, meter) : last.run(...args, meter);
  };
}

function accepts({ parameters }: Overload, args: Value[]): boolean {
  for (let index = 0; index < args.length; index++) {
    if (parameters[index] !== 'any' && parameters[index] !== kindOf(args[index] as Value)) return false;
  }
  return true;
}

/**
 * The API server has checked the rule's types. So this is its error too only where a null or an int-or-string
 * stands in the place of what an overload takes. Anything else is an overload that we lack.
 */
function noOverload(overloads: Overload[], args: Value[], meter: Meter): never {
  const kinds = args.map(kindOf);
  const couldBe = (kind: Kind | undefined, parameter: Parameter): boolean =>
    parameter === 'any' ||
    parameter === kind ||
    kind === 'null' ||
    (meter.sawDynamic && (kind === 'int' || kind === 'string') && (parameter === 'int' || parameter === 'string'));
  if (overloads.some(({ parameters }) => parameters.every((each, at) => couldBe(kinds[at], each)))) runtimeError();
  return undecidable(`unsupported overload ${overloads[0]?.name}(${kinds.join(', ')})`);
}
