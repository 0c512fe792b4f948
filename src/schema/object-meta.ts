import { isObject, own } from '../kube/json.ts';
import type { Json, JsonObject } from '../kube/types.ts';

type IsValid = (value: Json) => boolean;

const isString = (value: Json | undefined): value is string => typeof value === 'string';
const isTime: IsValid = (value) =>
  isString(value) && /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.test(value);
const isStringMap: IsValid = (value) => isObject(value) && Object.values(value).every((v) => v === null || isString(v));
const listOf =
  (test: IsValid): IsValid =>
  (value) =>
    Array.isArray(value) && value.every(test);

const FIELDS: Record<string, IsValid> = {
  name: isString,
  generateName: isString,
  namespace: isString,
  selfLink: isString,
  uid: isString,
  resourceVersion: isString,
  generation: Number.isInteger,
  creationTimestamp: isTime,
  deletionTimestamp: isTime,
  deletionGracePeriodSeconds: Number.isInteger,
  labels: isStringMap,
  annotations: isStringMap,
  ownerReferences: listOf(isObject),
  finalizers: listOf(isString),
  managedFields: listOf(isObject),
};

/** An embedded resource's metadata keeps only ObjectMeta's fields, and those only with the right type. */
export function isMetadataField(key: string, value: Json): boolean {
  const test = own(FIELDS, key);
  return test !== undefined && (value === null || test(value));
}

const LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const NAME = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

function isQualifiedName(text: string): boolean {
  const [name = '', prefix, ...extra] = text.split('/').reverse();
  if (extra.length > 0 || !NAME.test(name)) return false;
  if (prefix === undefined) return true;
  return prefix.length <= 253 && prefix.split('.').every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part));
}

const isLabel = ([key, value]: [string, Json]): boolean => isQualifiedName(key) && (!value || NAME.test(`${value}`));
const isOwner: IsValid = (owner) => ['apiVersion', 'kind', 'name', 'uid'].every((key) => (owner as JsonObject)[key]);

/** Each test is given a value that passed `isMetadataField`. */
const VALID: Record<string, IsValid> = {
  name: (name) => !/^\.\.?$|[/%]/.test(name as string),
  generateName: (prefix) => !/[/%]/.test(prefix as string),
  namespace: (namespace) => LABEL.test(namespace as string),
  generation: (generation) => (generation as number) >= 0,
  labels: (labels) => Object.entries(labels as JsonObject).every(isLabel),
  annotations: (annotations) =>
    Object.keys(annotations as JsonObject).every((key) => isQualifiedName(key.toLowerCase())),
  finalizers: listOf((name) => isQualifiedName(name as string)),
  ownerReferences: listOf(isOwner),
};

/** The parts of an embedded resource that the API server refuses, each as a path below it. */
export function invalidResourceFields({ apiVersion, kind, metadata }: JsonObject): string[][] {
  const invalid: string[][] = [];
  if (!isString(apiVersion) || !apiVersion || apiVersion.split('/').length > 2) invalid.push(['apiVersion']);
  if (!isString(kind) || !/^[a-z]/i.test(kind) || !LABEL.test(kind.toLowerCase())) invalid.push(['kind']);
  if (!isObject(metadata)) return (metadata ?? null) === null ? invalid : [...invalid, ['metadata']];
  for (const [key, isValid] of Object.entries(VALID)) {
    const value = metadata[key];
    if (value && isMetadataField(key, value) && !isValid(value)) invalid.push(['metadata', key]);
  }
  return invalid;
}
