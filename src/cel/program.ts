import type { Meter } from './cost.ts';
import { runtimeError, undecidable } from './errors.ts';
import type { Value } from './values.ts';

/** A planned expression. `variables` holds `self`, `oldSelf` and then the variables of the enclosing macros. */
export type Program = (variables: Value[], meter: Meter) => Value;

/** Arguments of the wrong type. The API server checks types first, so that can only be so if one was dynamic. */
export function mismatch(args: Value[], meter: Meter, what: string): never {
  return meter.sawDynamic || args.includes(null) ? runtimeError() : undecidable(`unsupported use of ${what}`);
}

export function truthOf(value: Value, meter: Meter): boolean {
  return typeof value === 'boolean' ? value : mismatch([value], meter, 'a condition');
}

/** `||` or `exists` if `decisive` is true, else `&&` or `all`. A decisive term outweighs an error in any other. */
export function junction(decisive: boolean, count: number, term: (index: number) => Value, meter: Meter): boolean {
  let failed = false;
  for (let index = 0; index < count; index++) {
    try {
      if (truthOf(term(index), meter) === decisive) return decisive;
    } catch (thrown) {
      meter.absorb(thrown);
      failed = true;
    }
  }
  return failed ? runtimeError() : !decisive;
}
