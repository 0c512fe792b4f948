import { afterEach, beforeAll } from 'vitest';
import { startBalancer } from '../../scripts/control-plane/balancer.ts';
import { installGuard, startGuard } from '../../scripts/control-plane/guard.ts';
import { freePort, must } from '../../scripts/control-plane/process.ts';
import { waitUntilCalled } from '../../scripts/control-plane/webhook-probe.ts';
import { listHolds, releaseHolds } from '../../src/recovery/holds/holds.ts';
import { fileOf } from './cli.ts';
import { startRelay } from './relay.ts';

/**
 * An install for tests that start and kill its replicas themselves. Each test ends with no replica, snapshot or hold.
 * The policy puts the CRDs of `*.warn.example.com` in warn mode, and so on.
 */
export function useReplicas(plane, values = undefined) {
  const running = [];
  const keep = (part) => running.push(part) && part;
  beforeAll(async () => {
    plane.installed = await installGuard(plane, { values });
    plane.policy = fileOf(plane, {
      apiVersion: 'crd-keeper/v1',
      exceptions: [
        { crds: ['*.warn.example.com'], mode: 'warn' },
        { crds: ['*.required.example.com'], mode: 'warn', snapshots: 'required' },
        { crds: ['*.best-effort.example.com'], snapshots: 'best-effort' },
      ],
    });
  });
  afterEach(async ({ task }) => {
    if (task.result.state === 'fail') for (const { output } of running) if (output) console.log(output().slice(-3000));
    await Promise.all(running.splice(0).map((part) => part.stop()));
    for (const path of ['/api/v1', '/apis/coordination.k8s.io/v1']) {
      const collection = `${path}/namespaces/crd-keeper/${path === '/api/v1' ? 'secrets' : 'leases'}`;
      await plane.api.text({ method: 'DELETE', path: collection, query: { labelSelector: 'crd-keeper/snapshot' } });
    }
    const holds = await listHolds(plane.api, 'crd-keeper');
    await releaseHolds(
      plane.api,
      'crd-keeper',
      holds.map(({ crd }) => crd),
    );
  });

  const server = async ({ args = [], ...options } = {}) =>
    keep(await startGuard(plane, plane.installed, { ...options, args: [`--policy=${plane.policy}`, ...args] }));
  return {
    server,
    relayed: async () => keep(await startRelay(plane, plane.installed.kubeconfig)),
    /** Two replicas behind the Service. `route.to` may name those that get new connections. */
    async pair(...options) {
      const start = async (index) => server({ ...options[index], port: await freePort() });
      const replicas = await Promise.all([0, 1].map(start));
      const route = { to: replicas };
      const ports = () => route.to.filter((replica) => replica.running()).map(({ port }) => port);
      const balancer = keep(await startBalancer(plane.installed.port, ports));
      await waitUntilCalled(plane);
      const routeTo = (replica) => {
        route.to = [replica];
        return balancer.closeIdle();
      };
      return { replicas, routeTo };
    },
  };
}

export const deleteSnapshot = (plane, id) =>
  must(plane.kubectl(['delete', 'secrets', '-n', 'crd-keeper', '-l', `crd-keeper/snapshot=${id}`]));
