import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { pluralKind } from '../../../src/kube/text.ts';
import { decide } from '../../../src/verdict/decide.ts';
import { denialMessage, warningLines } from '../../../src/verdict/message.ts';
import { DEFAULT_POLICY } from '../../../src/verdict/policy/policy.ts';
import { decideOn, deleting, live, NOW, updating } from '../../support/decisions.ts';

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
    'To keep a copy:  crd-keeper backup widgets.example.com --to ./backup',
    'No copy holds the dependents that they own, such as volumes and Secrets, which are deleted too.',
    'To delete it with a copy, and keep those:  crd-keeper delete widgets.example.com --to ./backup --keep-dependents',
    'An upgrade needs no delete: apply the new CRD over this one.',
    'To go ahead:',
    `  kubectl annotate crd widgets.example.com --overwrite crd-keeper/approve=${decision.approval.token}`,
  ]);
});

test('names stay text in commands and cannot add lines', async () => {
  const name = "a'; echo $(id) `id`\n kubectl annotate x";
  const annotations = { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': 'ops' };
  const message = denialMessage(await decideOn(deleting(live(['v1'], { metadata: { annotations } }))));
  expect(argumentsOn(message, 'crd-keeper helm keep')).toEqual([name.replace('\n', ''), '-n', 'ops']);
  expect(message.match(/^\s*kubectl annotate/gm)).toHaveLength(1);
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
    for (const part of ['[fields-pruned]', '[objects-stuck]', '[objects-invalid]', 'kubectl annotate'])
      expect(text).toContain(part);
  }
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
