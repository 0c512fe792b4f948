import { afterAll, beforeAll } from 'vitest';
import { stringify } from 'yaml';
import { installGuard, startGuard } from '../../scripts/control-plane/guard.ts';
import { waitFor } from '../../scripts/control-plane/process.ts';
import { corePath, subPath } from '../../src/client/paths.ts';
import { DEFAULT_NAME, DEFAULT_NAMESPACE, POLICY_KEY, policyConfigMapName } from '../../src/kube/names.ts';
import { mergePatch, useControlPlane } from './cluster.ts';

const POLICY = subPath(corePath(DEFAULT_NAMESPACE, 'configmaps'), policyConfigMapName(DEFAULT_NAME));

/**
 * A control plane with the guard installed and answering. The returned object is filled in before the first test.
 * With `release`, the guard is that release's default install.
 */
export function useGuard({ values, args, release, ...planeOptions } = {}) {
  const plane = useControlPlane(planeOptions);
  beforeAll(async () => {
    plane.installed = await installGuard(plane, { values, manifests: release?.manifests });
    plane.guard = await startGuard(plane, plane.installed, { args, command: release?.command });
  });
  afterAll(() => plane.guard?.stop());
  plane.metrics = () => plane.guard.metrics();
  plane.setPolicy = (policy) => setPolicy(plane, policy);
  return plane;
}

/** Writes the policy and waits until the guard has read it. An object may omit `apiVersion`; text goes as it is. */
async function setPolicy(plane, policy) {
  const text = typeof policy === 'string' ? policy : stringify({ apiVersion: 'crd-keeper/v1', ...policy });
  const { metadata } = await mergePatch(plane, POLICY, { data: { [POLICY_KEY]: text } });
  const read = async () => {
    const [, version] = (await plane.metrics()).match(/^crd_keeper_policy_resource_version (\S+)$/m);
    return Number(version) >= Number(metadata.resourceVersion);
  };
  await waitFor('the guard to read the policy', read, plane.guard);
}
