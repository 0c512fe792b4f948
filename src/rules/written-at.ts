import { writersAt } from '../kube/crd.ts';
import type { Hit, MetadataConcern } from './rule.ts';

/** Hits the objects whose `managedFields` name one of `versions`. */
export function writtenAt(versions: string[]): MetadataConcern {
  return {
    needs: 'metadata',
    risks: versions.map((version) => ({ version })),
    test: (metadata): Hit[] =>
      versions
        .map((version) => ({ version, writers: writersAt(metadata, version) }))
        .filter(({ writers }) => writers.length > 0),
  };
}
