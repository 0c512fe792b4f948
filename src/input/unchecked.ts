import { basename, dirname } from 'node:path';
import { type Document, type Excerpt, locate } from '../kube/documents/document.ts';
import { parseDocuments } from '../kube/documents/parse.ts';
import type { YamlOptions } from '../kube/documents/yaml.ts';
import { command } from '../kube/text.ts';
import { KUSTOMIZATION_FILES } from './kustomize.ts';
import type { FolderContents, Input } from './read-input.ts';

/** Git's own folder, and the folders through which the kubelet updates a mounted ConfigMap. */
const NEVER_MANIFESTS = /^\.(git$|\.)/;

/** The sources of other tools that generate manifests. */
const GENERATOR = /\.(jsonnet|cue)$|\.ya?ml\.(gotmpl|tmpl|tpl|j2)$/;

/** What stands among the files, and decides what is applied without being rendered here. */
export function unrenderedNotes({ files, passedOver }: FolderContents): string[] {
  return [...files, ...passedOver.map(({ path }) => path)].flatMap((path) => {
    const [folder, name] = [dirname(path), basename(path)];
    if (name === 'Chart.yaml') return `the chart in ${folder} was not rendered: use ${command('--chart', folder)}`;
    if (GENERATOR.test(name)) return `${path} was not rendered: pipe what it generates into -f -`;
    if (!KUSTOMIZATION_FILES.includes(name)) return [];
    return `the kustomization in ${folder} was not rendered, so its resources and patches were not checked: use ${command('-k', folder)}`;
  });
}

export function passedOverNotes({ passedOver }: FolderContents): string[] {
  const links = passedOver.filter(({ as }) => as === 'link').map(({ path }) => path);
  const hidden = passedOver
    .filter(({ path, as }) => as === 'hidden' && !NEVER_MANIFESTS.test(basename(path)))
    .map(({ path }) => path);
  return [
    ...links.map((path) => `${path} was not checked, because a link to a folder is followed only if -f names it`),
    ...(hidden.length > 0 ? [`hidden files and folders were not checked: ${hidden.join(', ')}`] : []),
  ];
}

/**
 * The Kubernetes objects in an input. Whatever else it holds gets a note, since that may be a download that failed and
 * left an error page in place of a CRD.
 */
export function documentsOf({ source, text, rendered }: Input, notes: string[], options: YamlOptions = {}): Document[] {
  const others: Excerpt[] = [];
  const all = parseDocuments(text, source, { ...options, onOther: (excerpt) => others.push(excerpt) });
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
