import { isCrd } from '../kube/documents/crd.ts';
import { decodeText } from '../kube/documents/decode.ts';
import type { Document } from '../kube/documents/document.ts';
import { parseDocuments } from '../kube/documents/parse.ts';
import { FLUX_NAME, fluxOwner, type ReleaseName } from '../kube/ownership.ts';
import type { ObjectMeta } from '../kube/types.ts';
import type { Release } from './release.ts';

/** Cuts a manifest where Helm does. Joined again, the parts are the manifest. */
export function manifestParts({ manifest = '' }: Release): string[] {
  return manifest.split(/(?<=^---[ \t]*(?![ \t]))/m);
}

/** The documents in a part of a release. A parser's own message could quote it. */
export function documentsIn(text: string): Document[] {
  try {
    return parseDocuments(text, 'the release');
  } catch {
    throw new Error('the stored release holds a document that cannot be read');
  }
}

export function metadataOf({ object }: Document): ObjectMeta {
  return { name: '', ...(object.metadata as object) };
}

export function crdsIn(text: string): Document[] {
  return text.includes('CustomResourceDefinition') ? documentsIn(text).filter(isCrd) : [];
}

/** The CRDs that Helm applies, upgrades and deletes with the release. */
export function templatedCrds(release: Release): Document[] {
  return manifestParts(release).flatMap(crdsIn);
}

/** Everything else that it holds. CRDs are most of a manifest's size, so they are passed over unparsed. */
export function templatedObjects(release: Release): Document[] {
  return manifestParts(release)
    .filter((part) => !/^kind: CustomResourceDefinition$/m.test(part))
    .flatMap(documentsIn);
}

export function templatedServices(release: Release): Document[] {
  const parts = manifestParts(release).filter((text) => /kind"?: *["']?Service\b/.test(text));
  return parts.flatMap(documentsIn).filter(({ object }) => object.kind === 'Service' && object.apiVersion === 'v1');
}

/** The CRDs in the top chart's `crds/`, which an upgrade leaves alone. */
export function folderCrds({ chart }: Release): Document[] {
  const files = (chart?.files ?? []).filter(({ name }) => /^crds\/.*\.(ya?ml|json)$/i.test(name));
  return files.flatMap(({ data = '' }) => crdsIn(decodeText(Buffer.from(data, 'base64'))));
}

/** The HelmRelease from which Flux made this release, if it did. Flux labels every object before Helm stores it. */
export function fluxOwnerOf(release: Release): ReleaseName | undefined {
  for (const part of manifestParts(release).filter((text) => text.includes(FLUX_NAME))) {
    const owner = documentsIn(part).map(metadataOf).map(fluxOwner).find(Boolean);
    if (owner) return owner;
  }
  return undefined;
}
