import { expect, test } from 'vitest';
import { moveEntries } from '../../src/kube/managed-fields.ts';

const entry = (apiVersion, fieldsV1, rest = {}) => ({
  manager: 'm',
  operation: 'Update',
  apiVersion,
  fieldsV1,
  ...rest,
});

test("one manager's updates at two versions become one entry that owns both sets of fields", () => {
  const entries = [
    entry('g/v1', { 'f:spec': { 'f:a': {}, 'f:map': {} } }, { time: '2026-02-01T00:00:00Z' }),
    entry('g/v2', { 'f:spec': { 'f:a': {}, 'f:map': { 'f:key': {} } } }, { time: '2026-01-01T00:00:00Z' }),
  ];
  expect(moveEntries(entries, 'g/v2')).toEqual([
    entry('g/v2', { 'f:spec': { 'f:a': {}, 'f:map': { '.': {}, 'f:key': {} } } }, { time: '2026-02-01T00:00:00Z' }),
  ]);
});

test('other managers, operations, subresources and kept versions stay apart', () => {
  const others = [{}, { manager: 'n' }, { operation: 'Apply' }, { subresource: 'status' }];
  const at = (apiVersion) => [...others.map((rest) => entry(apiVersion, {}, rest)), entry('g/v3', {})];
  expect(moveEntries(at('g/v1'), 'g/v2', ['g/v3'])).toEqual(at('g/v2'));
});
