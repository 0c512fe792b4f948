import { type Document, locate } from '../../kube/documents/document.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import { type Found, groupKind, writtenMetadata } from '../contents.ts';
import { argoApplication } from './application.ts';
import { fluxKustomization } from './flux-kustomization.ts';
import { helmRelease } from './helm-release.ts';
import type { Installer } from './installer.ts';
import type { Reading } from './reading.ts';

/** A kind of object that has a controller install CRDs which are not in the input. */
export interface InstallerKind {
  /** Absent for a kind that is not rendered. */
  read?(metadata: ObjectMeta, spec: unknown, reading: Reading): Installer;
  /** What to check in its place. */
  instead: string;
  /** Most changes to it leave its CRD as it is, so it only ever gets a note. */
  generates?: boolean;
}

export const FLUX_KUSTOMIZATION = 'kustomize.toolkit.fluxcd.io Kustomization';

const CHART: InstallerKind = { instead: 'pass its chart to --chart' };
const SOURCE: InstallerKind = { instead: 'check what it points to' };
const GENERATOR: InstallerKind = { instead: 'check the CRD that it generates', generates: true };

const KINDS = new Map<string, InstallerKind>([
  ['helm.toolkit.fluxcd.io HelmRelease', { ...CHART, read: helmRelease }],
  [FLUX_KUSTOMIZATION, { ...SOURCE, read: fluxKustomization }],
  ['argoproj.io Application', { ...SOURCE, read: argoApplication }],
  ['helm.cattle.io HelmChart', CHART],
  ['helm.k0sproject.io Chart', CHART],
  ['helm.crossplane.io Release', CHART],
  ['addons.cluster.x-k8s.io HelmChartProxy', CHART],
  ['argoproj.io ApplicationSet', SOURCE],
  ['fleet.cattle.io GitRepo', SOURCE],
  ['kappctrl.k14s.io App', SOURCE],
  ['packaging.carvel.dev PackageInstall', SOURCE],
  ['operators.coreos.com Subscription', SOURCE],
  ['olm.operatorframework.io ClusterExtension', SOURCE],
  ['pkg.crossplane.io Provider', SOURCE],
  ['pkg.crossplane.io Configuration', SOURCE],
  ['apiextensions.crossplane.io CompositeResourceDefinition', GENERATOR],
  ['templates.gatekeeper.sh ConstraintTemplate', GENERATOR],
  ['kro.run ResourceGraphDefinition', GENERATOR],
]);

export function installerKind(document: Document): InstallerKind | undefined {
  return KINDS.get(groupKind(document));
}

/** Whether the text may hold an installer. It is far quicker than parsing it. */
export function mayHoldInstaller(text: string): boolean {
  return [...KINDS.keys()].some((key) => key.split(' ').every((word) => text.includes(word)));
}

/** Such as `HelmRelease flux-system/cert-manager`. */
export function installerTitle(document: Document): string {
  const { name, namespace } = writtenMetadata(document);
  return `${document.object.kind} ${namespace ? `${namespace}/` : ''}${name}`.trim();
}

export function uncheckedSentence(document: Document, cause: string): string {
  return `any CRDs that ${installerTitle(document)} installs were not checked: ${cause}`;
}

/** For an input whose installers are not followed. */
export function installerNotes(objects: Found[]): string[] {
  return objects.flatMap(({ document }) => {
    const kind = installerKind(document);
    return kind ? `${locate(document)}: ${uncheckedSentence(document, kind.instead)}` : [];
  });
}
