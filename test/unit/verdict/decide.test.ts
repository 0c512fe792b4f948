import { describe, expect, test } from 'vitest';
import { changeDigest } from '../../../src/kube/change.ts';
import { CLEANUP_FINALIZER } from '../../../src/kube/crd.ts';
import { nextUsedApprovals, openApproval } from '../../../src/verdict/approval.ts';
import { object, version, withVersions } from '../../support/crds.ts';
import { decideOn, deleting, live, NOW, UNREADABLE, updating, widget, writtenBy } from '../../support/decisions.ts';

const verdict = async (...args) => (await decideOn(...args)).verdict;
const lenient = (match) => ({ exceptions: [{ ...match, mode: 'warn' }] });

test.each([
  ['the default, even for an administrator', {}, { groups: ['system:masters'] }, 'deny'],
  ['a rule set to warn', { rules: { 'objects-deleted': 'warn' } }, {}, 'warn'],
  ['a rule set to ignore', { rules: { 'objects-deleted': 'ignore' } }, {}, 'allow'],
  ['a pattern across dots', lenient({ crds: ['*.com'] }), {}, 'warn'],
  ['several stars', lenient({ crds: ['w*s.*.com'] }), {}, 'warn'],
  ['a dot, which is no wildcard', lenient({ crds: ['widgets.example.c.m'] }), {}, 'deny'],
  ['a pattern whose ends overlap', lenient({ crds: ['widgets.example*example.com'] }), {}, 'deny'],
  ['a part of the name', lenient({ crds: ['example.com'] }), {}, 'deny'],
  ['the right user', lenient({ crds: ['*'], users: ['CORP\\ci'] }), { username: 'CORP\\ci' }, 'warn'],
  ['another user', lenient({ crds: ['*'], users: ['ci'] }), { username: 'ci2', groups: ['ci'] }, 'deny'],
  ['a group', lenient({ groups: ['ci'] }), { groups: ['a', 'ci'] }, 'warn'],
  ['the first match only', { exceptions: [{ crds: ['widgets.*'] }, { mode: 'warn' }] }, {}, 'deny'],
  ['an exception to warn mode', { mode: 'warn', exceptions: [{ crds: ['*'], mode: 'enforce' }] }, {}, 'deny'],
])('a delete under %s', async (_, policy, user, expected) => {
  expect(await verdict(deleting(), undefined, { policy, user })).toBe(expected);
});

test.each([
  [{ 'objects-deleted': 'ignore' }, 'allow'],
  [{ 'objects-deleted': 'warn' }, 'warn'],
  [{ 'check-incomplete': 'warn' }, 'warn'],
  [{ 'fields-pruned': 'ignore' }, 'deny'],
])('an incomplete check under %o gives %s', async (rules, expected) => {
  expect(await verdict(deleting(), UNREADABLE, { policy: { rules } })).toBe(expected);
});

test.each([
  ['unused', ['v2', '-v1'], [widget('a', writtenBy('m', 'v2'))], 'warn'],
  ['used', ['v2', '-v1'], [widget('a', writtenBy('m', 'v1'))], 'deny'],
  ['unreadable', ['v2', '-v1'], UNREADABLE, 'deny'],
  ['last', ['-v2', '-v1'], [], 'deny'],
])('servedVersions: in-use on a version that is %s', async (_, after, objects, expected) => {
  const change = updating(live(['v2', 'v1']), live(after));
  expect(await verdict(change, objects, { policy: { servedVersions: 'in-use' } })).toBe(expected);
});

