import { isDeepStrictEqual } from 'node:util';
import { isCrd } from '../kube/documents/crd.ts';
import { type Document, InputError, locate } from '../kube/documents/document.ts';
import { type Manifest, toManifest } from '../kube/documents/manifest.ts';
import { positionsIn, type Steps } from '../kube/documents/positions.ts';
import { type Installer, installerIn, installerNote } from './installers.ts';
import type { Input } from './read-input.ts';
import { documentsOf } from './unchecked.ts';

/** Lines and columns count from 1. */
export interface SourcePosition {
  file: string;
  line: number;
  column: number;
}

/** Where a CRD is written. */
export interface Origin {
  /** Such as `file:line`. */
  source: string;
  /** The position of a field, or with no steps of the CRD itself. */
  positionOf(steps: Steps): SourcePosition | undefined;
}

export type PlacedManifest = Manifest & Origin;

export interface ManifestSet {
  /** Each CRD once. */
  manifests: PlacedManifest[];
  /** The `apiVersion` and `kind` of everything else, as in `example.com/v1/Widget`. */
  otherTypes: Set<string>;
  installers: Installer[];
  /** What may hold or change a CRD, and was not checked. */
  notes: string[];
}

export async function readManifests(inputs: AsyncIterable<Input> | Input[]): Promise<ManifestSet> {
  const manifests = new Map<string, PlacedManifest>();
  const otherTypes = new Set<string>();
  const installers: Installer[] = [];
  const notes: string[] = [];
  for await (const input of inputs) {
    for (const document of documentsOf(input, notes, { exact: true })) {
      installers.push(...installerIn(document));
      if (isCrd(document)) addManifest(manifests, input, document);
      else otherTypes.add(`${document.object.apiVersion}/${document.object.kind}`);
    }
  }
  return {
    manifests: [...manifests.values()],
    otherTypes,
    installers,
    notes: [...notes, ...installers.map(installerNote)],
  };
}

function addManifest(manifests: Map<string, PlacedManifest>, input: Input, document: Document): void {
  const manifest = toManifest(document, input.chartFolder === 'templates');
  const { name } = manifest.crd.metadata;
  const earlier = manifests.get(name);
  if (!earlier) manifests.set(name, { ...manifest, ...originOf(input, document), inChart: Boolean(input.chartFolder) });
  else if (!isDeepStrictEqual(earlier.crd.spec, manifest.crd.spec)) {
    throw new InputError(document, `${name} is also at ${earlier.source}, with another spec`);
  }
}

export function originOf({ file, rendered }: Input, document: Document): Origin {
  const find = positionsIn(document);
  return {
    source: locate(document),
    positionOf(steps): SourcePosition | undefined {
      if (file === undefined) return undefined;
      return rendered ? { file, line: 1, column: 1 } : { file, ...find(steps) };
    },
  };
}
