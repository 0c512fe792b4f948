import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { compileRule, objectBudget } from '../../src/cel/rule.ts';
import { CEL_GROUPS } from '../support/cel-cases.ts';
import { object } from '../support/crds.ts';

const string = { type: 'string' };
const list = (items, rest = {}) => ({ type: 'array', items, ...rest });
const numbers = (length) => Array.from({ length }, (_, index) => index);

const SCHEMA = object({
  secret: string,
  text: string,
  n: list({ type: 'integer' }),
  hosts: list(string),
  big: { type: 'integer' },
  port: { 'x-kubernetes-int-or-string': true },
  reals: list({ type: 'number' }, { 'x-kubernetes-list-type': 'set' }),
  free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
});
const VALUE = {
  secret: 'hunter2',
  text: 'a'.repeat(500_000),
  n: numbers(1000),
  hosts: numbers(500).map((index) => `host-${index}.eu-west-1.example.com`),
  big: 2 ** 60,
  port: 80,
  reals: [1.5],
};

const run = (rule, value = VALUE, budget = objectBudget()) =>
  compileRule({ rule }, SCHEMA, false).evaluate(value, undefined, budget);
const unknown = (reason) => ({ result: 'unknown', reason: expect.stringContaining(reason) });

describe.each([
  ['self.secret.shout()', 'unsupported function .shout()'],
  ['self.secret.trim(1) == 1', 'unsupported function .trim()'],
  ['self.port == 80 && self.secret.startsWith([1])', 'unsupported overload .startsWith(string, list)'],
  ['self.secret.indexOf(1) == 1', 'unsupported overload .indexOf(string, int)'],
  ['authorizer == 1', 'unknown name authorizer'],
  ['self.`a-b` == 1', 'unsupported syntax'],
  ['google.protobuf.Duration{seconds: 1} == 1', 'unsupported syntax'],
  ['self.big > 0', 'too large to read exactly'],
  ['self.reals == self.reals', 'sets of other than'],
  ["'%.2f'.format([1.5]) == ''", 'format()'],
  ["format.uri().validate(self.secret).value()[0] == ''", 'error message'],
  ['timestamp(0).getHours(self.secret) == 0', 'time zone'],
  ["[duration('1s')].filter(d, false).sum() == duration('0s')", 'sum of an empty list'],
  ["isURL('http://[a]')", 'brackets'],
  ["isQuantity('1e999999999')", 'too large'],
  ['self.n.all(a, self.n.all(b, self.n.all(c, true)))', 'cost limit'],
])('the gap in %s', (gap, reason) => {
  test.each([
    '$',
    '($) || true',
    '($) && false',
    '($) != true',
    '1 / 0 == 1 || ($)',
    '[1, 2].exists(x, x == 2 || ($))',
    '[1, 2].all(x, x == 1 && ($))',
    'optional.none().orValue($)',
  ])('is unknown in %s', (context) => {
    const outcome = run(context.replace('$', () => gap));
    expect(outcome).toEqual(unknown(reason));
    expect(outcome.reason).not.toContain(VALUE.secret);
  });
});

const doubling = (seed, step) => `[${seed}]${`.map(x, ${step})`.repeat(60)}`;

test.each([
  ['a doubling string', `${doubling("'a'", 'x + x')}.size() == 1`, 'cost limit'],
  ['a doubling list', `${doubling('[1]', 'x + x')}.size() == 1`, 'cost limit'],
  ['doubling bytes', `${doubling("b'a'", 'x + x')}.size() == 1`, 'cost limit'],
  ['a comparison of shared lists', `${doubling('1', '[x, x]')}.all(x, x == x)`, 'cost limit'],
  ['a flattening of shared lists', `${doubling('1', '[x, x]')}.flatten(99).size() > 0`, 'cost limit'],
  ['a squaring replacement', "self.text.replace('a', self.text) == ''", 'cost limit'],
  ['a long separator', "self.hosts.join(self.text) == ''", 'cost limit'],
  ['a long range', 'lists.range(1000000000000).size() > 0', 'cost limit'],
  ['a slow search', "self.text.indexOf(self.text.substring(250000) + 'b') == 0", 'cost limit'],
  ['a wide pattern', "self.text.matches('(a?){1000}b')", 'cost limit'],
  ['a search that restarts', "self.text.findAll('a*b|a').size() > 0", 'cost limit'],
  ['many patterns', "self.n.all(x, !''.matches('a{999}' + string(x)))", 'cost limit'],
  ['many errors', 'self.n.all(a, self.n.all(b, self.free == 1))', 'cost limit'],
  ['wide ranges in either case', `''.matches(r'(?i)${'[A-\\x{1e000}]'.repeat(100)}')`, 'too large'],
  ['a huge pattern', `''.matches('${'(ab){1000}'.repeat(100)}')`, 'too large'],
  ['a pattern from the object', "''.matches(self.text)", 'too large'],
  ['deep brackets', `${'('.repeat(500)}true${')'.repeat(500)}`, 'nested too deeply'],
  ['a long chain', `${'1 + '.repeat(1000)}1 > 0`, 'nested too deeply'],
  ['many tokens', `${'true && '.repeat(5000)}true`, 'too long'],
  ['a long literal', `'${'a'.repeat(1_000_000)}' == ''`, 'too long'],
])('%s is given up', (_, rule, reason) => {
  expect(run(rule)).toEqual(unknown(reason));
});

