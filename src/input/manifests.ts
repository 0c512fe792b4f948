import { isDeepStrictEqual } from 'node:util';
import { type Document, InputError } from '../kube/documents/document.ts';
import { type Manifest, toManifest } from '../kube/documents/manifest.ts';
import type { ReleaseName } from '../kube/ownership.ts';
import type { ObjectMeta } from '../kube/types.ts';
import { type Found, type InputContents, writtenMetadata } from './contents.ts';
import type { Origin } from './origin.ts';

/** A CRD that the change writes. */
export interface PlacedManifest extends Manifest, Origin {
  /** The upgrade that writes it along with the chart's other templates. */
  upgrade?: HelmUpgrade;
  /** Why it is written only if it does not exist yet. */
  createOnly?: string;
}

/** A CRD that the change no longer holds. It is not validated, so that a change may repair one that was not valid. */
export interface RemovedCrd extends Origin {
  name: string;
  /** Absent if only the cluster knows of it. */
  document?: Document;
  /** Why the tool that applies the change leaves this CRD in the cluster, if it does. */
  whyKept?(live: ObjectMeta): string | undefined;
}

/** What a Helm release holds after the change. */
export interface HelmUpgrade {
  release: ReleaseName;
  origin: Origin;
  /** The CRDs in its manifest before the change, if that could be read. */
  held?: Set<string>;
  templatedCrds: Set<string>;
  /** The `apiVersion` and `kind` of everything else, as in `example.com/v1/Widget`. */
  otherTypes: Set<string>;
}

/** Each CRD once. */
export function manifestsOf(crds: Found[], originOf: (crd: Found) => Origin): PlacedManifest[] {
  const manifests = new Map<string, PlacedManifest>();
  for (const found of crds) {
    const manifest = placedManifest(found, originOf(found));
    const { name } = manifest.crd.metadata;
    const earlier = manifests.get(name);
    if (!earlier) manifests.set(name, manifest);
    else if (!isDeepStrictEqual(earlier.crd.spec, manifest.crd.spec)) {
      throw new InputError(found.document, `${name} is also at ${earlier.source}, with another spec`);
    }
  }
  return [...manifests.values()];
}

export function placedManifest({ input, document }: Found, origin: Origin): PlacedManifest {
  return { ...toManifest(document, input.chartFolder === 'templates'), ...origin, inChart: Boolean(input.chartFolder) };
}

export function helmUpgrade(release: ReleaseName, { crds, others }: InputContents, origin: Origin): HelmUpgrade {
  return {
    release,
    origin,
    templatedCrds: namesOf(crds.filter(({ input }) => input.chartFolder === 'templates')),
    otherTypes: new Set(others.map(({ document: { object } }) => `${object.apiVersion}/${object.kind}`)),
  };
}

export function namesOf(all: Found[]): Set<string> {
  return new Set(all.map(({ document }) => writtenMetadata(document).name));
}
