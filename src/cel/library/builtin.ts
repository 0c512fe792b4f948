import { type CelInput, celEnv, celUint, isCelError, isCelUint, parse, plan } from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import type { Meter } from '../cost.ts';
import { runtimeError } from '../errors.ts';
import { is, uint, type Value } from '../values.ts';
import type { Overload, Parameter } from './overload.ts';

const CALL_COST = 100;
const ERROR_COST = 1000;

const env = celEnv({ funcs: strings });

/** Has @bufbuild/cel evaluate `source`, in which `a` and `b` are scalars. Only for what it does as Go does. */
export function builtin(source: string): (args: Value[], meter: Meter) => Value {
  let planned: ReturnType<typeof plan> | undefined;
  return (args, meter) => {
    planned ??= plan(env, parse(source));
    meter.work(args.reduce((sum: number, arg) => sum + (typeof arg === 'string' ? arg.length : 0), CALL_COST));
    const [a = null, b = null] = args.map((arg) => (is(arg, 'uint') ? celUint(arg.value) : (arg as CelInput)));
    const result = planned({ a, b });
    if (!isCelError(result)) return isCelUint(result) ? uint(result.value) : (result as Value);
    meter.work(ERROR_COST);
    return runtimeError();
  };
}

/** Overloads of `name`, one for each list of parameters, that are left to the library. */
export function delegate(name: string, source: string, ...signatures: Parameter[][]): Overload[] {
  const call = builtin(source);
  const run: Overload['run'] = (...args) => call(args.slice(0, -1) as Value[], args.at(-1) as Meter);
  return signatures.map((parameters) => ({ name, parameters, run }));
}
