import { basename } from 'node:path';
import { isCrd } from '../kube/documents/crd.ts';
import { type Document, type Excerpt, locate } from '../kube/documents/document.ts';
import { parseDocuments } from '../kube/documents/parse.ts';
import { isObject } from '../kube/json.ts';
import type { ObjectMeta } from '../kube/types.ts';
import { KUSTOMIZATION_FILES } from './kustomize.ts';
import type { Input } from './read-input.ts';

/** A Kubernetes object, and the input that holds it. */
export interface Found {
  input: Input;
  document: Document;
}

export interface InputContents {
  crds: Found[];
  others: Found[];
  /** What may hold or change a CRD, and was not checked. */
  notes: string[];
}

export function contentsOf(inputs: Input[], { exact = true } = {}): InputContents {
  const contents: InputContents = { crds: [], others: [], notes: [] };
  for (const input of inputs) {
    for (const document of documentsOf(input, contents.notes, exact)) {
      contents[isCrd(document) ? 'crds' : 'others'].push({ input, document });
    }
  }
  return contents;
}

/** As it is written, so only the name is sure to be text. */
export function writtenMetadata({ object }: Document): ObjectMeta {
  const metadata = isObject(object.metadata) ? object.metadata : {};
  return { ...metadata, name: typeof metadata.name === 'string' ? metadata.name : '' };
}

/** The API group and the kind, as in `argoproj.io Application`. */
export function groupKind({ object }: Document): string {
  return `${String(object.apiVersion).split('/')[0]} ${String(object.kind)}`;
}

/** Whatever is no Kubernetes object gets a note, since a download that failed may have left it in place of a CRD. */
function documentsOf({ source, text, rendered }: Input, notes: string[], exact: boolean): Document[] {
  const others: Excerpt[] = [];
  const all = parseDocuments(text, source, { exact, onOther: (excerpt) => others.push(excerpt) });
  // A template may render to nothing, and a kustomization has a note of its own.
  if (rendered || KUSTOMIZATION_FILES.includes(basename(source))) return all;
  const noObject = (where: string): string => `${where} was not checked, because it holds no Kubernetes object`;
  if (all.length === 0) notes.push(noObject(source));
  else if (others[0]) notes.push(noObject(`the document at ${locate(others[0])}`));
  notes.push(...all.flatMap(standInNotes));
  return all;
}

/** For a document that has a kind, and yet is nothing that a cluster would store. */
function standInNotes(document: Document): string[] {
  const { apiVersion, kind } = document.object;
  const where = `the document at ${locate(document)}`;
  if (apiVersion === 'v1' && kind === 'Status')
    return [`${where} was not checked, because it is an API server's error`];
  const isKustomization = String(apiVersion).startsWith('kustomize.config.k8s.io/');
  return isKustomization ? [`${where} is a kustomization, and was not rendered: pass its folder to -k`] : [];
}
