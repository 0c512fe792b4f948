import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { pluralKind } from '../../../src/kube/text.ts';
import { decide } from '../../../src/verdict/decide.ts';
import { denialMessage, helmDenialWarnings, warningLines } from '../../../src/verdict/message.ts';
import { DEFAULT_POLICY } from '../../../src/verdict/policy/policy.ts';
import { PLACEHOLDER_REASON } from '../../../src/verdict/waivers.ts';
import { decideOn, deleting, live, NOW, UNREADABLE, updating } from '../../support/decisions.ts';

const deciding = (findings, crd = live()) =>
  decide(updating(crd, crd), { findings, checked: 1 }, { policy: DEFAULT_POLICY, user: {}, now: NOW });

/** The arguments that a shell finds in the command on this line. */
function argumentsOn(message, program) {
  const [, rest] = message.match(new RegExp(`${program} (.*)$`, 'm'));
  return execFileSync('sh', ['-c', `printf '%s\\n' ${rest}`], { encoding: 'utf8' })
    .trimEnd()
    .split('\n');
}

test('a denial has the consequence, the safe way and the approval', async () => {
  const decision = await decideOn(deleting());
  expect(denialMessage(decision).split('\n')).toEqual([
    'deleting widgets.example.com would destroy 1 Widget (default/a) [objects-deleted]',
    'An upgrade needs no delete. To delete it with a copy:  crd-keeper delete widgets.example.com --to ./backup',
    'To go ahead:',
    `  kubectl annotate crd widgets.example.com --overwrite crd-keeper/approve=${decision.approval.token}`,
  ]);
});

test('a GitOps tool is offered the waiver before the approval, if a waiver can lift the denial', async () => {
  const lines = denialMessage(await decideOn(deleting()), { fromGit: true }).split('\n');
  expect(lines.at(-3)).toMatch(/waiver.*: {2}crd-keeper status widgets.example.com --print-waiver$/);
  expect(denialMessage(await decideOn(deleting(), UNREADABLE), { fromGit: true })).not.toContain('waiver');
});

test('a waiver with the placeholder lifts nothing, the denial says so, and other waivers still count', async () => {
  const waiver = (reason) => ({ crds: ['*'], rules: ['objects-deleted'], until: '2999-01-01', reason });
  const under = (...reasons) => decideOn(deleting(), undefined, { policy: { waivers: reasons.map(waiver) } });
  expect(denialMessage(await under(PLACEHOLDER_REASON))).toContain('lifts nothing while its reason is the placeholder');
  expect((await under(PLACEHOLDER_REASON, 'Change 4711')).verdict).toBe('warn');
});

test.each([
  ['a full stop', (token) => `${token}.`, 'the full stop at its end'],
  ['a quotation mark', (token) => `${token}"`, 'not a token'],
  ['its end cut off', (token) => token.slice(0, -4), 'not a token'],
])('an approval with %s is refused, and one that is already set is named', async (_, spoil, words) => {
  const { token } = (await decideOn(deleting())).approval;
  const annotated = live(['v1'], { metadata: { annotations: { 'crd-keeper/approve': spoil(token) } } });
  expect(denialMessage(await decideOn(updating(live(), annotated)))).toMatch(new RegExp(`${words}.*approval-refused`));
  expect(denialMessage(await decideOn(deleting(annotated)))).toContain('is not a token as it was printed');
});

test('names stay text in commands and cannot add lines', async () => {
  const name = "a'; echo $(id) `id`\n kubectl annotate x";
  const annotations = { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': 'ops' };
  const warnings = helmDenialWarnings(await decideOn(deleting(live(['v1'], { metadata: { annotations } }))), {}, true);
  expect(argumentsOn(warnings.join('\n'), 'crd-keeper helm keep')).toEqual([name.replace('\n', ''), '-n', 'ops']);
  expect(warnings.filter((line) => line.includes('\n'))).toEqual([]);
});

test('the word that makes tools delete a CRD never appears, and commands still work', () => {
  const crd = live(['v1'], { metadata: { name: 'immutables.example.com' } });
  const decision = deciding([{ rule: 'fields-pruned', path: 'spec.isImmutable', count: 1, samples: [] }], crd);
  expect([denialMessage(decision), ...warningLines(decision)].join()).not.toMatch(/immutable/i);
  expect(argumentsOn(denialMessage(decision), 'kubectl annotate crd')[0]).toBe('immutables.example.com');
});

test('many findings crowd out neither a rule nor the approval, and fit in the warnings', () => {
  const pruned = Array.from({ length: 90 }, (_, i) => ({ rule: 'fields-pruned', path: `spec.${'x'.repeat(150)}${i}` }));
  const findings = [...pruned, { rule: 'objects-stuck', reason: 'fails\nthe rule' }, { rule: 'objects-invalid' }];
  const decision = deciding(findings.map((finding) => ({ ...finding, count: 1, samples: ['a'] })));
  const warnings = warningLines(decision);
  for (const text of [denialMessage(decision), warnings.join()]) {
    for (const part of ['[fields-pruned]', '[objects-stuck]', '[objects-invalid]']) expect(text).toContain(part);
  }
  expect(denialMessage(decision)).toContain('kubectl annotate');
  expect(denialMessage(decision)).toContain('and 72 more');
  expect(warnings.join('').length).toBeLessThan(4096);
  expect(warnings.filter((line) => line.includes('\n') || !/\[[a-z-]+\]/.test(line))).toEqual([]);
});

test.each([
  ['NetworkPolicy', 'networkpolicies', 'NetworkPolicies'],
  ['HTTPRoute', 'httproutes', 'HTTPRoutes'],
  ['Redis', 'redis', 'Redis'],
])('the plural of %s', (kind, plural, expected) => {
  expect(pluralKind({ spec: { names: { kind, plural } } })).toBe(expected);
});
