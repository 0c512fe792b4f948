import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { quote } from 'shlex';
import { messageOf } from '../../src/util/errors.ts';
import { helmBinary, kubernetesBin, kubernetesBinary } from '../control-plane/binaries.ts';
import { startControlPlane } from '../control-plane/control-plane.ts';
import { installGuard, MAIN, startGuard } from '../control-plane/guard.ts';
import { exitOnSignals } from '../control-plane/process.ts';
import { demonstrate } from './demonstration.ts';

const { once } = new Command('npm start --')
  .description(
    'Runs the server on a throwaway control plane on loopback, and shows an uninstall stopped and a delete undone.',
  )
  .option('--once', 'exit after the demonstration')
  .parse()
  .opts<{ once?: true }>();

// Every way out goes through `exit`, which first ends the child processes, so this holds at any stage of starting.
const scratch = mkdtempSync(join(tmpdir(), 'crd-keeper-demo-'));
process.env.TMPDIR = scratch;
process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 10 }));
exitOnSignals();

try {
  await main();
  process.exit(0);
} catch (error) {
  console.error(messageOf(error));
  process.exit(1);
}

async function main(): Promise<void> {
  const controllers = existsSync(join(await kubernetesBin(), 'kube-controller-manager'));
  console.log('Starting etcd and kube-apiserver on loopback');
  if (!controllers) console.log('There is no kube-controller-manager, so nothing collects garbage or namespaces');
  const plane = await startControlPlane({ controllers });

  console.log('Installing the chart, and starting the server under its ServiceAccount');
  const guard = await startGuard(plane, await installGuard(plane, { values: { helm: { preflight: true } } }));
  await demonstrate(plane);
  if (once) return;

  console.log(`
To try your own CRDs and charts, run this in another terminal. It gives you kubectl, helm and crd-keeper:

  export KUBECONFIG=${quote(plane.kubeconfig)}
  export PATH=${quote(await toolsFolder())}:"$PATH"

Metrics are at http://127.0.0.1:${guard.healthPort}/metrics. Ctrl-C stops everything and removes the cluster.`);
  await guard.exited;
  throw new Error(`the server stopped:\n${guard.output().slice(-4000)}`);
}

async function toolsFolder(): Promise<string> {
  const bin = join(scratch, 'bin');
  const tools = { kubectl: await kubernetesBinary('kubectl'), helm: await helmBinary(3), 'crd-keeper': MAIN };
  await mkdir(bin);
  for (const [name, target] of Object.entries(tools)) await symlink(target, join(bin, name));
  return bin;
}
