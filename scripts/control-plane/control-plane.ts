import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Api, connect } from '../../src/client/api.ts';
import { apiPath } from '../../src/client/paths.ts';
import { type HelmMajor, helmBinary, kubernetesBinary } from './binaries.ts';
import { etcdBinary } from './etcd.ts';
import { type Daemon, freePort, type Result, run, startDaemon, waitFor } from './process.ts';

/** The name that the controllers have on a real cluster, by which the server recognises the garbage collector. */
const CONTROLLER_USER = 'system:kube-controller-manager';

export interface PlaneOptions {
  /** Also run the garbage collector and the namespace controller. */
  controllers?: boolean;
  apiServerArgs?: string[];
  etcdArgs?: string[];
  /** Overrides `CRD_KEEPER_ETCD`, for a test of what happens on only one of them. */
  etcdVersion?: '3.4' | '3.5';
  /** For a cluster with a real node, in a network namespace of its own: where pods reach the API server. */
  node?: { address: string; serviceRange: string };
}

/** A real etcd and kube-apiserver on loopback. It has no kubelet, so pods never start unless a node is added. */
export interface ControlPlane {
  /** A scratch folder, removed by `stop`. */
  dir: string;
  /** The administrator's kubeconfig, and a client that uses it. */
  kubeconfig: string;
  api: Api;
  etcdUrl: string;
  kubectl(args: string[], input?: string): Promise<Result>;
  helm(major: HelmMajor, args: string[]): Promise<Result>;
  /** Writes a kubeconfig for this control plane with the given `user` entry, and returns its path. */
  kubeconfigFor(user: object): Promise<string>;
  /** Starts the garbage collector and the namespace controller. */
  startControllers(): Promise<Daemon>;
  restartApiServer(): Promise<void>;
  /** Starts one more API server, which reaches the same etcd at `etcdVia`. Resolves to its URL, before it is ready. */
  addApiServer(etcdVia: string): Promise<string>;
  stop(): Promise<void>;
}

