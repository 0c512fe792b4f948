import { FREE_FORM, object, version } from '../../support/crds.ts';
import { crdOf, findingsTable, keyedBy, list, STRING, UNSTORED } from '../../support/judge.ts';

const onDelete = (value) => object({ onDelete: { ...STRING, default: value } });
const showing = (value, fieldsV1, at = 'v1') => ({
  spec: { onDelete: value },
  metadata: { managedFields: [{ apiVersion: `example.com/${at}`, fieldsV1 }] },
});
const OWNED = { 'f:spec': { 'f:onDelete': {} } };
const changed = (path) => [`[default-changed] ${path}`];
const [KEEP, DESTROY, NONE] = [onDelete('Keep'), onDelete('Destroy'), onDelete()];
const disks = (item) => object({ disks: list(object({ name: STRING, ...item.properties }), keyedBy('name')) });
const twoDisks = (...owned) => ({
  spec: { disks: ['a', 'b'].map((name) => ({ name, onDelete: 'Keep' })) },
  metadata: {
    managedFields: owned.map((name) => ({
      apiVersion: 'example.com/v1',
      fieldsV1: { 'f:spec': { 'f:disks': { [`k:{"name":"${name}"}`]: { 'f:onDelete': {} } } } },
    })),
  },
});
const served = (schema, stored = KEEP) => crdOf([version('v1', stored), version('v1beta1', schema, UNSTORED)]);

findingsTable(
  [
    ['another default', KEEP, DESTROY, showing('Keep'), changed('spec.onDelete')],
    ['a default that goes', KEEP, NONE, showing('Keep'), changed('spec.onDelete')],
    ['a field that becomes free-form', KEEP, FREE_FORM, showing('Keep'), changed('spec.onDelete')],
    ['a list that becomes free-form', disks(KEEP), FREE_FORM, twoDisks('a'), changed('spec.disks[*].onDelete')],
    ['a default for a field that the object lacks', NONE, DESTROY, { spec: {} }, changed('spec.onDelete')],
    ['a default for a field that the object has', NONE, DESTROY, showing('Keep'), []],
    ['a default for a new field', object({}), DESTROY, { spec: {} }, []],
    ['an object without the parent', NONE, DESTROY, {}, []],
    ['a value of its own', KEEP, DESTROY, showing('Archive'), []],
    ['a value that a manager owns', KEEP, DESTROY, showing('Keep', OWNED), []],
    [
      'one that it owns at another version with the same schema',
      served(KEEP),
      served(KEEP, DESTROY),
      showing('Keep', OWNED, 'v1beta1'),
      [],
    ],
    [
      'one that it owns at a version with another schema',
      served(NONE),
      served(NONE, DESTROY),
      showing('Keep', OWNED, 'v1beta1'),
      changed('spec.onDelete'),
    ],
    ['one item of two is owned', disks(KEEP), disks(DESTROY), twoDisks('a'), changed('spec.disks[*].onDelete')],
    ['both items are owned', disks(KEEP), disks(DESTROY), twoDisks('a', 'b'), []],
    ['a version at which nothing is stored', served(KEEP), served(DESTROY), showing('Keep'), []],
  ],
  { also: ['default-changed'] },
);

const ATOMIC = { 'x-kubernetes-map-type': 'atomic' };
const appliedAt = (at) => ({
  spec: { onDelete: 'Keep' },
  metadata: { managedFields: [{ operation: 'Apply', apiVersion: `example.com/${at}`, fieldsV1: { 'f:spec': {} } }] },
});
const atomicGoing = [served({ ...KEEP, ...ATOMIC }), served({ ...NONE, ...ATOMIC })];

findingsTable(
  [
    [
      'an atomic value that is applied at a version that is not stored',
      ...atomicGoing,
      appliedAt('v1beta1'),
      changed('spec.onDelete at v1beta1'),
    ],
    ['one that is applied at another version', ...atomicGoing, appliedAt('v1'), []],
  ],
  { also: ['default-changed'] },
);
