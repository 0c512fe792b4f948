import { beforeAll, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { cli } from '../support/cli.ts';
import { listObjects } from '../support/cluster.ts';
import { approvalIn, deleteCrd, expectDenied, expectIntact } from '../support/verdicts.ts';
import {
  cluster,
  helm,
  install,
  kubectl,
  NAMESPACE,
  protectedCrd,
  settledPods,
  useCluster,
} from './support/cluster.ts';

useCluster();
const rig = {};
beforeAll(async () => {
  await install();
  rig.crd = await protectedCrd();
});

test("the README's install runs two pods under Pod Security restricted, with their own credentials", async () => {
  for (const { spec, status } of await settledPods()) {
    expect(spec.serviceAccountName).toBe('crd-keeper');
    expect(String(spec.containers[0].args)).not.toContain('kubeconfig');
    expect(status.containerStatuses).toMatchObject([{ restartCount: 0 }]);
  }
  const unrestricted = await cluster.kubectl(['run', 'plain', '--image=none', '--dry-run=server', ...NAMESPACE]);
  expect(unrestricted.stderr).toContain('violates PodSecurity "restricted');
});

test('a delete is denied, pushed through with the command in the denial, and undone', async () => {
  const { crd } = rig;
  const denial = expectDenied(await deleteCrd(cluster, crd), 'objects-deleted');
  await expectIntact(cluster, crd, 3);

  await kubectl(...approvalIn(denial));
  const deleted = await deleteCrd(cluster, crd);
  expect(deleted).toMatchObject({ code: 0, stderr: expect.stringContaining(`crd-keeper undo ${crd.metadata.name}`) });
  expect(await kubectl('get', 'crd', crd.metadata.name, '--ignore-not-found')).toBe('');

  await must(cli(cluster, ['undo', crd.metadata.name, '--yes']));
  expect((await listObjects(cluster, crd)).map(({ spec }) => spec.kept)).toEqual(['a', 'b', 'c']);
});

test('helm test passes, and fails once the API server has no route to the pods', async () => {
  expect(await helm('test', 'crd-keeper', '--logs')).toMatch(/Phase:\s+Succeeded/);

  await kubectl('patch', 'service', 'crd-keeper', '--patch={"spec":{"selector":{"route":"none"}}}', ...NAMESPACE);
  // The API server keeps its connections open, so they have to end too.
  await kubectl('rollout', 'restart', 'deployment/crd-keeper', ...NAMESPACE);
  await kubectl('rollout', 'status', 'deployment/crd-keeper', ...NAMESPACE);
  await settledPods();
  await expect(helm('test', 'crd-keeper', '--logs')).rejects.toThrow(/Phase:\s+Failed/);
});
