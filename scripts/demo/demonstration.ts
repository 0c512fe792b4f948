import { fileURLToPath } from 'node:url';
import type { ControlPlane } from '../control-plane/control-plane.ts';
import { MAIN } from '../control-plane/guard.ts';
import { must, type Result, run } from '../control-plane/process.ts';

const CHART = fileURLToPath(new URL('chart', import.meta.url));
const CRD = 'databases.demo.example.com';
const CLAIM = 'pvc/billing-data';

/** Shows an uninstall being stopped, and an approved delete being undone. Rejects if any of that does not happen. */
export async function demonstrate(plane: ControlPlane): Promise<void> {
  const read = (what: string, path: string): Promise<string> =>
    must(plane.kubectl(['get', what, `-o=jsonpath={${path}}`]));
  const databases = (field: string): Promise<string> => read(CRD, `.items[*].${field}`);

  await must(plane.helm(3, ['install', 'shop', CHART]));
  await must(plane.kubectl(['wait', '--for=condition=Established', `crd/${CRD}`]));
  await must(plane.helm(3, ['upgrade', 'shop', CHART]));
  await createClaim(plane, await read('database/billing', '.metadata.uid'));
  const [uids, specs] = [await databases('metadata.uid'), await databases('spec')];
  const claimUid = await read(CLAIM, '.metadata.uid');

  await show(plane, 'kubectl get databases,pvc');
  const uninstall = await show(plane, 'helm uninstall shop');
  await show(plane, 'kubectl get databases');
  if (!uninstall.includes('[objects-deleted]')) throw new Error('the server did not refuse the delete');
  if ((await databases('metadata.uid')) !== uids) throw new Error('the objects did not survive');
  console.log('\nHelm could delete neither the CRD nor its objects. Now someone pushes the delete through.');

  const denial = await show(plane, `kubectl delete crd ${CRD}`);
  await show(plane, commandIn(denial, /kubectl annotate .*/));
  await show(plane, `kubectl delete crd ${CRD}`);
  if (!(await show(plane, `kubectl get crd ${CRD}`)).includes('NotFound')) throw new Error('the CRD was not deleted');
  await show(plane, 'kubectl get pvc');
  console.log('\nThe CRD and its objects are gone, and nobody took a backup. The volume claim is held.');

  await show(plane, 'crd-keeper undo --yes');
  await show(plane, 'kubectl get databases,pvc');
  if ((await databases('spec')) !== specs) throw new Error('the objects did not come back');
  const claim = await read(CLAIM, ".metadata['uid','deletionTimestamp']");
  const owner = await read(CLAIM, '.metadata.ownerReferences[*].uid');
  if (claim !== claimUid || owner !== (await read('database/billing', '.metadata.uid'))) {
    throw new Error('the volume claim was not kept and linked again');
  }
  console.log('\nThe delete was undone. Every object is back, and billing owns its old volume claim again.');
}

/** As an operator would. */
async function createClaim(plane: ControlPlane, ownerUid: string): Promise<void> {
  const ownerReferences = [{ apiVersion: 'demo.example.com/v1', kind: 'Database', name: 'billing', uid: ownerUid }];
  const claim = {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: 'billing-data', ownerReferences },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '50Gi' } } },
  };
  await must(plane.kubectl(['create', '-f', '-'], JSON.stringify(claim)));
}

/** Runs a kubectl, helm or crd-keeper command, and prints and returns its output. */
async function show(plane: ControlPlane, command: string): Promise<string> {
  const { stdout, stderr } = await execute(plane, command.split(' '));
  const output = (stderr + stdout).trimEnd();
  console.log(`\n$ ${command}\n${output}`);
  return output;
}

function execute(plane: ControlPlane, [program, ...args]: string[]): Promise<Result> {
  if (program === 'kubectl') return plane.kubectl(args);
  if (program === 'helm') return plane.helm(3, args);
  return run(process.execPath, [MAIN, ...args, '--kubeconfig', plane.kubeconfig]);
}

function commandIn(output: string, pattern: RegExp): string {
  const command = pattern.exec(output)?.[0];
  if (!command) throw new Error(`the server's answer has no command that matches ${pattern}`);
  return command;
}
