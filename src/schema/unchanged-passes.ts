import { hasVariable, tokenize } from '../cel/tokens.ts';
import type { Schema, ValidationRule } from '../kube/types.ts';

/** Undefined where the text does not tell, or where the rule may end in an error. */
type Truth = boolean | undefined;

/** Each field that a rule tests with `has` doubles the cases, and a longer rule is not worth the search. */
const MAX_FIELDS = 6;
const MAX_TOKENS = 200;

/**
 * Whether a transition rule holds whenever `self` equals `oldSelf`, as `self == oldSelf` and
 * `!has(oldSelf.a) || has(self.a)` do. It is tried with every combination of the fields whose presence it tests.
 */
export function passesUnchanged({ rule, optionalOldSelf }: ValidationRule, { required = [] }: Schema): boolean {
  const written = rule.includes('oldSelf') && !optionalOldSelf ? tokenize(rule) : undefined;
  if (!written || written.length > MAX_TOKENS || !hasVariable(written, 'oldSelf')) return false;
  const tokens = written.map((token, at) => (token === 'oldSelf' && written[at - 1] !== '.' ? 'self' : token));
  const tested = [...new Set([...tokens.join('').matchAll(/has\((self[\w.]+)\)/g)].map(([, path = '']) => path))];
  if (tested.length > MAX_FIELDS) return false;
  const cases = Array.from({ length: 2 ** tested.length }, (_, bits) => tested.filter((_, at) => bits & (1 << at)));
  const always = ['self', ...required.map((field) => `self.${field}`)];
  return cases.every((present) => truthOf(tokens, [...always, ...present]) === true);
}

/** `present` has the paths that hold a value. */
function truthOf(tokens: string[], present: string[]): Truth {
  if (splitAt(tokens, '?').length > 1) return undefined;
  for (const [operator, decisive] of [
    ['||', true],
    ['&&', false],
  ] as const) {
    const operands = splitAt(tokens, operator);
    if (operands.length === 1) continue;
    const truths = operands.map((operand) => truthOf(operand, present));
    if (truths.includes(decisive)) return decisive;
    return truths.includes(undefined) ? undefined : !decisive;
  }
  for (const operator of ['==', '>=', '<=']) {
    const [left = [], right, ...more] = splitAt(tokens, operator);
    if (!right) continue;
    return more.length === 0 && left.join('') === right.join('') && hasValue(left, present) ? true : undefined;
  }
  return truthOfOperand(tokens, present);
}

function truthOfOperand(tokens: string[], present: string[]): Truth {
  const [first, ...rest] = tokens;
  if (first === '!') {
    const truth = truthOfOperand(rest, present);
    return truth === undefined ? undefined : !truth;
  }
  if (first === '(' && splitAt(rest, ')')[0]?.length === rest.length - 1) return truthOf(rest.slice(0, -1), present);
  const [, parent = '', field] = /^has\((self[\w.]*)\.(\w+)\)$/.exec(tokens.join('')) ?? [];
  return present.includes(parent) ? present.includes(`${parent}.${field}`) : undefined;
}

/** Whether the expression is a test, or a path that holds a value, or the size of one. */
function hasValue(tokens: string[], present: string[]): boolean {
  const path = tokens.join('').replace(/^size\((.*)\)$|^(.*)\.size\(\)$/, '$1$2');
  return present.includes(path) || truthOfOperand(tokens, present) !== undefined;
}

/** Splits where `separator` stands outside all brackets. */
function splitAt(tokens: string[], separator: string): string[][] {
  const parts: string[][] = [[]];
  let depth = 0;
  for (const token of tokens) {
    if (depth === 0 && token === separator) parts.push([]);
    else parts.at(-1)?.push(token);
    if ('([{'.includes(token)) depth++;
    if (')]}'.includes(token)) depth--;
  }
  return parts;
}