export async function startControlPlane(options: PlaneOptions = {}): Promise<ControlPlane> {
  const kubectl = await kubernetesBinary('kubectl');
  const dir = await mkdtemp(join(tmpdir(), 'crd-keeper-'));
  const daemons: Daemon[] = [];
  const start = (binary: string, args: string[]): Daemon => {
    const daemon = startDaemon(binary, args);
    daemons.push(daemon);
    return daemon;
  };
  const stop = async (): Promise<void> => {
    await Promise.all(daemons.map((daemon) => daemon.stop()));
    await rm(dir, { recursive: true, force: true });
  };

  try {
    const etcdUrl = `http://127.0.0.1:${await freePort()}`;
    const etcd = start(await etcdBinary(options.etcdVersion), [
      ...(await etcdArgs(dir, etcdUrl)),
      ...(options.etcdArgs ?? []),
    ]);
    await waitFor('etcd', async () => (await fetch(`${etcdUrl}/health`)).ok, etcd);

    const port = await freePort();
    const token = randomUUID();
    const controllerToken = randomUUID();
    const server = `https://${options.node?.address ?? '127.0.0.1'}:${port}`;
    const kubeconfigFor = (user: object): Promise<string> => writeKubeconfig(dir, server, user);
    const kubeconfig = await kubeconfigFor({ token });
    const api = connect({ kubeconfig });
    const args = [
      ...(await apiServerArgs(dir, port, etcdUrl, { admin: token, [CONTROLLER_USER]: controllerToken })),
      ...networkArgs(options),
      ...(options.apiServerArgs ?? []),
    ];
    const startApiServer = async (): Promise<Daemon> => {
      const daemon = start(await kubernetesBinary('kube-apiserver'), args);
      await waitFor("kube-apiserver's certificate", async () => existsSync(join(dir, 'apiserver.key')), daemon);
      await waitFor('kube-apiserver', () => api.text({ path: apiPath`/readyz` }), daemon);
      await waitFor('the default namespace', () => api.text({ path: apiPath`/api/v1/namespaces/default` }), daemon);
      return daemon;
    };
    let apiServer = await startApiServer();
    const startControllers = async (): Promise<Daemon> => {
      const asController = await kubeconfigFor({ token: controllerToken });
      return start(await kubernetesBinary('kube-controller-manager'), controllerArgs(asController));
    };
    if (options.controllers) await startControllers();

    const env = { KUBECONFIG: kubeconfig, KUBECACHEDIR: join(dir, 'cache'), ...helmHomes(dir) };
    return {
      dir,
      kubeconfig,
      api,
      etcdUrl,
      kubeconfigFor,
      startControllers,
      stop,
      kubectl: (args, input) => run(kubectl, args, { env, input }),
      helm: async (major, args) => run(await helmBinary(major), args, { env }),
      async restartApiServer(): Promise<void> {
        await apiServer.stop();
        apiServer = await startApiServer();
      },
      async addApiServer(etcdVia): Promise<string> {
        const url = new URL(server);
        url.port = String(await freePort());
        const shared = args.filter((arg) => !/^--(etcd-servers|secure-port)=/.test(arg));
        const own = [`--etcd-servers=${etcdVia}`, `--secure-port=${url.port}`];
        start(await kubernetesBinary('kube-apiserver'), [...shared, ...own]);
        return url.origin;
      },
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function etcdArgs(dir: string, url: string): Promise<string[]> {
  return [
    `--data-dir=${join(dir, 'etcd')}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=http://127.0.0.1:${await freePort()}`,
    '--unsafe-no-fsync',
  ];
}

async function apiServerArgs(
  dir: string,
  port: number,
  etcdUrl: string,
  tokenOfUser: Record<string, string>,
): Promise<string[]> {
  const key = join(dir, 'service-accounts.key');
  const tokens = join(dir, 'tokens.csv');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  await writeFile(key, privateKey.export({ type: 'sec1', format: 'pem' }));
  const rows = Object.entries(tokenOfUser).map(([user, token]) => `${token},${user},${user},system:masters\n`);
  await writeFile(tokens, rows.join(''));
  return [
    `--etcd-servers=${etcdUrl}`,
    `--cert-dir=${dir}`,
    `--secure-port=${port}`,
    '--authorization-mode=RBAC',
    `--token-auth-file=${tokens}`,
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${key}`,
    `--service-account-signing-key-file=${key}`,
  ];
}

function networkArgs({ node }: PlaneOptions): string[] {
  if (node) {
    return [
      `--bind-address=${node.address}`,
      `--advertise-address=${node.address}`,
      `--service-cluster-ip-range=${node.serviceRange}`,
    ];
  }
  return [
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    // Endpoints may not hold a loopback address.
    '--endpoint-reconciler-type=none',
    // On loopback too, so that a webhook behind a ClusterIP never sends a packet off this machine.
    '--service-cluster-ip-range=127.77.0.0/16',
    // No controller makes the default ServiceAccount that this plugin demands of a pod.
    '--disable-admission-plugins=ServiceAccount',
  ];
}

function controllerArgs(kubeconfig: string): string[] {
  return [
    `--kubeconfig=${kubeconfig}`,
    '--controllers=garbage-collector-controller,namespace-controller',
    '--leader-elect=false',
    '--secure-port=0',
  ];
}

function helmHomes(dir: string): NodeJS.ProcessEnv {
  const home = join(dir, 'helm');
  return { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
}

async function writeKubeconfig(dir: string, server: string, user: object): Promise<string> {
  const file = join(dir, `kubeconfig-${randomUUID().slice(0, 8)}`);
  const cluster = { server, 'certificate-authority': join(dir, 'apiserver.crt') };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'throwaway', cluster }],
    users: [{ name: 'user', user }],
    contexts: [{ name: 'throwaway', context: { cluster: 'throwaway', user: 'user' } }],
    'current-context': 'throwaway',
  };
  await writeFile(file, JSON.stringify(config), { mode: 0o600 });
  return file;
}
