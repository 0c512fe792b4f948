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

export function isHook({ annotations }: ObjectMeta): boolean {
  return Boolean(annotations?.['helm.sh/hook']);
}

/** What Helm puts in the release's manifest, and so deletes once it is no longer there. `crds/` and hooks are not. */
export function inRelease(all: Found[]): Found[] {
  return all.filter(({ input, document }) => input.chartFolder === 'templates' && !isHook(writtenMetadata(document)));
}

export function documentsOf(all: Found[]): Document[] {
  return all.map(({ document }) => document);
}

export function namesOf(all: Found[]): Set<string> {
  return new Set(all.map(({ document }) => writtenMetadata(document).name));
}
