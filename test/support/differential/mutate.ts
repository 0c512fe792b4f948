import {
  anySchema,
  EMBEDDED,
  INT_OR_STRING,
  isObject,
  NAMES,
  NUMBERS,
  objectSchema,
  PRESERVE,
  scalarSchema,
  valueFor,
} from './generate.ts';

const RULES = 'x-kubernetes-validations';
const LIST_TYPE = 'x-kubernetes-list-type';
const LIST_KEYS = 'x-kubernetes-list-map-keys';
const MAP_TYPE = 'x-kubernetes-map-type';
const SHAPE = ['type', 'properties', 'items', 'additionalProperties', INT_OR_STRING];

const fieldsOf = (node) => Object.keys(node.properties ?? {});
const celFields = (node) => fieldsOf(node).filter((name) => name !== '__proto__');
const setField = (node, name, schema) => Object.assign(node, { properties: { ...node.properties, [name]: schema } });
const addRule = (node, rule) =>
  Object.assign(node, { [RULES]: [...(node[RULES] ?? []), typeof rule === 'string' ? { rule } : rule] });

function replace(node, schema) {
  for (const key of Object.keys(node)) delete node[key];
  Object.assign(node, schema);
}

function toggle(node, key) {
  if (node[key]) delete node[key];
  else node[key] = true;
}

function removeField(c, node) {
  const name = c.pick(fieldsOf(node));
  delete node.properties?.[name];
  if (c.chance(70)) node.required = node.required?.filter((other) => other !== name);
}

function branch(c, node) {
  const name = c.pick(fieldsOf(node)) ?? 'a';
  const field = node.properties?.[name];
  if (!field || c.chance(55)) return { required: [name] };
  const inner = field.properties
    ? { required: [c.pick(fieldsOf(field)) ?? 'a'] }
    : c.pick([{ minLength: 2 }, { minimum: 2 }, { maxItems: 1 }]);
  return { properties: { [name]: inner } };
}

function combine(c, node, make) {
  const keyword = c.pick(['allOf', 'anyOf', 'oneOf', 'oneOf', 'not']);
  node[keyword] = keyword === 'not' ? make() : [make(), make()];
}

function objectRule(c, node) {
  const [x = 'a', y = 'b'] = [c.pick(celFields(node)), c.pick(celFields(node))];
  const type = node.properties?.[x]?.type;
  const test =
    { string: `self.${x} != 'x'`, integer: `self.${x} < 3`, array: `self.${x}.size() < 2` }[type] ??
    `self.${x} == self.${x}`;
  const transition = `has(self.${x}) && self.${x} == oldSelf.${x}`;
  return c.pick([
    `has(self.${x})`,
    `!has(self.${x}) || !has(self.${y})`,
    test,
    `!has(self.${x}) || ${test}`,
    transition,
  ]);
}

const ON_ANY = [
  (c, node) => replace(node, anySchema(c, 2)),
  (_, node) => toggle(node, 'nullable'),
  (c, node) => Object.assign(node, { default: valueFor(c, node) }),
  (c, node) => Object.assign(node, { default: valueFor(c, node) }),
  (c, node) =>
    Object.assign(node, { enum: Array.from({ length: 4 }, () => valueFor(c, { ...node, enum: undefined })) }),
  (c, node) => delete node[c.pick(Object.keys(node).filter((key) => !SHAPE.includes(key)))],
  (c, node) =>
    addRule(
      node,
      c.pick(['self == oldSelf', 'self != oldSelf', { rule: 'oldSelf.hasValue()', optionalOldSelf: true }]),
    ),
];

const ON_NUMBER = [
  (c, node) => Object.assign(node, { maximum: c.pick(NUMBERS), exclusiveMaximum: c.chance(30) }),
  (c, node) => Object.assign(node, { minimum: c.pick(NUMBERS), exclusiveMinimum: c.chance(30) }),
  (c, node) => Object.assign(node, { multipleOf: c.pick([2, 3, 0.1, 1.5]) }),
  (_, node) => Object.assign(node, { type: node.type === 'number' ? 'integer' : 'number' }),
  (c, node) => addRule(node, c.pick(['self < 3', 'self >= 1', '10 / int(self) > 2'])),
  (c, node) => combine(c, node, () => ({ [c.pick(['minimum', 'maximum'])]: c.below(4) })),
];

const ON_STRING = [
  (c, node) => Object.assign(node, { [c.pick(['minLength', 'maxLength'])]: c.below(5) }),
  (c, node) =>
    Object.assign(node, { pattern: c.pick(['^[a-z]*$', '(?i)^a', String.raw`\d`, String.raw`^\pL+$`, '^.{0,2}$']) }),
  (c, node) =>
    Object.assign(node, {
      format: c.pick(['date', 'date-time', 'duration', 'ipv4', 'hostname', 'byte', 'uri', 'other']),
    }),
  (c, node) =>
    addRule(node, c.pick(['self.size() < 3', "self.matches('^[a-z]+$')", "self in ['x', 'abc']", 'int(self) > 0'])),
  (c, node) => replace(node, c.pick([{ [INT_OR_STRING]: true }, scalarSchema(c)])),
];

