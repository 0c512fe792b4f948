import { isObject, own } from '../kube/json.ts';
import type { CrdVersion, Json, JsonObject } from '../kube/types.ts';

type Scale = NonNullable<CrdVersion['subresources']>['scale'];

/** A field that the scale subresource reads. The API server checks it on every write, without ratcheting. */
export interface ScaleField {
  path: string[];
  reason: string;
  accepts(value: Json): boolean;
}

const REPLICAS = {
  reason: 'is not a replica count, which the scale subresource needs',
  accepts: (value: Json) => typeof value === 'number' && Number.isInteger(value) && value >= 0 && value < 2 ** 31,
};
const SELECTOR = {
  reason: 'is not a string, which the scale subresource needs',
  accepts: (value: Json) => typeof value === 'string',
};
const DEMANDS = [
  ['specReplicasPath', REPLICAS],
  ['statusReplicasPath', REPLICAS],
  ['labelSelectorPath', SELECTOR],
] as const;

export function newScaleFields(before: Scale, after: Scale): ScaleField[] {
  return DEMANDS.flatMap(([key, demand]) => {
    const path = after?.[key];
    return path && path !== before?.[key] ? [{ ...demand, path: path.split('.').slice(1) }] : [];
  });
}

export function failsScale(object: JsonObject, { path, accepts }: ScaleField): boolean {
  let value: Json | undefined = object;
  for (const key of path) {
    if (value === null || value === undefined) return false;
    if (!isObject(value)) return true;
    value = own(value, key);
  }
  return value !== undefined && !accepts(value);
}
