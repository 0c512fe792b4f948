import type { Saved, SavedCopy } from '../../recovery/backup.ts';
import { type Dependents, dependentsSentences } from '../../recovery/dependents.ts';
import { count, type Line, noteLines } from '../shared/output.ts';

export interface DependentsJson {
  total: number;
  kinds: { kind: string; resource: string; count: number }[];
  unlisted: { resource: string; reason: 'forbidden' | 'unavailable' | 'failed' }[];
}

/** One of the `crds` of a `BackupResult`. */
export interface SavedJson {
  crd: string;
  path: string;
  version: string;
  objects: number;
  notes: string[];
  dependents?: DependentsJson;
}

export function dependentsJson({ total, kinds, unlisted }: Dependents): DependentsJson {
  return {
    total,
    kinds: kinds.map(({ kind, resource, count: amount }) => ({ kind, resource, count: amount })),
    unlisted: unlisted.map(({ resource, reason }) => ({ resource, reason })),
  };
}

export function savedJson({ crd, path, version, objects, notes, dependents }: SavedCopy & Partial<Saved>): SavedJson {
  return { crd, path, version, objects, notes, dependents: dependents && dependentsJson(dependents) };
}

/** A snapshot that is written out has no count of dependents. */
export function savedLines({ dependents, ...saved }: SavedCopy & Partial<Saved>): Line[] {
  return [savedLine(saved), ...noteLines([...saved.notes, ...(dependents ? dependentsSentences(dependents) : [])])];
}

function savedLine({ crd, objects, path }: SavedCopy): string {
  return `${crd}: saved with ${count(objects, 'object')} in ${path}`;
}
