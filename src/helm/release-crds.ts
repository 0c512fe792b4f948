import type { Document } from '../kube/documents/document.ts';
import { type Manifest, toManifest } from '../kube/documents/manifest.ts';
import { folderCrds, templatedCrds } from './contents.ts';
import { decodeRelease, type Secret } from './release.ts';

/** A larger release would not fit in the heap of the scan thread, which reads it. */
const MAX_BYTES = 12 * 2 ** 20;

export interface ReleaseCrds {
  /** Helm applies these with the release. */
  templated: Manifest[];
  /** These are in `crds/`. */
  folder: Manifest[];
}

/** Everything that the preflight takes from a release. */
export async function readReleaseCrds(secret: Secret): Promise<ReleaseCrds> {
  const release = await decodeRelease(secret, MAX_BYTES);
  return {
    templated: templatedCrds(release).map((crd) => read(crd, true)),
    folder: folderCrds(release).map((crd) => read(crd, false)),
  };
}

/** The fault is not passed on, because it may quote the release. */
function read(document: Document, templated: boolean): Manifest {
  try {
    return toManifest(document, templated);
  } catch {
    throw new Error('the stored release holds a CRD that is not valid');
  }
}
