import { parseDate, parseDateTime, parseDuration } from '../kube/time.ts';
import type { Json, JsonObject, Schema } from '../kube/types.ts';
import type { Meter } from './cost.ts';
import { runtimeError, undecidable } from './errors.ts';
import { escapeName, unescapeName } from './names.ts';
import { type CelList, duration, type Mapping, type Value } from './values.ts';

const STRING: Schema = { type: 'string' };
const METADATA: Schema = { type: 'object', properties: { name: STRING, generateName: STRING } };
const resourceSchemas = new WeakMap<Schema, Schema>();

/** `schema` with the fields that a rule sees on every resource, declared or not. */
export function asResource(schema: Schema): Schema {
  let resource = resourceSchemas.get(schema);
  if (!resource) {
    const { apiVersion, kind, metadata } = schema.properties ?? {};
    const declared = [apiVersion, kind, metadata?.properties?.name, metadata?.properties?.generateName];
    // Only a schema that declares all four keeps its own idea of metadata.
    resource = declared.every((field) => field?.type === 'string')
      ? schema
      : { ...schema, properties: { ...schema.properties, apiVersion: STRING, kind: STRING, metadata: METADATA } };
    resourceSchemas.set(schema, resource);
  }
  return resource;
}

/** A field as a rule sees it. Lists and objects are views, whose members are converted when they are read. */
export function toValue(json: Json, schema: Schema, meter: Meter): Value {
  if (json === null) return schema.nullable ? null : runtimeError();
  if (schema['x-kubernetes-int-or-string']) {
    meter.sawDynamic = true;
    return typeof json === 'string' ? json : toInt(json);
  }
  if (!schema.type) return { kind: 'untyped', json };
  return (typeof json === 'object' ? toView(json, schema, meter) : toScalar(json, schema, meter)) ?? runtimeError();
}

function toView(json: Json[] | JsonObject, schema: Schema, meter: Meter): Value | undefined {
  if (Array.isArray(json)) return schema.type === 'array' ? new ListView(json, schema, meter) : undefined;
  if (schema.type !== 'object') return undefined;
  return new ObjectView(json, schema['x-kubernetes-embedded-resource'] ? asResource(schema) : schema, meter);
}

function toScalar(json: string | number | boolean, schema: Schema, meter: Meter): Value | undefined {
  if (schema.type === 'integer') return toInt(json);
  if (schema.type !== typeof json) return undefined;
  const parse = schema.format === undefined ? undefined : FORMATS.get(schema.format);
  if (!parse || typeof json !== 'string') return json;
  meter.work(100 + json.length * (schema.format === 'duration' ? 30 : 0.5));
  return parse(json);
}

function toInt(json: Json): bigint {
  if (!Number.isInteger(json)) return runtimeError();
  return Number.isSafeInteger(json) ? BigInt(json as number) : undecidable('an integer is too large to read exactly');
}

const FORMATS = new Map<string, (text: string) => Value | undefined>([
  ['date', (text) => ({ kind: 'timestamp', ...(parseDate(text) ?? runtimeError()) })],
  ['date-time', (text) => ({ kind: 'timestamp', ...(parseDateTime(text) ?? runtimeError()) })],
  ['duration', (text) => duration(parseDuration(text) ?? runtimeError())],
  ['byte', toBytes],
]);

/** Rules decode with the URL alphabet, although the format's check asks for the standard one. */
function toBytes(text: string): Uint8Array | undefined {
  const encoded = text.replace(/[\r\n]/g, '');
  return encoded.length % 4 === 0 && /^[\w-]*={0,2}$/.test(encoded) ? Buffer.from(encoded, 'base64url') : undefined;
}

class ListView implements CelList {
  readonly kind = 'list';
  readonly size: number;
  readonly schema: Schema;
  private readonly json: Json[];
  private readonly meter: Meter;

  constructor(json: Json[], schema: Schema, meter: Meter) {
    this.size = json.length;
    this.json = json;
    this.schema = schema;
    this.meter = meter;
  }

  at(index: number): Value {
    return toValue(this.json[index] as Json, this.schema.items ?? {}, this.meter);
  }
}

/** An object with `properties`, or a map with `additionalProperties`. */
export class ObjectView implements Mapping {
  readonly kind = 'map';
  readonly json: JsonObject;
  private readonly schema: Schema;
  private readonly meter: Meter;
  private cachedNames: string[] | undefined;

  constructor(json: JsonObject, schema: Schema, meter: Meter) {
    this.json = json;
    this.schema = schema;
    this.meter = meter;
  }

  /** The names in the JSON, including those that a rule cannot see. */
  get names(): string[] {
    if (!this.cachedNames) {
      this.cachedNames = Object.keys(this.json);
      this.meter.work(this.cachedNames.length * 10);
    }
    return this.cachedNames;
  }

  get size(): number {
    return this.names.length;
  }

  schemaOf(name: string): Schema | undefined {
    const { properties, additionalProperties } = this.schema;
    if (properties && Object.hasOwn(properties, name)) return properties[name];
    return typeof additionalProperties === 'object' ? additionalProperties : undefined;
  }

  has(key: Value): boolean {
    const name = this.nameOf(key);
    if (name === undefined) return false;
    // Even a test for presence fails on a value that cannot be converted. A large integer is present all the same.
    const value = this.json[name];
    const isLarge = Number.isInteger(value) && !Number.isSafeInteger(value);
    return isLarge ? this.schemaOf(name) !== undefined : this.get(key) !== undefined;
  }

  get(key: Value): Value | undefined {
    const name = this.nameOf(key);
    if (name === undefined) return undefined;
    const schema = this.schemaOf(name);
    return schema && toValue(this.json[name] as Json, schema, this.meter);
  }

  keys(): string[] {
    const visible = this.names.filter((name) => this.schemaOf(name));
    return this.isMap ? visible : visible.map(escapeName);
  }

  private get isMap(): boolean {
    return typeof this.schema.additionalProperties === 'object';
  }

  /** The name under which the JSON holds `key`. A null property is absent, but a null map entry is not. */
  private nameOf(key: Value): string | undefined {
    if (typeof key !== 'string') return runtimeError();
    const name = this.isMap ? key : unescapeName(key);
    if (name === undefined || !Object.hasOwn(this.json, name)) return undefined;
    return this.isMap || this.json[name] !== null ? name : undefined;
  }
}
