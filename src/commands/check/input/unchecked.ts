import { basename, dirname } from 'node:path';
import { type Document, locate } from '../../../kube/documents/document.ts';
import { isObject } from '../../../kube/json.ts';
import { command } from '../../../kube/text.ts';
import { KUSTOMIZATION_FILES } from './kustomize.ts';
import type { Listing } from './read-input.ts';

const AS_CHART = 'pass its chart to --chart';
const AS_SOURCE = 'check what it points to';

/** By API group and kind, the objects that have a controller install CRDs from elsewhere, with what to do instead. */
const INSTALLERS = new Map([
  ['helm.toolkit.fluxcd.io HelmRelease', AS_CHART],
  ['helm.cattle.io HelmChart', AS_CHART],
  ['helm.crossplane.io Release', AS_CHART],
  ['kustomize.toolkit.fluxcd.io Kustomization', AS_SOURCE],
  ['argoproj.io Application', AS_SOURCE],
  ['argoproj.io ApplicationSet', AS_SOURCE],
  ['operators.coreos.com Subscription', AS_SOURCE],
  ['pkg.crossplane.io Provider', AS_SOURCE],
  ['pkg.crossplane.io Configuration', AS_SOURCE],
]);

/** Git's own folder, and the folders through which the kubelet updates a mounted ConfigMap. */
const NEVER_MANIFESTS = /^\.(git$|\.)/;

/** What stands among the files, and decides what is applied without being rendered here. */
export function unrenderedNotes({ files, passedOver }: Listing): string[] {
  return [...files, ...passedOver.map(({ path }) => path)].flatMap((path) => {
    const [folder, name] = [dirname(path), basename(path)];
    if (name === 'Chart.yaml') return `the chart in ${folder} was not rendered: use ${command('--chart', folder)}`;
    if (!KUSTOMIZATION_FILES.includes(name)) return [];
    return `the kustomization in ${folder} was not rendered, so its resources and patches were not checked: use ${command('-k', folder)}`;
  });
}

export function passedOverNotes({ passedOver }: Listing): string[] {
  const links = passedOver.filter(({ as }) => as === 'link').map(({ path }) => path);
  const hidden = passedOver
    .filter(({ path, as }) => as === 'hidden' && !NEVER_MANIFESTS.test(basename(path)))
    .map(({ path }) => path);
  return [
    ...links.map((path) => `${path} was not checked, because a link to a folder is followed only if -f names it`),
    ...(hidden.length > 0 ? [`hidden files and folders were not checked: ${hidden.join(', ')}`] : []),
  ];
}

export function installerNotes(document: Document): string[] {
  const { apiVersion, kind, metadata } = document.object;
  const instead = INSTALLERS.get(`${String(apiVersion).split('/')[0]} ${String(kind)}`);
  if (!instead) return [];
  const name = isObject(metadata) && typeof metadata.name === 'string' ? ` ${metadata.name}` : '';
  return [`${locate(document)}: any CRDs that ${kind}${name} installs were not checked: ${instead}`];
}

/** Such as a download that failed, and left the server's error page in place of a CRD. */
export function noObjectNote(where: string): string {
  return `${where} was not checked, because it holds no Kubernetes object`;
}
