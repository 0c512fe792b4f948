import { isCrd } from '../kube/documents/crd.ts';
import type { Document } from '../kube/documents/document.ts';
import { isObject } from '../kube/json.ts';
import { earlierDocuments } from './earlier.ts';
import { type Installer, installerIn } from './installers.ts';
import { type Origin, originOf } from './manifests.ts';
import type { ChangeOptions } from './options.ts';

/** A CRD as `--base` has it. Only its name is looked at, so that a change may repair a CRD that was not valid. */
export interface BaseCrd extends Origin {
  name: string;
  document: Document;
}

export interface Base {
  crds: BaseCrd[];
  installers: Installer[];
  notes: string[];
}

/** The input as it was before the change. */
export async function readBase(flags: ChangeOptions): Promise<Base> {
  const crds = new Map<string, BaseCrd>();
  const installers: Installer[] = [];
  const notes: string[] = [];
  for await (const { input, document } of earlierDocuments(flags.base ?? [], flags, notes)) {
    const { metadata } = document.object;
    const name = isObject(metadata) ? metadata.name : undefined;
    if (isCrd(document) && typeof name === 'string') crds.set(name, { name, document, ...originOf(input, document) });
    else installers.push(...installerIn(document));
  }
  if (flags.base && crds.size === 0) notes.push('it holds no CRD, so none counts as removed');
  return { crds: [...crds.values()], installers, notes: notes.map((note) => `--base: ${note}`) };
}
