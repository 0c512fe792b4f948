import { writersAt } from '../kube/crd.ts';
import type { MetadataCheck } from './check.ts';

/** Hits the objects whose `managedFields` name one of `versions`. */
export function writtenAt<Id extends string>(rule: Id, versions: string[]): MetadataCheck<Id> {
  return {
    needs: 'metadata',
    risks: versions.map((version) => ({ rule, version })),
    inspect: (metadata) =>
      versions
        .map((version) => ({ rule, version, writers: writersAt(metadata, version) }))
        .filter(({ writers }) => writers.length > 0),
  };
}
