import { existsSync, readFileSync } from 'node:fs';
import { BlockList, isIP } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { load } from 'js-yaml';
import { getProxyForUrl } from 'proxy-from-env';
import { messageOf } from '../util/errors.ts';

export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
  /** The user and groups to impersonate, in place of the kubeconfig's. */
  as?: string;
  asGroup?: string[];
}

/** Finds the cluster as kubectl does: the given file, `KUBECONFIG`, `~/.kube/config`, then the pod's own account. */
export function loadKubeConfig({ kubeconfig, context }: ClusterOptions): KubeConfig {
  const candidates = kubeconfig ? [kubeconfig] : defaultFiles();
  const files = candidates.filter((file) => existsSync(file));
  const config = new KubeConfig();
  if (files.length > 0) merge(config, files.map(readFile));
  else if (!kubeconfig && process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else throw new Error(`no kubeconfig at ${candidates.join(' or ')}: pass --kubeconfig or set KUBECONFIG`);

  if (context) config.setCurrentContext(context);
  if (!config.getCurrentCluster()) {
    const name = config.getCurrentContext();
    throw new Error(
      name
        ? `the kubeconfig has no context ${JSON.stringify(name)} with a cluster`
        : 'the kubeconfig has no current context: pass --context',
    );
  }
  config.clusters = config.clusters.map((cluster) => ({
    ...cluster,
    proxyUrl: cluster.proxyUrl || environmentProxy(cluster.server),
  }));
  return config;
}

function defaultFiles(): string[] {
  return (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter).filter(Boolean);
}

/** Look-ups take the first entry of a name, as kubectl's do. The library's own merge throws on a repeat. */
function merge(config: KubeConfig, parts: KubeConfig[]): void {
  config.loadFromOptions({
    clusters: parts.flatMap(({ clusters }) => clusters),
    users: parts.flatMap(({ users }) => users),
    contexts: parts.flatMap(({ contexts }) => contexts),
    currentContext: parts.find(({ currentContext }) => currentContext)?.currentContext,
  });
}

function readFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const raw = load(readFileSync(file, 'utf8')) as {
      users?: { name: string; user?: { tokenFile?: string } }[];
    } | null;
    if (!raw) return config;
    config.loadFromFile(file);
    // The library does not know `tokenFile`.
    config.users = config.users.map((user) => {
      const tokenFile = raw.users?.find(({ name }) => name === user.name)?.user?.tokenFile;
      return tokenFile ? { ...user, token: readFileSync(resolve(dirname(file), tokenFile), 'utf8').trim() } : user;
    });
    return config;
  } catch (error) {
    // Later lines of a parser's message quote the file, which holds credentials.
    throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
  }
}

/** Like kubectl, never sends loopback traffic through `HTTPS_PROXY`. */
function environmentProxy(server: string): string | undefined {
  if (/^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/.test(server)) return undefined;
  if (isInRanges(server, process.env.no_proxy || process.env.NO_PROXY || '')) return undefined;
  return getProxyForUrl(server) || undefined;
}

/** Whether the server's host is an address in one of the CIDR entries of `noProxy`, which the library passes over. */
export function isInRanges(server: string, noProxy: string): boolean {
  const host = URL.canParse(server) ? new URL(server).hostname.replace(/^\[|\]$/g, '') : '';
  const version = isIP(host);
  if (!version) return false;
  const [family, bits] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const ranges = new BlockList();
  for (const entry of noProxy.split(/[,\s]+/)) {
    const [, address = '', prefix] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
    if (isIP(address) === version && Number(prefix) <= bits) ranges.addSubnet(address, Number(prefix), family);
  }
  return ranges.check(host, family);
}
