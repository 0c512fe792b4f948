import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { parseValue } from '../kube/documents/parse.ts';
import type { ExecConfig, KubeconfigCluster } from './kubeconfig.ts';

const API_VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];
/** The cluster's extension that is handed to a plugin as its `config`. */
const PLUGIN_EXTENSION = 'client.authentication.k8s.io/exec';

export interface PluginCredential {
  token?: string;
  cert?: string;
  key?: string;
  /** In milliseconds since the epoch. Infinite if the plugin names no time. */
  expires: number;
}

interface ExecCredential {
  apiVersion?: string;
  status?: { token?: string; clientCertificateData?: string; clientKeyData?: string; expirationTimestamp?: string };
}

/**
 * Runs a kubeconfig's credential plugin as kubectl does. The client library's own runner hides the plugin's sign-in
 * prompt, leaves its stdin open and empty, and does not set KUBERNETES_EXEC_INFO.
 */
export async function runPlugin(exec: ExecConfig, cluster: KubeconfigCluster): Promise<PluginCredential> {
  const { apiVersion = '', command, interactiveMode } = exec;
  if (!command) throw new Error('its exec plugin has no command');
  if (!API_VERSIONS.includes(apiVersion)) throw failure(exec, `needs the apiVersion ${API_VERSIONS.join(' or ')}`);
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive) throw failure(exec, 'needs a terminal, and stdin is not one');

  const spec = { cluster: exec.provideClusterInfo ? clusterInfo(cluster) : undefined, interactive };
  const env = {
    ...process.env,
    ...Object.fromEntries(exec.env?.map(({ name, value }) => [name, value]) ?? []),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
  };
  const stdin = interactive ? 'inherit' : 'ignore';
  const child = spawn(command, exec.args ?? [], { env, stdio: [stdin, 'pipe', 'inherit'] });
  const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, 'close')]).catch((error) => {
    if (error.code === 'ENOENT') throw failure(exec, `was not found. ${exec.installHint ?? ''}`);
    throw failure(exec, `cannot be run (${error.code})`);
  });
  if (code !== 0) throw failure(exec, signal ? `was ended by ${signal}` : `failed with exit code ${code}`);
  return credentialIn(output, exec);
}

function credentialIn(output: string, exec: ExecConfig): PluginCredential {
  const answer = parseValue(output, `the output of the exec plugin ${exec.command}`) as ExecCredential | undefined;
  if (answer?.apiVersion !== exec.apiVersion) throw failure(exec, `printed no ExecCredential of ${exec.apiVersion}`);
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp = '' } = answer?.status ?? {};
  if (!token && !(cert && key)) throw failure(exec, 'gave neither a token nor a certificate with its key');
  return { token, cert, key, expires: Date.parse(expirationTimestamp) || Number.POSITIVE_INFINITY };
}

function failure({ command }: ExecConfig, cause: string): Error {
  return new Error(`the exec plugin ${command} ${cause}`);
}

function clusterInfo(cluster: KubeconfigCluster): object {
  const { extensions, 'certificate-authority': caFile, ...rest } = cluster;
  return {
    ...rest,
    ...(caFile && { 'certificate-authority-data': readFileSync(caFile, 'base64') }),
    config: extensions?.find(({ name }) => name === PLUGIN_EXTENSION)?.extension ?? null,
  };
}
