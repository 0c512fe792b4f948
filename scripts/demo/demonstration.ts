import { fileURLToPath } from 'node:url';
import type { ControlPlane } from '../control-plane/control-plane.ts';
import { MAIN } from '../control-plane/guard.ts';
import { must, run } from '../control-plane/process.ts';

const CRD = 'databases.demo.example.com';

/** Shows a delete being refused, then pushed through, then undone. Rejects if any of that does not happen. */
export async function demonstrate(plane: ControlPlane): Promise<void> {
  const create = (file: string): Promise<string> =>
    must(plane.kubectl(['apply', '-f', fileURLToPath(new URL(file, import.meta.url))]));
  const databases = (field: string): Promise<string> =>
    must(plane.kubectl(['get', CRD, `-o=jsonpath={.items[*].${field}}`]));

  await create('crd.yaml');
  await must(plane.kubectl(['wait', '--for=condition=Established', `crd/${CRD}`]));
  await create('objects.yaml');
  const [uids, specs] = [await databases('metadata.uid'), await databases('spec')];

  await show(plane, 'kubectl get databases');
  const denial = await show(plane, `kubectl delete crd ${CRD}`);
  await show(plane, 'kubectl get databases');
  if (!denial.includes('[objects-deleted]')) throw new Error('the server did not refuse the delete');
  if ((await databases('metadata.uid')) !== uids) throw new Error('the objects did not survive');
  console.log('\nThe delete was refused, and every object is still there. Now someone pushes it through.');

  await show(plane, commandIn(denial, /kubectl annotate .*/));
  const warning = await show(plane, `kubectl delete crd ${CRD}`);
  if (!(await show(plane, `kubectl get crd ${CRD}`)).includes('NotFound')) throw new Error('the CRD was not deleted');
  console.log('\nThe CRD and its objects are gone, and nobody took a backup. The warning says how to get them back.');

  await show(plane, `${commandIn(warning, /crd-keeper undo .*/)} --yes`);
  await show(plane, 'kubectl get databases');
  if ((await databases('spec')) !== specs) throw new Error('the objects did not come back');
  console.log('\nThe delete was undone, and every object is back.');
}

/** Runs a kubectl or crd-keeper command, and prints and returns its output. */
async function show(plane: ControlPlane, command: string): Promise<string> {
  const [program, ...args] = command.split(' ');
  const { stdout, stderr } = await (program === 'kubectl'
    ? plane.kubectl(args)
    : run(process.execPath, [MAIN, ...args, '--kubeconfig', plane.kubeconfig]));
  const output = (stderr + stdout).trimEnd();
  console.log(`\n$ ${command}\n${output}`);
  return output;
}

function commandIn(output: string, pattern: RegExp): string {
  const command = pattern.exec(output)?.[0];
  if (!command) throw new Error(`the server's answer has no command that matches ${pattern}`);
  return command;
}
