import { isCrd } from '../../../kube/documents/crd.ts';
import type { Document } from '../../../kube/documents/document.ts';
import { parseDocuments } from '../../../kube/documents/parse.ts';
import { isObject } from '../../../kube/json.ts';
import type { ChangeFlags } from '../change-flags.ts';
import { isChart, renderChart } from './chart.ts';
import { findKustomization, renderKustomization } from './kustomize.ts';
import { type Origin, originOf } from './manifests.ts';
import { type Input, listFiles, readInputs } from './read-input.ts';
import { passedOverNotes, unrenderedNotes } from './unchecked.ts';

/** A CRD as `--base` has it. Only its name is looked at, so that a change may repair a CRD that was not valid. */
export interface BaseCrd extends Origin {
  name: string;
  document: Document;
}

export interface Base {
  crds: BaseCrd[];
  notes: string[];
}

/** The input as it was before the change. A kustomization or a chart is rendered if the new input is one too. */
export async function readBase(flags: ChangeFlags): Promise<Base> {
  const crds = new Map<string, BaseCrd>();
  const notes: string[] = [];
  for (const path of new Set(flags.base)) {
    for await (const input of await inputsAt(path, flags, notes)) {
      for (const crd of crdsOf(input)) crds.set(crd.name, crd);
    }
  }
  if (flags.base && crds.size === 0) notes.push('it holds no CRD, so none counts as removed');
  return { crds: [...crds.values()], notes: notes.map((note) => `--base: ${note}`) };
}

async function inputsAt(path: string, flags: ChangeFlags, notes: string[]): Promise<AsyncIterable<Input> | Input[]> {
  if (flags.kustomize && findKustomization(path)) return [await renderKustomization(path)];
  if (flags.chart && isChart(path)) return renderChart(path, { ...flags, version: undefined, repo: undefined });
  const listing = await listFiles([path]);
  notes.push(...unrenderedNotes(listing), ...passedOverNotes(listing));
  return readInputs(listing.files);
}

function crdsOf(input: Input): BaseCrd[] {
  return parseDocuments(input.text, input.source)
    .filter(isCrd)
    .flatMap((document) => {
      const { metadata } = document.object;
      const name = isObject(metadata) ? metadata.name : undefined;
      return typeof name === 'string' ? { name, document, ...originOf(input, document) } : [];
    });
}