describe('an approval', () => {
  const approved = (token) => deleting(live(['v1'], { metadata: { annotations: { 'crd-keeper/approve': token } } }));
  const HOUR = 3_600_000;

  test('keeps its form, since users store it', async () => {
    expect((await decideOn(deleting())).approval.token).toBe('delete.9cbba6f55afcfcd007c5369b.2027-01-02T00:00:00Z');
  });

  test('lasts for maxAge, covers an incomplete check, and falls with a shorter maxAge', async () => {
    const change = approved((await decideOn(deleting())).approval.token);
    expect(await verdict(change, undefined, { now: NOW + 24 * HOUR - 1 })).toBe('approved');
    expect(await verdict(change, UNREADABLE)).toBe('approved');
    expect((await decideOn(change, undefined, { now: NOW + 24 * HOUR })).approval.state).toBe('absent');
    expect((await decideOn(change, undefined, { policy: { approvals: { maxAge: '1h' } } })).approval.state).toBe(
      'too-long',
    );
  });

  test('of a delete is used up by it, and is not mentioned while the CRD terminates', async () => {
    const { before } = approved((await decideOn(deleting())).approval.token);
    expect(openApproval(before, {}, NOW)).toMatchObject({ operation: 'delete', expiry: NOW + 24 * HOUR });
    const terminating = (...finalizers) =>
      live(['v1'], { metadata: { ...before.metadata, deletionTimestamp: '2027-01-01T00:00:00Z', finalizers } });
    const change = updating(terminating(CLEANUP_FINALIZER), terminating());
    expect((await decideOn(change)).approval.state).toBe('absent');
    expect(openApproval(change.before, {}, NOW)).toBeUndefined();
  });

  test('of an update is listed as used until no replica can take it for unexpired', async () => {
    const at = (names, annotations) => live(names, { metadata: { annotations } });
    const { token } = (await decideOn(updating(at(['v2', 'v1']), at(['v2'])))).approval;
    const set = { 'crd-keeper/approve': token };
    expect(nextUsedApprovals(updating(at(['v2', 'v1']), at(['v2', 'v1'], set)), NOW)).toBeUndefined();
    expect(nextUsedApprovals(updating(at(['v2', 'v1'], set), at(['v2'])), NOW)).toBe(token);
    // A rollback records what the update itself did not.
    expect(nextUsedApprovals(updating(at(['v2'], set), at(['v2', 'v1'], set)), NOW)).toBe(token);

    const again = updating(at(['v2', 'v1'], { ...set, 'crd-keeper/used-approvals': token }), at(['v2'], set));
    const { approval } = await decideOn(again);
    expect(approval.state).toBe('absent');
    expect(approval.token).not.toBe(token);
    expect(nextUsedApprovals(again, NOW + 24 * HOUR + 60_000)).toBe(token);
    expect(nextUsedApprovals(again, NOW + 25 * HOUR)).toBeUndefined();
  });

  test.each([
    ['the top-level approvers', [{ crds: ['*'] }], { groups: ['platform'] }],
    ['those too, under a maxAge of its own', [{ crds: ['*'], approvals: { maxAge: '1h' } }], { groups: ['platform'] }],
    ["only the exception's", [{ crds: ['*'], approvals: { users: ['ann'] } }], { users: ['ann'] }],
    ['nobody', [{ crds: ['*'], approvals: 'none' }], undefined],
    ['nobody, by empty lists', [{ crds: ['*'], approvals: { users: [], groups: [] } }], undefined],
    ["nobody, past a caller's own exception", [{ users: ['ci'] }, { crds: ['*'], approvals: 'none' }], undefined],
  ])('may be set by %s', async (_, exceptions, approvers) => {
    const policy = { approvals: { groups: ['platform'] }, exceptions };
    const { approval } = await decideOn(deleting(), undefined, { policy, user: { username: 'ci' } });
    expect(approval?.approvers).toEqual(approvers);
  });

  test.each(['true', '', 'delete', 'delete.000000000000000000000000.2027-01-01T01:00:00Z'])(
    'is not given by %j',
    async (token) => {
      expect(await verdict(approved(token))).toBe('deny');
    },
  );

  const to = (spec, rest = {}) =>
    changeDigest(updating(live(), withVersions(live(['v1'], rest), [version('v1', spec)])));

  test('does not depend on how a manifest spells the spec', () => {
    const names = { plural: 'widgets', kind: 'Widget', singular: 'widget', listKind: 'WidgetList' };
    const spelled = to(
      { nullable: false, required: [], properties: {}, type: 'object' },
      { names, conversion: { strategy: 'None' } },
    );
    expect(spelled).toBe(to({ type: 'object' }));
  });

  test('depends on every value that means something', () => {
    const flag = (rest) => object({ a: { type: 'boolean', ...rest } });
    const specs = [
      flag(),
      flag({ default: false }),
      flag({ enum: [false] }),
      flag({ enum: [true] }),
      flag({ maxLength: 0 }),
    ];
    const named = ['default', 'enum', 'properties'].map((key) => object({ [key]: {} }));
    const digests = [...specs, ...named, object({}), object({}, { additionalProperties: false })].map((spec) =>
      to(spec),
    );
    expect(new Set(digests).size).toBe(digests.length);
  });
});
