import { fileURLToPath } from 'node:url';
import { parseAllDocuments, stringify } from 'yaml';
import { DEFAULT_NAME, DEFAULT_NAMESPACE } from '../../src/kube/names.ts';
import { type HelmMajor, helmBinary } from '../control-plane/binaries.ts';
import { must, run } from '../control-plane/process.ts';

export const CHART = fileURLToPath(new URL('../../manifests/chart', import.meta.url));
export const INSTALL_YAML = fileURLToPath(new URL('../../manifests/install.yaml', import.meta.url));

export interface Values {
  hostNetwork?: boolean;
  [key: string]: unknown;
}

/** The chart as the release `crd-keeper`, after its Namespace and without what `helm test` adds. */
export async function renderInstall(values: Values = {}, helm: HelmMajor = 3): Promise<string> {
  const namespace = {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: {
      name: DEFAULT_NAMESPACE,
      labels: { 'pod-security.kubernetes.io/enforce': values.hostNetwork ? 'privileged' : 'restricted' },
    },
  };
  const args = ['template', DEFAULT_NAME, CHART, '-n', DEFAULT_NAMESPACE, '--kube-version=1.30.0', '--values=-'];
  const rendered = run(await helmBinary(helm), [...args, '--skip-tests'], { input: JSON.stringify(values) });
  return stringify(namespace) + (await must(rendered));
}

export function objectsIn<T>(text: string): T[] {
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}
