import type { Api } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { CRDS } from '../client/paths.ts';
import { selectNames } from '../util/patterns.ts';

export async function listCrdNames(api: Api, signal?: AbortSignal): Promise<string[]> {
  const names: string[] = [];
  for await (const { objects } of listPages(api, CRDS, { metadataOnly: true, signal })) {
    names.push(...objects.map(({ metadata }) => metadata.name));
  }
  return names;
}

/**
 * The CRDs that a command's arguments name, each once. A pattern that matches none is an error. Plain names are
 * passed on unchecked, so that they need no right to list CRDs.
 */
export async function expandCrdPatterns(api: Api, patterns: string[]): Promise<string[]> {
  const plain = patterns.filter((pattern) => !pattern.includes('*'));
  const live = plain.length < patterns.length ? await listCrdNames(api) : [];
  return selectNames(patterns, [...live, ...plain], 'CRD in the cluster');
}
