import { isObject } from '../json.ts';
import type { Shape } from './crd-shape.ts';
import type { Fields } from './document.ts';

export interface Faults {
  /** Called with the path of each field that the shape lacks. The field is dropped. */
  unknown(path: string): void;
  mistyped(path: string, expected: string): never;
}

const EXPECTED = {
  string: 'text (quote it)',
  number: 'a number',
  boolean: 'true or false',
  list: 'a list',
  map: 'a map',
  struct: 'a map',
};

/** A copy of `value` as it is after the API server has decoded and encoded it. */
export function conform(value: unknown, shape: Shape, path: string, faults: Faults): unknown {
  switch (shape.type) {
    case 'any':
      return value;
    case 'list':
      if (!Array.isArray(value)) break;
      return value.map((item, index) => conform(item ?? zero(shape.of), shape.of, `${path}[${index}]`, faults));
    case 'map':
      if (!isObject(value)) break;
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [
          key,
          conform(item ?? zero(shape.of), shape.of, `${path}.${key}`, faults),
        ]),
      );
    case 'struct':
      if (isObject(value)) return conformFields(value, shape.fields, path, faults);
      if (typeof value === shape.or) return value;
      break;
    default:
      if ((typeof value === 'bigint' ? 'number' : typeof value) === shape.type) return value;
  }
  return faults.mistyped(path, EXPECTED[shape.type]);
}

function conformFields(value: Fields, fields: Record<string, Shape>, path: string, faults: Faults): Fields {
  const result: Fields = {};
  for (const [name, field] of Object.entries(value)) {
    const shape = Object.hasOwn(fields, name) ? fields[name] : undefined;
    if (!shape) faults.unknown(`${path}.${name}`);
    if (!shape || field === null || field === undefined) continue;
    const conformed = conform(field, shape, `${path}.${name}`, faults);
    if (shape.keep || !isEmpty(conformed)) result[name] = conformed;
  }
  return result;
}

/** What a null in a list or a map is decoded as. */
function zero({ type }: Shape): unknown {
  if (type === 'struct') return {};
  return type === 'string' ? '' : null;
}

function isEmpty(value: unknown): boolean {
  return !value || (typeof value === 'object' && Object.keys(value).length === 0);
}
