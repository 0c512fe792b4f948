import { afterAll, beforeEach, inject, vi } from 'vitest';
import { helmBinary, kubernetesBinary } from '../../../scripts/control-plane/binaries.ts';
import { must, run } from '../../../scripts/control-plane/process.ts';
import { CHART } from '../../../scripts/manifests/render.ts';
import { connect } from '../../../src/client/api.ts';
import { createCrd } from '../../support/cluster.ts';
import { object, objectOf, version, widgets } from '../../support/crds.ts';
import { deleteCrd, eventually } from '../../support/verdicts.ts';
import { REPOSITORY } from './names.ts';

const { dir, kubeconfig } = inject('plane');
const env = { KUBECONFIG: kubeconfig };

/** Has the parts of a `ControlPlane` that the helpers in test/support use. */
export const cluster = {
  dir,
  kubeconfig,
  api: connect({ kubeconfig }),
  kubectl: async (args, input) => run(await kubernetesBinary('kubectl'), args, { env, input }),
};

/** Going from the first to the second drops a field, so the server has to read the objects. */
export const WIDE = [version('v1', object({ kept: { type: 'string' }, dropped: { type: 'string' } }))];
export const NARROW = [version('v1', object({ kept: { type: 'string' } }))];

export const NAMESPACE = ['-n', 'crd-keeper'];
export const kubectl = (...args) => must(cluster.kubectl(args));
export const helm = async (...args) => must(run(await helmBinary(3), [...args, ...NAMESPACE], { env }));

/** Explains a failed test, and leaves the cluster without crd-keeper or CRDs for the next file. */
export function useCluster() {
  beforeEach(({ onTestFailed }) => onTestFailed(describePods));
  afterAll(cleanUp);
}

async function describePods() {
  for (const args of [
    ['get', 'pods', '-o', 'wide'],
    ['get', 'events', '--field-selector=type=Warning'],
    ['logs', '--selector=app.kubernetes.io/name=crd-keeper', '--prefix', '--tail=20'],
  ]) {
    const { stdout, stderr } = await cluster.kubectl([...args, ...NAMESPACE]);
    console.error(stdout + stderr);
  }
}

export async function createRestrictedNamespace() {
  await kubectl('create', 'namespace', 'crd-keeper');
  await kubectl('label', 'namespace', 'crd-keeper', 'pod-security.kubernetes.io/enforce=restricted');
}

/** The README's command, in a namespace that enforces the `restricted` Pod Security Standard. */
export async function install({ chart = CHART, repository = REPOSITORY, flags = [] } = {}) {
  await createRestrictedNamespace();
  await helm(
    'install',
    'crd-keeper',
    chart,
    '--create-namespace',
    '--wait',
    `--set=image.repository=${repository}`,
    ...flags,
  );
}

async function cleanUp() {
  await helm('uninstall', 'crd-keeper', '--ignore-not-found');
  // What Argo CD installed is no Helm release.
  const kinds =
    'flowschemas,prioritylevelconfigurations,validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicybindings,validatingadmissionpolicies,clusterrolebindings,clusterroles,rolebindings,roles';
  await kubectl('delete', kinds, '--selector=app.kubernetes.io/name=crd-keeper');
  await Promise.all([
    // The API server goes on enforcing a deleted policy for a moment.
    vi.waitFor(() => kubectl('delete', 'namespace', 'crd-keeper', '--ignore-not-found'), {
      timeout: 180_000,
      interval: 500,
    }),
    kubectl('delete', 'crd', '--all'),
  ]);
}

/** The server's pods, those that are stopping included. */
export async function serverPods() {
  const { items } = await cluster.api.json({ path: '/api/v1/namespaces/crd-keeper/pods' });
  return items.filter(({ metadata }) => metadata.ownerReferences?.[0].kind === 'ReplicaSet');
}

export const isReady = ({ metadata, status }) =>
  !metadata.deletionTimestamp && status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

/** Waits for exactly two pods, both ready, and returns them. */
export async function settledPods() {
  await eventually(
    async () => (await serverPods()).map(isReady),
    (it) => it.toEqual([true, true]),
  );
  return serverPods();
}

/** kube-proxy routes to a pod a moment after that is ready. */
export const untilProtected = (crd) =>
  eventually(
    async () => (await deleteCrd(cluster, crd, '--dry-run=server')).stderr,
    (it) => it.toContain('[objects-deleted]'),
  );

/** A CRD with three objects, once deleting it is denied. */
export async function protectedCrd() {
  const crd = widgets(WIDE);
  await createCrd(
    cluster,
    crd,
    ['a', 'b', 'c'].map((name) => objectOf(crd, name, { spec: { kept: name } })),
  );
  await untilProtected(crd);
  return crd;
}
