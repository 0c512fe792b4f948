import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { startBalancer } from '../scripts/control-plane/balancer.ts';
import { type ControlPlane, startControlPlane } from '../scripts/control-plane/control-plane.ts';
import {
  type Guard,
  type GuardOptions,
  type Installed,
  installGuard,
  startGuard,
} from '../scripts/control-plane/guard.ts';
import { freePort, must } from '../scripts/control-plane/process.ts';
import { type Api, connect, JSON_PATCH, MERGE_PATCH } from '../src/client/api.ts';
import { hasCode } from '../src/client/errors.ts';
import { corePath, crdPath, MUTATING_WEBHOOKS, subPath, VALIDATING_WEBHOOKS } from '../src/client/paths.ts';
import { poll } from '../src/client/poll.ts';
import { DEFAULT_NAME, DEFAULT_NAMESPACE, POLICY_KEY, policyConfigMapName } from '../src/kube/names.ts';
import type { Crd } from '../src/kube/types.ts';
import { startBackgroundWrites } from './background-writes.ts';

export interface Rig {
  plane: ControlPlane;
  installed: Installed;
  guard: Guard;
}

/** Runs `work` on a new control plane, where the guard is called only for CRDs labelled `arm: guard`. */
export async function withRig(work: (rig: Rig) => Promise<void>): Promise<void> {
  const plane = await startControlPlane();
  let rig: Rig | undefined;
  try {
    const installed = await installGuard(plane);
    rig = { plane, installed, guard: await startGuard(plane, installed) };
    for (const collection of [VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS]) {
      const path = subPath(collection, DEFAULT_NAME);
      const { webhooks } = await plane.api.json<{ webhooks: { objectSelector: { matchLabels?: object } }[] }>({ path });
      // Unlike a match condition, a selector costs the other arms nothing.
      const body = webhooks.map(({ objectSelector }, index) => ({
        op: 'add',
        path: `/webhooks/${index}/objectSelector/matchLabels`,
        value: { ...objectSelector.matchLabels, arm: 'guard' },
      }));
      await plane.api.text({ method: 'PATCH', path, body, contentType: JSON_PATCH });
    }
    const stopWrites = await startBackgroundWrites(plane);
    await work(rig).finally(stopWrites);
  } finally {
    await rig?.guard.stop();
    await plane.stop();
  }
}

/** Resolves once the new process has gone idle. */
export async function restartGuard(rig: Rig, options: GuardOptions = {}): Promise<void> {
  await rig.guard.stop();
  rig.guard = await startGuard(rig.plane, rig.installed, { wait: 'ready', ...options });
  await sleep(2000);
}

/** `settings` are lines of YAML. */
export async function setPolicy({ plane }: Rig, settings: string): Promise<void> {
  const path = subPath(corePath(DEFAULT_NAMESPACE, 'configmaps'), policyConfigMapName(DEFAULT_NAME));
  const body = { data: { [POLICY_KEY]: `apiVersion: crd-keeper/v1\n${settings}\n` } };
  await plane.api.text({ method: 'PATCH', path, body, contentType: MERGE_PATCH });
}

/** Runs `work` with two replicas behind a balancer, as the chart has them, in place of the rig's one. */
export async function withTwoReplicas<T>({ plane, installed, guard }: Rig, work: () => Promise<T>): Promise<T> {
  await guard.stop();
  const replicas = await pMap([1, 2], async () => startGuard(plane, installed, { port: await freePort() }));
  const balancer = await startBalancer(installed.port, () => replicas.map(({ port }) => port));
  try {
    return await work();
  } finally {
    await Promise.all([balancer.stop(), ...replicas.map((replica) => replica.stop())]);
  }
}

/** Waits until the machine is mostly idle. The API server works for seconds on CRDs whose writes it has answered. */
export async function settle(): Promise<void> {
  const idleMs = (): number => cpus().reduce((sum, { times }) => sum + times.idle, 0) / cpus().length;
  let before = Number.POSITIVE_INFINITY;
  for await (const _ of poll({ everyMs: 2000, patienceMs: 60_000 })) {
    if (idleMs() - before > 1400) return;
    before = idleMs();
  }
}

/** A ServiceAccount, as a real package manager is. The administrator would be exempt from the API server's limits. */
export async function packageManager({ plane }: Rig): Promise<Api> {
  const create = (...args: string[]): Promise<string> => must(plane.kubectl(['create', ...args]));
  await create('serviceaccount', 'packages');
  await create('clusterrolebinding', 'packages', '--clusterrole=cluster-admin', '--serviceaccount=default:packages');
  const token = await create('token', 'packages', '--duration=24h');
  return connect({ kubeconfig: await plane.kubeconfigFor({ token: token.trim() }) });
}

/** Rejects unless the outcome is the expected one: admitted, or denied with these words. */
export async function dryDelete({ plane }: Rig, { metadata }: Crd, denial?: string): Promise<void> {
  try {
    await plane.api.text({ method: 'DELETE', path: crdPath(metadata.name), query: { dryRun: 'All' } });
  } catch (error) {
    if (denial && hasCode(error, 403) && error.message.includes(denial)) return;
    throw error;
  }
  if (denial) throw new Error(`deleting ${metadata.name} was admitted`);
}

export function dryUpdate({ plane }: Rig, name: string, body: Crd | string): Promise<string> {
  return plane.api.text({ method: 'PUT', path: crdPath(name), query: { dryRun: 'All' }, body });
}

/** The sum of a metric over its labels. */
export async function metric({ guard }: Rig, name: string): Promise<number> {
  const lines = (await guard.metrics()).split('\n').filter((line) => line.split(/[{ ]/)[0] === `crd_keeper_${name}`);
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}
