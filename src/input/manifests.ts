import { isDeepStrictEqual } from 'node:util';
import { InputError } from '../kube/documents/document.ts';
import { type Manifest, toManifest } from '../kube/documents/manifest.ts';
import type { ReleaseName } from '../kube/ownership.ts';
import { type Found, type InputContents, writtenMetadata } from './contents.ts';
import type { Origin } from './origin.ts';

/** A CRD that the change writes. */
export interface PlacedManifest extends Manifest, Origin {
  /** The upgrade that writes it along with the chart's other templates. */
  upgrade?: HelmUpgrade;
  /** Why it is written only if it does not exist yet. */
  createOnly?: string;
}

/** What a Helm release holds after the change. */
export interface HelmUpgrade {
  release: ReleaseName;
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

export function helmUpgrade(release: ReleaseName, { others }: InputContents): HelmUpgrade {
  return {
    release,
    otherTypes: new Set(others.map(({ document: { object } }) => `${object.apiVersion}/${object.kind}`)),
  };
}

/** Helm upgrades and deletes only these, and leaves those of `crds/` alone. */
export function templatedCrdsOf({ crds }: InputContents): Found[] {
  return crds.filter(({ input }) => input.chartFolder === 'templates');
}

export function namesOf(all: Found[]): Set<string> {
  return new Set(all.map(({ document }) => writtenMetadata(document).name));
}
