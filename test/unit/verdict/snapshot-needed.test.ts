import { expect, test } from 'vitest';
import { decide } from '../../../src/verdict/decide.ts';
import { NOTHING_FOUND } from '../../../src/verdict/report.ts';
import { deleting, live, NOW, updating } from '../../support/decisions.ts';

const FAILED = { failure: 'there is no room' };
const waiving = (rule) => ({ waivers: [{ crds: ['*'], rules: [rule], until: '2100-01-01', reason: 'Retired' }] });
const found = (rule) => ({ findings: rule ? [{ rule, count: 1, samples: [] }] : [], checked: 1, total: rule ? 1 : 0 });
const approved = (token) => deleting(live(['v1'], { metadata: { annotations: { 'crd-keeper/approve': token } } }));
const decideWith = (change, report, policy, snapshot) =>
  decide(change, report, {
    policy: { apiVersion: 'crd-keeper/v1', ...policy },
    user: {},
    now: NOW,
    real: true,
    snapshot,
  });

const UPDATE = updating(live(), live(['v1', 'v2']));

test.for([
  ['a waived delete', deleting(), found('objects-deleted'), waiving('objects-deleted'), 'deny'],
  ['a waived update', UPDATE, found('fields-pruned'), waiving('fields-pruned'), 'deny'],
  ['the delete of an emptied CRD', deleting(), found(), {}, 'deny'],
  ['the same in warn mode', deleting(), found(), { mode: 'warn' }, 'warn'],
  ['the same where the rule only warns', deleting(), found(), { rules: { 'objects-deleted': 'warn' } }, 'warn'],
  ['the same under best-effort', deleting(), found(), { snapshots: 'best-effort' }, 'warn'],
  ['a loss that is only warned about', UPDATE, found('minor-fields-pruned'), {}, 'warn'],
  ['a changed default', UPDATE, found('default-changed'), {}, 'warn'],
  ['the same under required', UPDATE, found('default-changed'), { snapshots: 'required' }, 'deny'],
  ['a precaution, even under required', UPDATE, NOTHING_FOUND, { snapshots: 'required' }, 'warn'],
])('with no snapshot, %s', ([, change, report, policy, verdict]) => {
  expect(decideWith(change, report, policy, FAILED).verdict).toBe(verdict);
});

test('only an approval of its own goes ahead without a snapshot, and none is offered while waiting would do', () => {
  const report = found('objects-deleted');
  const first = approved(decideWith(deleting(), report).approval.token);
  expect(decideWith(first, report, {}, { ...FAILED, retry: true })).toEqual(
    expect.not.objectContaining({ approval: expect.anything() }),
  );
  const { verdict, approval } = decideWith(first, report, {}, FAILED);
  expect([verdict, approval.withoutSnapshot]).toEqual(['deny', true]);

  const second = approved(approval.token);
  expect(decideWith(second, report, {}, FAILED).verdict).toBe('approved');
  expect(decideWith(second, report, { snapshots: 'required' }, FAILED).verdict).toBe('deny');
  expect(decideWith(second, found(), { exceptions: [{ approvals: 'none' }] }, FAILED).verdict).toBe('deny');
});
