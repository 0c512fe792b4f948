import type { Document } from '../kube/documents/document.ts';
import { isChart, renderChart } from './chart.ts';
import { findKustomization, renderKustomization } from './kustomize.ts';
import type { ChangeOptions } from './options.ts';
import { type Input, listFiles, readInputs } from './read-input.ts';
import { documentsOf, passedOverNotes, unrenderedNotes } from './unchecked.ts';

/**
 * What `--base` or `--from` names, read like the new input: a kustomization or a chart is rendered if that is one too.
 * What is passed over goes into `notes`, because a CRD that is missed here makes a delete or an update look harmless.
 */
export async function* earlierDocuments(
  paths: string[],
  flags: ChangeOptions,
  notes: string[],
): AsyncGenerator<{ input: Input; document: Document }> {
  for (const path of new Set(paths)) {
    for await (const input of await inputsAt(path, flags, notes)) {
      for (const document of documentsOf(input, notes)) yield { input, document };
    }
  }
}

async function inputsAt(path: string, flags: ChangeOptions, notes: string[]): Promise<AsyncIterable<Input> | Input[]> {
  if (flags.kustomize && findKustomization(path)) return [await renderKustomization(path)];
  if (flags.chart && isChart(path)) return renderChart(path, { ...flags, version: undefined, repo: undefined });
  const listing = await listFiles([path]);
  notes.push(...unrenderedNotes(listing), ...passedOverNotes(listing));
  return readInputs(listing.files);
}