const ON_LIST = [
  (_, node) => {
    // Only atomic objects may be the items of a set.
    if (node.items.type === 'object') node.items[MAP_TYPE] = 'atomic';
    Object.assign(node, { [LIST_TYPE]: 'set', [LIST_KEYS]: undefined });
  },
  (c, node) => Object.assign(node, { [c.pick(['minItems', 'maxItems'])]: c.below(3) }),
  (c, node) => Object.assign(node, { [LIST_TYPE]: c.pick(['set', 'atomic']), [LIST_KEYS]: undefined }),
  (c, node) => {
    const keys = [...new Set([c.pick(['name', ...fieldsOf(node.items)]), ...c.some(fieldsOf(node.items), 15)])];
    node.items.required = [...new Set([...(node.items.required ?? []), ...keys])];
    Object.assign(node, { [LIST_TYPE]: 'map', [LIST_KEYS]: keys });
  },
  (_, node) => toggle(node, PRESERVE),
  (c, node) => addRule(node, c.pick(['self.size() < 2', 'self[0] == self[0]', "self.all(i, i.name != 'x')"])),
];

const ON_OBJECT = [
  (_, node) => Object.assign(node, { [MAP_TYPE]: node[MAP_TYPE] === 'atomic' ? 'granular' : 'atomic' }),
  removeField,
  removeField,
  (c, node) => setField(node, c.pick(NAMES), anySchema(c, 2)),
  (c, node) => setField(node, c.pick(NAMES), { type: 'integer', default: c.below(3) }),
  (c, node) =>
    Object.assign(node, { required: [...new Set([...(node.required ?? []), c.pick(fieldsOf(node)) ?? 'a'])] }),
  (c, node) => Object.assign(node, { [c.pick(['minProperties', 'maxProperties'])]: c.below(4) }),
  (_, node) => toggle(node, PRESERVE),
  (_, node) => toggle(node, EMBEDDED),
  (c, node) =>
    replace(node, node.properties ? { type: 'object', additionalProperties: anySchema(c, 1) } : objectSchema(c, 1)),
  (c, node) => addRule(node, objectRule(c, node)),
  (c, node) => addRule(node, objectRule(c, node)),
  (c, node) => combine(c, node, () => branch(c, node)),
];

const ON_ROOT = [
  (c, node) => Object.assign(node, { required: c.some(fieldsOf(node)) }),
  (c, node) => combine(c, node, () => branch(c, node)),
  (c, node) => addRule(node, `has(self.spec.${c.pick(celFields(node.properties.spec)) ?? 'a'})`),
  (c, node) => addRule(node, c.pick(["self.metadata.name.endsWith('1')", 'has(self.status)'])),
  (c, node) =>
    setField(node, 'metadata', {
      type: 'object',
      properties: { name: { type: 'string', pattern: `[0-${c.below(9)}]$` } },
    }),
  (c, node) => delete node[c.pick([RULES, 'required', 'oneOf', 'anyOf', 'allOf', 'not'])],
];

const BY_TYPE = { object: ON_OBJECT, array: ON_LIST, string: ON_STRING, integer: ON_NUMBER, number: ON_NUMBER };

function nodesOf(node) {
  const children = [...Object.values(node.properties ?? {}), node.items, node.additionalProperties].filter(isObject);
  return [node, ...children.flatMap(nodesOf)];
}

function mutateOnce(c, root) {
  if (c.chance(7)) return c.pick(ON_ROOT)(c, root);
  const nodes = [root.properties.spec, root.properties.status].filter(isObject).flatMap(nodesOf);
  const defaulted = nodes.filter((node) => node.default !== undefined);
  if (defaulted.length > 0 && c.chance(12)) {
    const node = c.pick(defaulted);
    return Object.assign(node, { default: c.chance(70) ? valueFor(c, node) : undefined });
  }
  // Most nodes are scalars, but most of what can go wrong is in objects and lists.
  const containers = nodes.filter(({ type }) => type === 'object' || type === 'array');
  const node = c.pick(containers.length > 0 && c.chance(45) ? containers : nodes);
  const mutations = c.chance(25) ? ON_ANY : (BY_TYPE[node.type] ?? ON_ANY);
  // Replacing all of `spec` would hide every finer effect.
  return c.pick(node === root.properties.spec ? ON_OBJECT : mutations)(c, node);
}

/** A copy with one to three random edits. The API server may well refuse it. */
export function mutate(c, schema) {
  const copy = JSON.parse(JSON.stringify(schema));
  for (let edits = c.pick([1, 1, 2, 3]); edits > 0; edits--) mutateOnce(c, copy);
  return JSON.parse(JSON.stringify(copy));
}
