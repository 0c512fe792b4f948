import { setTimeout as sleep } from 'node:timers/promises';
import { startBalancer } from '../../../scripts/control-plane/balancer.ts';
import { installGuard, startGuard } from '../../../scripts/control-plane/guard.ts';
import { freePort } from '../../../scripts/control-plane/process.ts';
import { waitUntilCalled } from '../../../scripts/control-plane/webhook-probe.ts';
import { startConverter } from '../converter.ts';
import { startRelay, throttling } from '../relay.ts';
import { letMutationMiss } from '../storage.ts';

/** Two replicas that reach the API server through a relay, a conversion webhook, and the ways to disturb them. */
export async function startFaultRig(plane) {
  const installed = await installGuard(plane);
  const relay = await startRelay(plane, installed.kubeconfig);
  const converter = await startConverter();
  const startReplica = async () =>
    startGuard(plane, installed, { port: await freePort(), kubeconfig: relay.kubeconfig });
  const replicas = await Promise.all([startReplica(), startReplica()]);
  const running = () => replicas.filter((replica) => replica.running());
  const balancer = await startBalancer(installed.port, () => running().map(({ port }) => port));
  await waitUntilCalled(plane);
  await letMutationMiss(plane);

  async function withHook(target, name, hook, choose) {
    target[name] = hook;
    await sleep(1000 + choose.below(6000));
    target[name] = undefined;
  }

  function delay(choose) {
    const ms = choose.pick([65, 400, 2500]);
    return () => sleep(ms);
  }

  async function restart(index) {
    await replicas[index].stop();
    replicas[index] = await startReplica();
  }

  return {
    conversion: converter.conversion,
    /** Each resolves once it is over. */
    faults: {
      throttling: (choose) => withHook(relay, 'fault', throttling, choose),
      'slow API server': (choose) => withHook(relay, 'before', delay(choose), choose),
      'slow conversion': (choose) => withHook(converter, 'before', delay(choose), choose),
      'dropped connections': () => [relay.dropConnections(), balancer.cut()],
      'one replica killed': (choose) => restart(choose.below(2)),
      'both replicas killed': () => Promise.all([restart(0), restart(1)]),
      'API server killed': () => plane.restartApiServer(),
    },
    stop: () =>
      Promise.all([...replicas.map((replica) => replica.stop()), balancer.stop(), relay.stop(), converter.stop()]),
  };
}

/** Causes every fault once, in a random order, and so on for as long as `goesOn` holds. */
export async function causeFaults({ faults }, choose, { goesOn, note }) {
  while (goesOn()) {
    const left = Object.keys(faults);
    while (left.length > 0) {
      await sleep(1000 + choose.below(3000));
      const [name] = left.splice(choose.below(left.length), 1);
      note(`fault: ${name}`);
      await faults[name](choose);
    }
  }
}
