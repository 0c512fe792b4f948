import { describe, expect, test } from 'vitest';
import { decide, losesData, rulesSureToDeny, waiversUsed } from '../../../src/verdict/decide.ts';
import { warningLines } from '../../../src/verdict/message.ts';
import { narrowestWaivers, waiversYaml } from '../../../src/verdict/narrowest-waiver.ts';
import { parsePolicy } from '../../../src/verdict/policy/parse.ts';
import { gapOver, NOTHING_FOUND, StillChecking } from '../../../src/verdict/report.ts';
import { object, objectOf, version, withVersions } from '../../support/crds.ts';
import { decideOn, deleting, live, NOW, UNREADABLE, updating } from '../../support/decisions.ts';
import { list, STRING } from '../../support/judge.ts';

const CRD = 'widgets.example.com';
const waiver = (rule, fields) => ({
  crds: [CRD],
  rules: [rule],
  until: '2027-02-01',
  reason: 'Change 4711',
  ...fields,
});
const under = (...waivers) => ({ policy: { waivers } });
const denied = ({ rulings }) =>
  rulings.filter(({ action }) => action === 'deny').map(({ rule, path, version }) => path ?? version ?? rule);

const FIELDS = { foo: STRING, foobar: STRING, on: STRING, ports: list(object({ name: STRING })) };
const withFields = (fields) => withVersions(live(), [version('v1', object(fields))]);
const pruning = updating(withFields(FIELDS), withFields({ ports: list(object({})) }));
const HOLDER = [objectOf(live(), 'a', { spec: { foo: 'x', foobar: 'y', ports: [{ name: 'z' }] } })];
const dropping = updating(live(['v1', 'v1beta1', 'v1alpha1']), live(['v1']));

describe('a waiver', () => {
  test.each([
    [{}, []],
    [{ crds: ['*.example.com'] }, []],
    [{ crds: ['gadgets.example.com'] }, ['v1beta1', 'v1alpha1']],
    [{ rules: ['fields-pruned'] }, ['v1beta1', 'v1alpha1']],
    [{ versions: ['v1beta1'] }, ['v1alpha1']],
    [{ versions: ['v1'] }, ['v1beta1', 'v1alpha1']],
    [{ paths: ['spec'] }, ['v1beta1', 'v1alpha1']],
  ])('of dropped versions with %j leaves %j denied', async (fields, left) => {
    expect(denied(await decideOn(dropping, [], under(waiver('served-version-dropped', fields))))).toEqual(left);
  });

  test.each([
    [{ paths: ['spec'] }, []],
    [{ paths: ['spec.foo'] }, ['spec.foobar', 'spec.ports[*].name']],
    [{ paths: ['spec.foobar', 'spec.ports'] }, ['spec.foo']],
    [{ paths: ['spec.foo.below', 'spec.ports[*].name'] }, ['spec.foo', 'spec.foobar']],
    [{ versions: ['v1'] }, []],
    [{ versions: ['v2'], paths: ['spec'] }, ['spec.foo', 'spec.foobar', 'spec.ports[*].name']],
  ])('of lost fields with %j leaves %j denied', async (fields, left) => {
    expect(denied(await decideOn(pruning, HOLDER, under(waiver('fields-pruned', fields)))).sort()).toEqual(left);
  });

  test.each([
    ['2027-02-01', '2027-02-01T23:59:59Z', 'warn'],
    ['2027-02-01', '2027-02-02T00:00:00Z', 'deny'],
    ['2027-02-01T18:00:00+02:00', '2027-02-01T15:59:59Z', 'warn'],
    ['2027-02-01T18:00:00+02:00', '2027-02-01T16:00:00Z', 'deny'],
  ])('until %s, at %s, gives %s', async (until, now, verdict) => {
    const circumstances = { ...under(waiver('objects-deleted', { until })), now: Date.parse(now) };
    expect((await decideOn(deleting(), undefined, circumstances)).verdict).toBe(verdict);
  });

  test('leaves a loss a loss, and gives its reason on one line', async () => {
    const decision = await decideOn(deleting(), undefined, under(waiver('objects-deleted', { reason: 'One\ntwo\n' })));
    expect(losesData(decision)).toBe(true);
    expect(warningLines(decision)).toEqual([expect.stringMatching(/^waived until 2027-02-01 \(One two\): deleting /)]);
  });

  test('is not used by a change that is denied all the same', async () => {
    const partial = waiver('served-version-dropped', { versions: ['v1beta1'] });
    expect(waiversUsed(await decideOn(dropping, [], under(partial)))).toEqual([]);
  });

  test('lifts protectEmpty', async () => {
    const policy = { protectEmpty: true, waivers: [waiver('objects-deleted')] };
    const decision = await decideOn(deleting(), [], { policy });
    expect([decision.verdict, losesData(decision)]).toEqual(['warn', false]);
  });

  test('keeps a scan going past the hits that it lifts', () => {
    const rules = rulesSureToDeny(CRD, { ...under(waiver('fields-pruned')), user: {}, now: NOW });
    expect(rules).toContain('objects-stuck');
    expect(rules).not.toContain('fields-pruned');
  });
});

