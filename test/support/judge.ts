import { expect, test } from 'vitest';
import { plan } from '../../src/impact/plan.ts';
import { DEFAULT_ACTIONS } from '../../src/rules/all.ts';
import { evaluate } from '../../src/verdict/evaluate.ts';
import { FREE_FORM, object, objectOf, version, widgets } from './crds.ts';

const SCHEMA_RULES = ['fields-pruned', 'objects-stuck', 'minor-fields-pruned', 'objects-invalid', 'not-evaluated'];

/** What the analysis of the schemas has to check about an update. */
export const checksOf = (before, after) => plan({ type: 'update', before, after });

/** The findings of the rules about schemas. `read` gives the objects as they read at a version. */
export async function judge(before, after, read, { kubernetes, also = [] } = {}) {
  const ignored = Object.keys(DEFAULT_ACTIONS).filter((id) => ![...SCHEMA_RULES, ...also].includes(id));
  const source = {
    count: async () => ({ total: read().length, sample: read() }),
    async *pages(_, reading) {
      yield { objects: read(reading.version) };
    },
  };
  const { findings, gap } = await evaluate({ type: 'update', before, after, kubernetes }, source, { ignored });
  if (gap) throw new Error(gap.cause);
  return findings.filter(({ rule }) => !ignored.includes(rule));
}

export const STRING = { type: 'string' };
export const INTEGER = { type: 'integer' };
export const WEBHOOK = { conversion: { strategy: 'Webhook' } };
export const UNSTORED = { storage: false };
export const UNSERVED = { storage: false, served: false };

export const list = (items, rest = {}) => ({ type: 'array', items, ...rest });
export const keyedBy = (...keys) => ({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': keys });
export const mapOf = (additionalProperties, rest = {}) => ({ type: 'object', additionalProperties, ...rest });
export const open = (properties, rest = {}) => object(properties, { ...FREE_FORM, ...rest });
export const rules = (...all) => ({ 'x-kubernetes-validations': all.map((rule) => (rule.rule ? rule : { rule })) });
export const writtenAt = (...versions) => ({
  managedFields: versions.map((name) => ({ apiVersion: `example.com/${name}` })),
});

/** A CRD with these versions. `stored` is its status.storedVersions. */
export function crdOf(versions, { stored, ...spec } = {}) {
  return {
    ...widgets(versions, { group: 'example.com', ...spec }),
    ...(stored && { status: { storedVersions: stored, conditions: [{ type: 'Established', status: 'True' }] } }),
  };
}

/** A CRD whose one version has this root schema. */
export const rooted = (openAPIV3Schema, rest = {}) =>
  crdOf([version('v1', undefined, { schema: { openAPIV3Schema }, ...rest })]);

/** A table may give a CRD, or only the schema of its `spec`. */
export const asCrd = (given) => (given.kind ? given : crdOf([version('v1', given)]));

export const summary = ({ rule, path, version, reason }) =>
  [`[${rule}]`, path, version && `at ${version}`, reason].filter(Boolean).join(' ');

function deepFreeze(root) {
  const pending = [root];
  for (const value of pending)
    if (typeof value === 'object' && value) pending.push(...Object.values(Object.freeze(value)));
  return root;
}

/** Rows are [name, before, after, the object's fields or a function of the version, every finding]. */
export function findingsTable(rows, options) {
  test.each(rows)('%s', async (_, before, after, fields, expected) => {
    const [from, to] = deepFreeze([asCrd(before), asCrd(after)]);
    const read = (at) => [
      deepFreeze(objectOf(from, 'a', { at, ...(typeof fields === 'function' ? fields(at) : fields) })),
    ];
    expect((await judge(from, to, read, options)).map(summary).sort()).toEqual(expected.toSorted());
  });
}
