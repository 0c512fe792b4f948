import { messageOf } from '../util/errors.ts';
import { renderKustomization } from './kustomize.ts';
import { type ManifestSet, readManifests } from './manifests.ts';
import { type Input, listFiles, readInputs } from './read-input.ts';
import { passedOverNotes, unrenderedNotes } from './unchecked.ts';

/** The CRDs in what `-f` and `-k` name. */
export async function fileManifests(paths: string[], kustomizations: string[]): Promise<ManifestSet> {
  const listing = await listFiles(paths);
  const unrendered = unrenderedNotes(listing);
  async function* inputs(): AsyncGenerator<Input> {
    yield* readInputs(listing.files);
    for (const folder of new Set(kustomizations)) yield renderKustomization(folder);
  }
  try {
    const read = await readManifests(inputs());
    return { ...read, notes: [...unrendered, ...passedOverNotes(listing), ...read.notes] };
  } catch (error) {
    // A kustomization's patch, read on its own, looks like a CRD with parts missing.
    throw new Error([messageOf(error), ...unrendered.slice(0, 1)].join('; '));
  }
}
