/**
 * A dependent whose owner references were taken off keeps them in an annotation, which is set in the same write. So any
 * later restore of the owners can link it again, whichever copy that uses and wherever an earlier run was killed.
 */
import { objectName } from './crd.ts';
import { isObject } from './json.ts';
import type { ObjectMeta, OwnerReference } from './types.ts';

export const DETACHED_ANNOTATION = 'crd-keeper/detached';

/** It names its object, because annotations get copied: a Deployment's go to its ReplicaSets. */
export function detachedValue(metadata: ObjectMeta, ownerReferences: OwnerReference[]): string {
  return JSON.stringify({ object: objectName(metadata), ownerReferences });
}

/** An annotation that is damaged, or that was copied from another object, holds none. */
export function detachedReferences(metadata: ObjectMeta): OwnerReference[] {
  const value = metadata.annotations?.[DETACHED_ANNOTATION];
  if (value === undefined) return [];
  try {
    const { object, ownerReferences } = JSON.parse(value);
    return object === objectName(metadata) ? ownerReferences.filter(isReference) : [];
  } catch {
    return [];
  }
}

function isReference(value: unknown): boolean {
  const isSegment = (part: unknown): boolean => typeof part === 'string' && /^(?!\.{1,2}$)[^/%]+$/.test(part);
  if (!isObject(value) || typeof value.apiVersion !== 'string') return false;
  return [...value.apiVersion.split('/'), value.kind, value.name, value.uid].every(isSegment);
}
