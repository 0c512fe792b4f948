import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { parsePolicy } from '../../../src/verdict/policy/parse.ts';
import { decideOn, deleting } from '../../support/decisions.ts';

const HEAD = 'apiVersion: crd-keeper/v1\n';

test('a policy reads the same with a BOM, CRLF and comments, and as JSON', () => {
  const policy = { apiVersion: 'crd-keeper/v1', mode: 'warn', exceptions: [{ crds: ['*.a.io'], protectEmpty: true }] };
  expect(parsePolicy(`\uFEFF# Ours.\n---\n${stringify(policy)}`.replaceAll('\n', '\r\n'))).toEqual(policy);
  expect(parsePolicy(JSON.stringify(policy))).toEqual(policy);
});

test.each([
  ['', 'apiVersion is required'],
  ['apiVersion: v1', 'apiVersion must be crd-keeper/v1'],
  ['- a', 'the document must be object'],
  [`${HEAD}mode: audit`, 'mode must be enforce or warn'],
  [`${HEAD}rules: { object-deleted: warn }`, 'rules.object-deleted is not a known key'],
  [
    `${HEAD}exceptions: [{}, { rules: { fields-pruned: off } }]`,
    'exceptions[1].rules.fields-pruned must be deny or warn or ignore',
  ],
  [`${HEAD}exceptions: [{ crds: "*" }]`, 'exceptions[0].crds must be array'],
  [`${HEAD}approvals: { groups: [] }`, 'approvals.groups must NOT have fewer than 1 items'],
  [`${HEAD}approvals: { maxAge: 24 }`, 'approvals.maxAge must be a duration such as 30m, 24h or 7d'],
  [`${HEAD}approvals: { maxAge: 0s }`, 'approvals.maxAge must be more than zero'],
  [`${HEAD}mode: warn\nmode: enforce`, 'line 3: not valid YAML or JSON: duplicated mapping key'],
  [`${HEAD}${'#'.repeat(2 ** 20)}`, 'larger than 1 MiB'],
])('fault %# is named', (text, problem) => {
  expect(() => parsePolicy(text)).toThrow(problem);
});

test('a generated policy is refused with a message, or still protects', async () => {
  const key = fc.constantFrom(
    'mode',
    'rules',
    'exceptions',
    'approvals',
    'maxAge',
    'crds',
    'objects-deleted',
    '__proto__',
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.jsonValue({ maxDepth: 0 }),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(key, tie('value'), { maxKeys: 3 }),
    ),
  }));
  const noise = fc.string({ unit: fc.constantFrom(...'\n :-[]{}&*!|>"\'#a\t\0', 'mode', '<<') });
  const texts = fc.oneof(
    fc.dictionary(key, value, { minKeys: 1, maxKeys: 2 }).map((fields) => stringify(fields)),
    noise,
  );
  const outcome = async (text) => {
    try {
      return (await decideOn(deleting(), undefined, { policy: parsePolicy(HEAD + text) })).verdict;
    } catch (error) {
      return error.message;
    }
  };
  const protects = async (text) => expect(await outcome(text)).toMatch(/^deny$|^invalid policy: ./);
  await fc.assert(
    fc.asyncProperty(texts, async (text) => void (await protects(text))),
    { seed: 4, numRuns: 500 },
  );
});