test.each([
  'self.hosts.all(h, h.matches(r"^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?[.])+[a-z]{2,63}$"))',
  'self.hosts.slice(0, 150).all(a, self.hosts.exists_one(b, a == b))',
  'self.n.map(x, x + 1).sum() > 0',
  "self.text.substring(400000).matches('^a+$') && size(self.text) > 0",
  String.raw`self.hosts[0].matches(r'^[\p{L}\p{Z}\p{N}_.:/=+@-]{0,256}$')`,
  'has(self.big)',
])('%s is within the limit', (rule) => {
  expect(run(rule)).toEqual({ result: 'pass' });
});

test('has() fails on an integer where a string is declared', () => {
  expect(run('has(self.secret)', { secret: 1 })).toEqual({ result: 'fail', error: true });
  expect(run('has(self.big)', { big: 1 })).toEqual({ result: 'pass' });
});

test("an object's rules share one allowance, which one rule cannot use up", () => {
  const budget = objectBudget();
  const endless = 'self.n.all(a, self.n.all(b, self.n.all(c, true)))';
  run(endless, VALUE, budget);
  expect(run('true', VALUE, budget)).toEqual({ result: 'pass' });
  for (let count = 0; count < 5; count++) run(endless, VALUE, budget);
  expect(run('true', VALUE, budget)).toEqual(unknown('cost limit'));
});

test('a rule costs the same whether or not it is cached', () => {
  const budgets = [objectBudget(), objectBudget()];
  for (const budget of budgets) run("self.secret.matches('^never seen before$')", VALUE, budget);
  expect(budgets[0].remaining).toBeLessThan(objectBudget().remaining);
  expect(budgets[1].remaining).toBe(budgets[0].remaining);
});

test('only the fields that a rule names are read', () => {
  const value = Object.defineProperty({ secret: 'a' }, 'n', { enumerable: true, get: () => expect.unreachable() });
  expect(run("self.secret == 'a'", value)).toEqual({ result: 'pass' });
});

test('data too deep to compare is unknown', () => {
  const nested = () => ({ free: numbers(100_000).reduce((inner) => ({ inner }), {}) });
  const rule = compileRule({ rule: 'self == oldSelf' }, SCHEMA, false);
  expect(rule.evaluate(nested(), nested(), objectBudget()).result).toBe('unknown');
});

test.each([
  ['self == oldSelf', true],
  ['[?oldSelf].size() == 1', true],
  ['oldSelf.shout()', true],
  ["self.oldSelf == 'oldSelf' && self.?oldSelf.hasValue() // oldSelf", false],
])('whether %s uses oldSelf is %s', (rule, expected) => {
  expect(compileRule({ rule }, SCHEMA, false).usesOldSelf).toBe(expected);
});

test('no value, however ill-typed, breaks the evaluator', () => {
  const cases = CEL_GROUPS.flatMap(({ schema, value, cases }) => cases.map((rule) => ({ schema, value, rule })));
  const property = fc.property(fc.constantFrom(...cases), fc.jsonValue(), fc.nat(), (sample, junk, pick) => {
    const { schema, value, rule } = sample;
    const keys = typeof value === 'object' && value ? Object.keys(value) : [];
    const spoiled =
      keys.length > 0 ? Object.assign(structuredClone(value), { [keys[pick % keys.length]]: junk }) : junk;
    expect(compileRule(rule, schema, false).evaluate(spoiled, value, objectBudget()).reason).not.toBe(
      'the evaluator failed',
    );
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
