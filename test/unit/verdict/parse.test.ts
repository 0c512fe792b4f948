import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { policyTextOf } from '../../../src/cluster/policy-source.ts';
import { parsePolicy } from '../../../src/verdict/policy/parse.ts';
import { decideOn, deleting } from '../../support/decisions.ts';

const HEAD = 'apiVersion: crd-keeper/v1\n';
const WAIVER = { crds: ['*'], rules: ['fields-pruned'], until: '2027-02-01', reason: 'Change 4711' };
const waiver = (fields) => HEAD + stringify({ waivers: [{ ...WAIVER, ...fields }] });

test('a policy reads the same with a BOM, CRLF and comments, and as JSON', () => {
  const policy = { apiVersion: 'crd-keeper/v1', mode: 'warn', exceptions: [{ crds: ['*.a.io'], protectEmpty: true }] };
  expect(parsePolicy(`\uFEFF# Ours.\n---\n${stringify(policy)}`.replaceAll('\n', '\r\n'))).toEqual(policy);
  expect(parsePolicy(JSON.stringify(policy))).toEqual(policy);
});

test.each([
  ['protectEmpty: yes\nshowObjectNames: Off', { protectEmpty: true, showObjectNames: false }],
  ['---\n# Nothing.\n---', {}],
  [
    'exceptions: [&a { mode: warn }, { <<: *a, mode: enforce }]',
    { exceptions: [{ mode: 'warn' }, { mode: 'enforce' }] },
  ],
  ['exceptions: [&a { mode: warn }, { mode: enforce, <<: *a }]', { exceptions: [{ mode: 'warn' }, { mode: 'warn' }] }],
])('%j is read as kubectl reads a manifest', (text, fields) => {
  expect(parsePolicy(HEAD + text)).toEqual({ apiVersion: 'crd-keeper/v1', ...fields });
});

test('names that release 0.1.0 took without quotes are still names', () => {
  expect(parsePolicy(`${HEAD}approvals: { groups: [no, 1_000] }`).approvals.groups).toEqual(['no', '1_000']);
});

test('a ConfigMap that was made from a UTF-16 file is read', () => {
  const binaryData = { 'policy.yaml': Buffer.from(`\uFEFF${HEAD}mode: warn`, 'utf16le').toString('base64') };
  expect(parsePolicy(policyTextOf({ metadata: {}, binaryData })).mode).toBe('warn');
});

test.each(['2027-02-01', '2027-02-01T18:00:00Z', '2027-02-01T18:00:00+02:00'])('until: %s needs no quotes', (until) => {
  const text = `${HEAD}waivers: [{ crds: [a], rules: [fields-pruned], reason: b, until: ${until} }]`;
  expect(parsePolicy(text).waivers[0].until).toBe(until);
});

test.each([
  [waiver({ until: undefined }), 'waivers[0].until is required'],
  [waiver({ until: '2027-02-30' }), 'waivers[0].until must be a date such as'],
  [waiver({ until: '01/02/2027' }), 'waivers[0].until must be a date such as'],
  [waiver({ reason: ' ' }), 'waivers[0].reason must be text that says why'],
  [waiver({ reason: 4711 }), 'waivers[0].reason must be text: put it in quotes'],
  [waiver({ rules: ['*'] }), 'waivers[0].rules[0] is "*", which is not the id of a rule'],
  [waiver({ rules: ['snapshot-failed'] }), 'is snapshot-failed, which cannot be waived'],
  [waiver({ versions: [] }), 'waivers[0].versions must NOT have fewer than 1 items'],
  [waiver({ versions: ['example.com/v1'] }), 'waivers[0].versions[0] must be the name of a version'],
  [waiver({ paths: ['.spec.foo'] }), 'waivers[0].paths[0] must be a field as a denial names it'],
  [waiver({ path: ['spec.foo'] }), 'waivers[0].path is not a known key'],
  [`${HEAD}exceptions: [{ approvals: false }]`, 'exceptions[0].approvals must be none, or have users'],
  [`${HEAD}exceptions: [{ users: [ci], approvals: { users: [ann] } }]`, 'exceptions[0].approvals can only be none'],
  [`${HEAD}---\nmode: warn`, 'line 3: there must be only one document'],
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