describe('objects that cannot be read', () => {
  test.each([
    ['a delete that is waived', deleting(), waiver('objects-deleted'), 'warn', true],
    ['a delete under another waiver', deleting(), waiver('fields-pruned'), 'deny', true],
    ['a delete under a waiver of that', deleting(), waiver('check-incomplete'), 'warn', true],
    ['fields of which only some are waived', pruning, waiver('fields-pruned', { paths: ['spec.foo'] }), 'deny', true],
    [
      'an unserved version that is waived',
      updating(live(['v1', 'v1beta1']), live(['v1', '-v1beta1'])),
      waiver('served-version-dropped', { versions: ['v1beta1'] }),
      'warn',
      false,
    ],
  ])('and %s', async (_, change, one, verdict, loses) => {
    const decision = await decideOn(change, UNREADABLE, under(one));
    expect([decision.verdict, losesData(decision)]).toEqual([verdict, loses]);
  });

  test('yet are waited for, even under a waiver of check-incomplete', () => {
    const report = { ...NOTHING_FOUND, gap: gapOver([{ rule: 'fields-pruned' }], new StillChecking()) };
    const circumstances = { ...under(waiver('check-incomplete')), user: {}, now: NOW };
    expect(decide(pruning, report, circumstances).verdict).toBe('deny');
  });
});

describe('the narrowest waiver', () => {
  async function printedFor(...args) {
    const printed = waiversYaml(narrowestWaivers(await decideOn(...args), NOW));
    return parsePolicy(`apiVersion: crd-keeper/v1\n${printed.replace(/reason: .*/g, 'reason: Reviewed')}`).waivers;
  }

  test.each([
    ['a delete', deleting(), HOLDER, [{ rules: ['objects-deleted'] }]],
    ['dropped versions', dropping, [], [{ versions: ['v1beta1'] }, { versions: ['v1alpha1'] }]],
    ['lost fields', pruning, HOLDER, [{ versions: ['v1'], paths: ['spec.foo', 'spec.foobar', 'spec.ports[*].name'] }]],
  ])('for %s lifts it', async (_, change, objects, expected) => {
    const waivers = await printedFor(change, objects);
    expect(waivers).toMatchObject(expected.map((fields) => ({ crds: [CRD], until: '2027-01-31', ...fields })));
    expect((await decideOn(change, objects, under(...waivers))).verdict).toBe('warn');
  });

  test('does not lift the loss of a field that no object had', async () => {
    const later = [...HOLDER, objectOf(live(), 'b', { spec: { on: 'x' } })];
    expect(denied(await decideOn(pruning, later, under(...(await printedFor(pruning, HOLDER)))))).toEqual(['spec.on']);
  });

  test('is offered in warn mode, and not for a harm that is unknown', async () => {
    expect(await printedFor(deleting(), HOLDER, { policy: { mode: 'warn' } })).toHaveLength(1);
    expect(await printedFor(deleting(), UNREADABLE)).toEqual([]);
  });
});
