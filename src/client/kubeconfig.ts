import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { decodeText } from '../kube/documents/decode.ts';
import { InputError } from '../kube/documents/document.ts';
import { parseValue } from '../kube/documents/parse.ts';
import { messageOf } from '../util/errors.ts';

export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
  /** The user and groups to impersonate, in place of the kubeconfig's. */
  as?: string;
  asGroup?: string[];
}

export interface KubeconfigCluster {
  server?: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
  extensions?: { name?: string; extension?: unknown }[] | null;
}

export interface KubeconfigUser {
  token?: string;
  tokenFile?: string;
  username?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  exec?: ExecConfig | null;
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[] | null;
  'as-user-extra'?: Record<string, string[]> | null;
}

export interface ExecConfig {
  apiVersion?: string;
  command?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
}

/** A context with the entries that it names. Their paths are absolute. */
export interface KubeconfigContext {
  name: string;
  namespace?: string;
  cluster: KubeconfigCluster;
  user: KubeconfigUser;
}

interface Entries {
  context: { cluster?: string; user?: string; namespace?: string };
  cluster: KubeconfigCluster;
  user: KubeconfigUser;
}

interface KubeconfigFile {
  /** The file's relative paths start here. */
  folder: string;
  content: Record<string, unknown>;
}

/**
 * Finds the context as kubectl does: in the given file, `KUBECONFIG` or `~/.kube/config`. Undefined in a pod that has
 * none of them. Only the entries in use are looked at, so a broken one that is not does no harm.
 */
export function findContext({ kubeconfig, context }: ClusterOptions): KubeconfigContext | undefined {
  const isInPod = !kubeconfig && !context && process.env.KUBERNETES_SERVICE_HOST;
  if (isInPod && !defaultFiles().some((file) => existsSync(file))) return undefined;
  const files = readFiles(kubeconfig);
  const name = context || String(files.map(({ content }) => content['current-context']).find(Boolean) ?? '');
  if (!name) throw new Error('the kubeconfig has no current context: pass --context');

  const chosen = findEntry(files, 'context', name)?.entry;
  const cluster = findEntry(files, 'cluster', chosen?.cluster);
  if (!chosen || !cluster) throw new Error(`the kubeconfig has no context ${JSON.stringify(name)} with a cluster`);
  const user = findEntry(files, 'user', chosen.user);
  return {
    name,
    namespace: chosen.namespace || undefined,
    cluster: withScheme(withPaths(cluster.entry, cluster.folder, ['certificate-authority'])),
    user: user ? withUserPaths(user.entry, user.folder) : {},
  };
}

export function listContexts({ kubeconfig }: ClusterOptions): string[] {
  return readFiles(kubeconfig).flatMap(({ content: { contexts } }) =>
    Array.isArray(contexts) ? contexts.map((entry) => String(entry?.name ?? '')).filter(Boolean) : [],
  );
}

function readFiles(kubeconfig?: string): KubeconfigFile[] {
  const candidates = kubeconfig ? [kubeconfig] : defaultFiles();
  const files = candidates.filter((file) => existsSync(file)).map(readFile);
  if (files.length > 0) return files;
  throw new Error(`no kubeconfig at ${candidates.join(' or ')}: pass --kubeconfig or set KUBECONFIG`);
}

function defaultFiles(): string[] {
  return (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter).filter(Boolean);
}

function readFile(file: string): KubeconfigFile {
  try {
    return { folder: dirname(file), content: { ...(parseValue(decodeText(readFileSync(file)), file) as object) } };
  } catch (error) {
    // The parser's messages name the file, and never quote it.
    throw new Error(`cannot read the kubeconfig ${error instanceof InputError ? '' : `${file}: `}${messageOf(error)}`);
  }
}

/** The first file that has an entry of this name wins. */
function findEntry<Kind extends keyof Entries>(
  files: KubeconfigFile[],
  kind: Kind,
  name: string | undefined,
): { entry: Entries[Kind]; folder: string } | undefined {
  for (const { folder, content } of files) {
    const list = content[`${kind}s`];
    const found = Array.isArray(list) && list.find((item) => String(item?.name ?? '') === String(name ?? ''));
    if (found) return { entry: found[kind] ?? {}, folder };
  }
  return undefined;
}

/** kubectl takes a bare `host:port` for plain HTTP. */
function withScheme(cluster: KubeconfigCluster): KubeconfigCluster {
  const { server } = cluster;
  return server && !String(server).includes('://') ? { ...cluster, server: `http://${server}` } : cluster;
}

function withPaths<Entry extends object>(entry: Entry, folder: string, keys: (keyof Entry)[]): Entry {
  const paths = keys.filter((key) => entry[key]).map((key) => [key, resolve(folder, String(entry[key]))]);
  return { ...entry, ...Object.fromEntries(paths) };
}

function withUserPaths(user: KubeconfigUser, folder: string): KubeconfigUser {
  const { exec } = user;
  // A command with no folder in its name is looked up on the PATH.
  const isPath = exec?.command && basename(exec.command) !== exec.command;
  return {
    ...withPaths(user, folder, ['client-certificate', 'client-key', 'tokenFile']),
    exec: isPath ? withPaths(exec, folder, ['command']) : exec,
  };
}
