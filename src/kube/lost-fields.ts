import type { Fields } from './documents/document.ts';
import { isObject } from './json.ts';

/** The paths of what `whole` has and `pruned` lacks. List indexes are `[*]`. */
export function lostFields(whole: unknown, pruned: unknown, path = ''): string[] {
  if (Array.isArray(whole) && Array.isArray(pruned)) {
    return whole.flatMap((item, index) => lostFields(item, pruned[index], `${path}[*]`));
  }
  if (!isObject(whole) || !isObject(pruned)) return [];
  return Object.keys(whole).flatMap((key) => lostField(whole, pruned, key, path ? `${path}.${key}` : key));
}

function lostField(whole: Fields, pruned: Fields, key: string, path: string): string[] {
  return Object.hasOwn(pruned, key) ? lostFields(whole[key], pruned[key], path) : [path];
}
