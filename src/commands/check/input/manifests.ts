import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isCrd } from '../../../kube/documents/crd.ts';
import { type Document, type Excerpt, InputError, locate } from '../../../kube/documents/document.ts';
import { type Manifest, toManifest } from '../../../kube/documents/manifest.ts';
import { parseDocuments } from '../../../kube/documents/parse.ts';
import { positionsIn, type Steps } from '../../../kube/documents/positions.ts';
import { KUSTOMIZATION_FILES } from './kustomize.ts';
import type { Input } from './read-input.ts';
import { installerNotes, noObjectNote } from './unchecked.ts';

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
  /** What may hold or change a CRD, and was not checked. */
  notes: string[];
}

export async function readManifests(inputs: AsyncIterable<Input> | Input[]): Promise<ManifestSet> {
  const manifests = new Map<string, PlacedManifest>();
  const otherTypes = new Set<string>();
  const notes: string[] = [];
  for await (const input of inputs) {
    for (const document of documentsOf(input, notes)) {
      if (isCrd(document)) addManifest(manifests, input, document);
      else otherTypes.add(`${document.object.apiVersion}/${document.object.kind}`);
    }
  }
  return { manifests: [...manifests.values()], otherTypes, notes };
}

function documentsOf({ source, text, rendered }: Input, notes: string[]): Document[] {
  const others: Excerpt[] = [];
  const documents = parseDocuments(text, source, { exact: true, onOther: (excerpt) => others.push(excerpt) });
  notes.push(...documents.flatMap(installerNotes));
  // A template may render to nothing, and a kustomization has a note of its own.
  if (rendered || KUSTOMIZATION_FILES.includes(basename(source))) return documents;
  if (documents.length === 0) notes.push(noObjectNote(source));
  else if (others[0]) notes.push(noObjectNote(`the document at ${locate(others[0])}`));
  return documents;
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
