import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { must, run } from '../../scripts/control-plane/process.ts';

/** Runs the built program, or another build's `main`, with no cluster unless the arguments name one. */
export const offline = (args, { main = MAIN, ...options } = {}) => run(process.execPath, [main, ...args], options);

/** Runs the built program as the control plane's administrator, or as `kubeconfig`. */
export const cli = (plane, args, { kubeconfig = plane.kubeconfig, env, ...options } = {}) =>
  offline(args, { ...options, env: { ...env, KUBECONFIG: kubeconfig } });

/** The JSON result, with the exit code as `code`. */
export async function cliJson(plane, args, options = {}) {
  const { code, stdout, stderr } = await cli(plane, [...args, '-o', 'json'], options);
  if (!stdout) throw new Error(`exit ${code} with no result: ${stderr}`);
  return { code, ...JSON.parse(stdout) };
}

/** A kubeconfig without credentials. */
export function kubeconfigAt(dir, server) {
  return fileOf(
    { dir },
    {
      clusters: [{ name: 'c', cluster: { server, 'insecure-skip-tls-verify': true } }],
      users: [{ name: 'u', user: {} }],
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
      'current-context': 'c',
    },
  );
}

export const scratch = (plane) => mkdtempSync(join(plane.dir, 'cli-'));

/** A file that holds these documents. */
export function fileOf(plane, ...documents) {
  const file = join(scratch(plane), 'input.yaml');
  writeFileSync(file, documents.map((document) => JSON.stringify(document)).join('\n---\n'));
  return file;
}

/** The kubeconfig of a new account with these ClusterRole rules. */
export async function accountWith(plane, name, rules) {
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  const subject = { kind: 'ServiceAccount', name, namespace: 'default' };
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name };
  const file = fileOf(
    plane,
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } },
    { apiVersion, kind: 'ClusterRole', metadata: { name }, rules },
    { apiVersion, kind: 'ClusterRoleBinding', metadata: { name }, roleRef, subjects: [subject] },
  );
  await must(plane.kubectl(['create', '-f', file]));
  return plane.kubeconfigFor({ token: (await must(plane.kubectl(['create', 'token', name]))).trim() });
}
