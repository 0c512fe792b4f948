import { beforeAll, expect, test } from 'vitest';
import { NODE } from '../../scripts/cluster/network.ts';
import { nodeEnvironment } from '../../scripts/cluster/tools.ts';
import { must, run } from '../../scripts/control-plane/process.ts';
import { eventually } from '../support/verdicts.ts';
import {
  cluster,
  install,
  isReady,
  kubectl,
  NAMESPACE,
  protectedCrd,
  serverPods,
  settledPods,
  useCluster,
} from './support/cluster.ts';
import { wrongAnswersDuring } from './support/traffic.ts';

useCluster();
const rig = {};
beforeAll(async () => {
  await install();
  rig.crd = await protectedCrd();
});

const namesOf = (pods) => pods.map(({ metadata }) => metadata.name);

/** Runs `disrupt` under traffic, and says how many of the two pods are new afterwards. */
async function outcomeOf(disrupt) {
  const before = await settledPods();
  const wrong = await wrongAnswersDuring(rig.crd, async () => {
    await disrupt(before);
    await settledPods();
  });
  return { wrong, replaced: namesOf(await serverPods()).filter((name) => !namesOf(before).includes(name)).length };
}

test('a rollout fails no call', async () => {
  const outcome = await outcomeOf(async () => {
    await kubectl('rollout', 'restart', 'deployment/crd-keeper', ...NAMESPACE);
    await kubectl('rollout', 'status', 'deployment/crd-keeper', ...NAMESPACE);
  });
  expect(outcome).toEqual({ wrong: [], replaced: 2 });
});

test('a drain takes one pod at a time, and fails no call', async () => {
  const outcome = await outcomeOf(async (before) => {
    const draining = cluster.kubectl(['drain', NODE.name, '--timeout=200s']);
    try {
      // With one node the new pod has nowhere to go, so the disruption budget has to hold the other one back.
      const survivors = async () =>
        (await serverPods()).filter(({ metadata }) => namesOf(before).includes(metadata.name));
      await eventually(
        async () => (await survivors()).map(isReady),
        (it) => it.toEqual([true]),
      );
    } finally {
      await kubectl('uncordon', NODE.name);
    }
    expect(await draining).toMatchObject({ code: 0, stderr: expect.stringContaining('disruption budget') });
  });
  expect(outcome).toEqual({ wrong: [], replaced: 2 });
});

test('a pod that is deleted fails no call', async () => {
  const outcome = await outcomeOf(([pod]) => kubectl('delete', 'pod', pod.metadata.name, ...NAMESPACE));
  expect(outcome).toEqual({ wrong: [], replaced: 1 });
});

test('a server that is killed without notice admits no delete, and comes back', async () => {
  const { wrong, replaced } = await outcomeOf(async ([pod]) => {
    const container = pod.status.containerStatuses[0].containerID.replace('containerd://', '');
    await must(
      run('ctr', ['--namespace=k8s.io', 'tasks', 'kill', '--signal=SIGKILL', container], {
        env: await nodeEnvironment(),
      }),
    );
    const restarts = async () =>
      (await serverPods()).map(({ status }) => status.containerStatuses[0].restartCount).sort();
    await eventually(restarts, (it) => it.toEqual([0, 1]));
  });
  expect(replaced).toBe(0);
  // Until the kubelet notices, the Service still leads to the dead process. Those calls fail closed.
  expect(wrong.filter((message) => !message.includes('failed calling webhook'))).toEqual([]);
});
