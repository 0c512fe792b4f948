import { fileURLToPath } from 'node:url';
import { parseAllDocuments, stringify } from 'yaml';
import { DEFAULT_NAME, DEFAULT_NAMESPACE } from '../../src/kube/names.ts';
import { type HelmMajor, helmBinary } from '../control-plane/binaries.ts';
import { must, run } from '../control-plane/process.ts';

export const CHART = fileURLToPath(new URL('../../manifests/chart', import.meta.url));
export const INSTALL_YAML = fileURLToPath(new URL('../../manifests/install.yaml', import.meta.url));

/** The chart puts the same on each of its objects. */
export const KEPT_ON_PRUNE = {
  'kustomize.toolkit.fluxcd.io/prune': 'disabled',
  'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
};

export interface Values {
  hostNetwork?: boolean;
  [key: string]: unknown;
}

/**
 * The chart as the release `crd-keeper`, without what `helm test` adds. The Namespace comes first, so `kubectl apply`
 * has it for the rest, and `kubectl delete` tries it while the policy that keeps it is still there.
 */
export async function renderInstall(values: Values = {}, helm: HelmMajor = 3): Promise<string> {
  const namespace = {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: {
      name: DEFAULT_NAMESPACE,
      labels: { 'pod-security.kubernetes.io/enforce': values.hostNetwork ? 'privileged' : 'restricted' },
      annotations: values.keepOnPrune === false ? undefined : KEPT_ON_PRUNE,
    },
  };
  const args = ['template', DEFAULT_NAME, CHART, '-n', DEFAULT_NAMESPACE, '--kube-version=1.30.0', '--values=-'];
  const rendered = run(await helmBinary(helm), [...args, '--skip-tests'], { input: JSON.stringify(values) });
  return stringify(namespace) + (await must(rendered));
}

export function objectsIn<T>(text: string): T[] {
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}
