import { type Document, locate } from '../kube/documents/document.ts';
import { isObject } from '../kube/json.ts';

const AS_CHART = 'pass its chart to --chart';
const AS_SOURCE = 'check what it points to';
const AS_GENERATED = 'check the CRD that it generates';

/** By API group and kind, with what to check instead. */
const INSTALLERS = new Map([
  ['helm.toolkit.fluxcd.io HelmRelease', AS_CHART],
  ['helm.cattle.io HelmChart', AS_CHART],
  ['helm.k0sproject.io Chart', AS_CHART],
  ['helm.crossplane.io Release', AS_CHART],
  ['addons.cluster.x-k8s.io HelmChartProxy', AS_CHART],
  ['kustomize.toolkit.fluxcd.io Kustomization', AS_SOURCE],
  ['argoproj.io Application', AS_SOURCE],
  ['argoproj.io ApplicationSet', AS_SOURCE],
  ['fleet.cattle.io GitRepo', AS_SOURCE],
  ['kappctrl.k14s.io App', AS_SOURCE],
  ['packaging.carvel.dev PackageInstall', AS_SOURCE],
  ['operators.coreos.com Subscription', AS_SOURCE],
  ['olm.operatorframework.io ClusterExtension', AS_SOURCE],
  ['pkg.crossplane.io Provider', AS_SOURCE],
  ['pkg.crossplane.io Configuration', AS_SOURCE],
  ['apiextensions.crossplane.io CompositeResourceDefinition', AS_GENERATED],
  ['templates.gatekeeper.sh ConstraintTemplate', AS_GENERATED],
  ['kro.run ResourceGraphDefinition', AS_GENERATED],
]);

/** An object that has a controller install CRDs which are not in the input. */
export interface Installer {
  /** Such as `HelmRelease cert-manager`. */
  title: string;
  namespace: unknown;
  /** Such as `file:line`. */
  source: string;
  instead: string;
}

/** One, or none. */
export function installerIn(document: Document): Installer[] {
  const { apiVersion, kind, metadata } = document.object;
  const instead = INSTALLERS.get(`${String(apiVersion).split('/')[0]} ${String(kind)}`);
  if (!instead) return [];
  const { name, namespace } = isObject(metadata) ? metadata : { name: undefined, namespace: undefined };
  const title = typeof name === 'string' ? `${kind} ${name}` : String(kind);
  return [{ title, namespace, source: locate(document), instead }];
}

export function installerNote({ source, title, instead }: Installer): string {
  return `${source}: any CRDs that ${title} installs were not checked: ${instead}`;
}

/** Removing such an object has its controller uninstall what it installed. */
export function removedInstallerNotes(before: Installer[], after: Installer[]): string[] {
  return before
    .filter((old) => !after.some(({ title, namespace }) => title === old.title && namespace === old.namespace))
    .map(
      ({ source, title }) =>
        `${source}: ${title} was removed, and any CRDs that would go with it were not checked: name them with --delete`,
    );
}
