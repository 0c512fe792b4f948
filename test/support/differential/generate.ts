import fc from 'fast-check';

/** Repeatable choices from one of fast-check's seeded streams. */
export function chooser(seed) {
  const [stream] = fc.sample(fc.infiniteStream(fc.noBias(fc.nat())), { seed, numRuns: 1 });
  const below = (limit) => stream.next().value % limit;
  return {
    below,
    chance: (percent) => below(100) < percent,
    pick: (list) => list[below(list.length)],
    some: (list, percent = 50) => list.filter(() => below(100) < percent),
  };
}

// Few names and values, so that constraints, keys and duplicates often meet.
export const NAMES = ['a', 'b', 'c', 'name', 'toString', '__proto__'];
export const STRINGS = ['', 'x', 'abc', 'ABC', 'é😀', '10.0.0.1', '2024-02-29', '2024-02-29T10:00:00Z', '5m', 'a.io'];
export const INTEGERS = [-1, 0, 1, 2, 3, 4, 10];
export const NUMBERS = [...INTEGERS, 0.3, 1.5, 2.5];
export const PRESERVE = 'x-kubernetes-preserve-unknown-fields';
export const EMBEDDED = 'x-kubernetes-embedded-resource';
export const INT_OR_STRING = 'x-kubernetes-int-or-string';

export const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

export function scalarSchema(c) {
  const type = c.pick(['string', 'string', 'integer', 'integer', 'number', 'boolean', undefined]);
  return type ? { type } : { [INT_OR_STRING]: true };
}

export function objectSchema(c, depth) {
  const names = [...new Set([c.pick(NAMES.slice(0, 4)), ...c.some(NAMES.slice(0, 4)), ...c.some(NAMES.slice(4), 12)])];
  return { type: 'object', properties: Object.fromEntries(names.map((name) => [name, anySchema(c, depth - 1)])) };
}

function keyedList(c, depth) {
  const items = objectSchema(c, depth);
  items.properties.name = { type: 'string' };
  const keys = { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] };
  return c.chance(50) ? { type: 'array', items } : { type: 'array', items: { ...items, required: ['name'] }, ...keys };
}

const CONTAINERS = [
  objectSchema,
  objectSchema,
  keyedList,
  keyedList,
  (c, depth) => ({ ...objectSchema(c, depth), [PRESERVE]: true }),
  (c, depth) => ({ type: 'array', items: anySchema(c, depth - 1) }),
  (c) => ({ type: 'array', items: scalarSchema(c), ...(c.chance(30) && { 'x-kubernetes-list-type': 'set' }) }),
  (c, depth) => ({ type: 'object', additionalProperties: anySchema(c, depth - 1) }),
  (c) =>
    c.pick([
      { type: 'object', [PRESERVE]: true },
      { [PRESERVE]: true },
      { type: 'object', additionalProperties: true },
    ]),
  (c, depth) => ({ ...objectSchema(c, depth), [EMBEDDED]: true }),
];

export function anySchema(c, depth) {
  const schema = depth > 0 && c.chance(55) ? c.pick(CONTAINERS)(c, depth) : scalarSchema(c);
  return c.chance(10) ? { ...schema, nullable: true } : schema;
}

export function rootSchema(c) {
  const properties = {
    spec: objectSchema(c, 3),
    ...(c.chance(c.subresources ? 90 : 30) && { status: objectSchema(c, 1) }),
  };
  return { type: 'object', properties };
}

function freeValue(c, depth) {
  const kind = c.below(depth > 0 ? 7 : 4);
  if (kind < 4) return c.pick([STRINGS, STRINGS, NUMBERS, [true, null]][kind]);
  if (kind === 4) return [freeValue(c, depth - 1)];
  return Object.fromEntries(c.some(NAMES, 30).map((name) => [name, freeValue(c, depth - 1)]));
}

function resourceFields(c, isValid) {
  const metadata = c.pick([{ name: 'x' }, { labels: { a: 'b' } }]);
  if (isValid) return { apiVersion: 'v1', kind: 'Pod', ...(c.chance(70) && { metadata }) };
  const odd = c.pick([
    metadata,
    { name: 'x', extra: 1 },
    { name: 'a/b' },
    { labels: { 'a b': 'c' } },
    { name: c.mistyped },
  ]);
  return {
    apiVersion: c.pick(['v1', 'v1', 'a/b/c', c.mistyped]),
    kind: c.pick(['Pod', 'Pod', 'no good']),
    metadata: odd,
  };
}

function objectValue(c, schema) {
  const { properties = {}, required = [], additionalProperties } = schema;
  const fields = Object.keys(properties)
    .filter((name) => required.includes(name) || c.chance(name === 'spec' ? 95 : 70))
    .map((name) => [name, valueFor(c, properties[name])]);
  const others = additionalProperties || schema[PRESERVE] ? c.some(NAMES, 30) : [];
  const other = () => (isObject(additionalProperties) ? valueFor(c, additionalProperties) : freeValue(c, 2));
  const resource = schema[EMBEDDED] || (schema[PRESERVE] && c.chance(30)) ? resourceFields(c, schema[EMBEDDED]) : {};
  const extra = others.filter((name) => !Object.hasOwn(properties, name)).map((name) => [name, other()]);
  return { ...resource, ...Object.fromEntries([...extra, ...fields]) };
}

const within = (values, low = -Infinity, high = Infinity, size = (value) => value) => {
  const fitting = values.filter((value) => size(value) >= low && size(value) <= high);
  return fitting.length > 0 ? fitting : values;
};

/** A value of the right shape that often, but not always, meets the schema's constraints. */
export function valueFor(c, schema) {
  if (schema.nullable && c.chance(30)) return null;
  if (schema.enum) return c.pick(schema.enum);
  if (schema[INT_OR_STRING]) return c.pick(c.pick([INTEGERS, STRINGS]));
  switch (schema.type) {
    case 'object':
      return objectValue(c, schema);
    case 'array':
      return Array.from({ length: c.pick(within([0, 1, 2, 2, 3], schema.minItems, schema.maxItems)) }, () =>
        valueFor(c, schema.items),
      );
    case 'string':
      return c.pick(within(STRINGS, schema.minLength, schema.maxLength, (text) => text.length));
    case 'boolean':
      return c.chance(50);
    case undefined:
      return freeValue(c, 2);
    default:
      return c.pick(within(schema.type === 'integer' ? INTEGERS : NUMBERS, schema.minimum, schema.maximum));
  }
}
