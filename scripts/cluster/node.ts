// A one-node cluster with real pods. It runs only on the private test host that host.sh sets up.
import { mkdir, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { type ControlPlane, startControlPlane } from '../control-plane/control-plane.ts';
import { type Daemon, must, run, startDaemon, waitFor } from '../control-plane/process.ts';
import { NODE } from './network.ts';
import { nodeEnvironment, nodePrograms } from './tools.ts';

export const SANDBOX_IMAGE = 'localhost/sandbox:1';
const CONTAINERD_SOCKET = '/run/containerd/containerd.sock';

export interface NodeCluster {
  plane: ControlPlane;
  /** The node's programs, by name. */
  daemons: Map<string, Daemon>;
}

/** Resolves when the node is Ready. Pods start once `SANDBOX_IMAGE` and their own image have been imported. */
export async function startNodeCluster(): Promise<NodeCluster> {
  if (process.env.NODE_ADDRESS !== NODE.address || hostname() !== NODE.name) {
    throw new Error('this starts a kubelet, so it runs only on the private host of npm run test:cluster');
  }
  const env = await nodeEnvironment();
  const plane = await startControlPlane({
    node: NODE,
    apiServerArgs: ['--kubelet-preferred-address-types=InternalIP'],
  });
  const daemons = new Map<string, Daemon>();
  const start = (program: string, args: string[]): Daemon => {
    const daemon = startDaemon(program, args, { env });
    daemons.set(program, daemon);
    return daemon;
  };
  const kubeconfig = `--kubeconfig=${plane.kubeconfig}`;
  const alone = [kubeconfig, '--leader-elect=false', '--secure-port=0'];

  const containerd = start('containerd', [`--config=${await configureContainerd()}`]);
  start('kube-controller-manager', [...alone, `--root-ca-file=${join(plane.dir, 'apiserver.crt')}`]);
  start('kube-scheduler', alone);
  await waitFor('containerd', () => must(run('ctr', ['version'], { env })), containerd);
  const kubelet = start('kubelet', [kubeconfig, `--config=${await configureKubelet()}`, `--node-ip=${NODE.address}`]);
  const untainted = async (): Promise<boolean> =>
    (await must(plane.kubectl(['get', 'node', NODE.name, '--output=jsonpath={.spec.taints}']))) === '';
  await waitFor('the node to be ready', untainted, kubelet);

  // The zeros leave the machine's own connection tracking and out-of-memory settings as they are.
  const proxy = start('kube-proxy', [
    kubeconfig,
    `--cluster-cidr=${NODE.podRange}`,
    '--conntrack-max-per-core=0',
    '--conntrack-tcp-timeout-established=0',
    '--conntrack-tcp-timeout-close-wait=0',
    '--oom-score-adj=0',
  ]);
  const routed = async (): Promise<boolean> =>
    (await must(run('iptables-save', [], { env }))).includes('default/kubernetes');
  await waitFor("the API server's Service to be routed", routed, proxy);
  return { plane, daemons };
}

async function configureContainerd(): Promise<string> {
  const network = {
    cniVersion: '1.0.0',
    name: 'pods',
    plugins: [
      {
        type: 'bridge',
        bridge: 'pods0',
        isGateway: true,
        ipam: { type: 'host-local', subnet: NODE.podRange, routes: [{ dst: '0.0.0.0/0' }] },
      },
    ],
  };
  await mkdir('/run/cni-config');
  await writeFile('/run/cni-config/pods.conflist', JSON.stringify(network));
  const file = '/run/containerd.toml';
  await writeFile(
    file,
    `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${SANDBOX_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "${await nodePrograms()}/usr/lib/cni"
conf_dir = "/run/cni-config"
`,
  );
  return file;
}

async function configureKubelet(): Promise<string> {
  const configuration = {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
    cgroupDriver: 'cgroupfs',
    // The API server has no client certificate to read logs with, and nothing else is on this network.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
    // These keep the kubelet from changing the machine's settings, or from raising its own limits.
    protectKernelDefaults: true,
    oomScoreAdj: 0,
    maxOpenFiles: Number(await must(run('sh', ['-c', 'ulimit -Hn']))),
    failSwapOn: false,
    resolvConf: '',
    volumePluginDir: '/var/lib/kubelet/volume-plugins',
    // However full the machine's disk is, images cannot be pulled again and pods have nowhere else to go.
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '100Mi' },
  };
  const file = '/run/kubelet.json';
  await writeFile(file, JSON.stringify(configuration));
  return file;
}
