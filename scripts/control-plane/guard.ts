import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { DEFAULT_NAME, DEFAULT_NAMESPACE } from '../../src/kube/names.ts';
import { WEBHOOK_ROUTES } from '../../src/server/webhook-paths.ts';
import { readRegistration } from '../../src/tls/webhook-configurations.ts';
import { INSTALL_YAML, objectsIn, renderInstall, type Values } from '../manifests/render.ts';
import type { ControlPlane } from './control-plane.ts';
import { type Daemon, freePort, must, startDaemon, waitFor } from './process.ts';
import { waitUntilCalled } from './webhook-probe.ts';

export const MAIN = fileURLToPath(new URL('../../dist/main.js', import.meta.url));
/** Makes a Service lead to this machine. The API server still checks the certificate for `NAME.NS.svc`. */
export const LOOPBACK_SERVICE = { type: 'ExternalName', externalName: 'localhost' };

interface Container {
  args: string[];
  env?: { name: string; value?: string }[];
}

export interface DeploymentManifest {
  metadata: { name: string; namespace: string };
  spec: { template: { spec: { serviceAccountName: string; containers: [Container] } } };
}

interface Manifest {
  kind: string;
  spec?: object;
  webhooks?: { clientConfig: { service: { port: number } } }[];
}

/** What a replica needs in order to run in place of a Deployment's pod. */
export interface Workload {
  /** The loopback port that the API server calls. */
  port: number;
  /** Acts as the Deployment's ServiceAccount. */
  kubeconfig: string;
  container: Container;
}

export interface Installed extends Workload {
  /** What was applied, as JSON. */
  manifests: string;
  /** Applies the same manifests again. */
  apply(): Promise<void>;
}

export interface GuardOptions {
  /** By default the port that the API server calls. Replicas behind a balancer each take their own. */
  port?: number;
  healthPort?: number;
  /** These come last, so they override the Deployment's. */
  args?: string[];
  env?: NodeJS.ProcessEnv;
  kubeconfig?: string;
  /** Runs in place of this checkout's build. */
  command?: [string, ...string[]];
  /** By default `called` on the port that the API server calls, and `ready` on any other. */
  wait?: 'called' | 'ready' | false;
}

export interface Guard extends Daemon {
  port: number;
  healthPort: number;
  /** Whether `/readyz` answers 200. */
  ready(): Promise<boolean>;
  metrics(): Promise<string>;
  /** The secret path at which the API server now calls a route, such as `/validate`. */
  pathOf(route: string): Promise<string>;
}

export interface InstallOptions {
  /** The chart's values. With neither these nor `manifests`, `install.yaml` is applied. */
  values?: Values;
  manifests?: string;
  /** The port of an earlier install, to upgrade it while its replicas run. */
  port?: number;
}

/** Applies the install's objects, with the Service leading to a loopback port. */
export async function installGuard(plane: ControlPlane, options: InstallOptions = {}): Promise<Installed> {
  const { values, port = await freePort() } = options;
  const text = options.manifests ?? (values ? await renderInstall(values) : await readFile(INSTALL_YAML, 'utf8'));
  const items = objectsIn<Manifest>(text);
  for (const item of items) {
    if (item.kind === 'Service') item.spec = { ...item.spec, ...LOOPBACK_SERVICE };
    for (const webhook of item.webhooks ?? []) webhook.clientConfig.service.port = port;
  }
  const manifests = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  const apply = async (): Promise<void> => {
    await must(plane.kubectl(['apply', '-f', '-'], manifests));
  };
  await apply();
  const deployment = items.find(({ kind }) => kind === 'Deployment') as unknown as DeploymentManifest;
  return { ...(await workloadOf(plane, deployment, port)), manifests, apply };
}

export async function workloadOf(plane: ControlPlane, deployment: DeploymentManifest, port: number): Promise<Workload> {
  const { serviceAccountName, containers } = deployment.spec.template.spec;
  const request = ['create', 'token', serviceAccountName, '-n', deployment.metadata.namespace, '--duration=8760h'];
  const token = (await must(plane.kubectl(request))).trim();
  return { port, kubeconfig: await plane.kubeconfigFor({ token }), container: containers[0] };
}

/** Runs the built server with the Deployment's own arguments and environment. */
export async function startGuard(plane: ControlPlane, workload: Workload, options: GuardOptions = {}): Promise<Guard> {
  const { port = workload.port, healthPort = await freePort(), kubeconfig = workload.kubeconfig } = options;
  const { wait = port === workload.port ? 'called' : 'ready' } = options;
  const { args, env = [] } = workload.container;
  const local = [`--kubeconfig=${kubeconfig}`, '--host=127.0.0.1', `--port=${port}`, `--health-port=${healthPort}`];
  const [program, ...entry] = options.command ?? [process.execPath, MAIN];
  const daemon = startDaemon(program, [...entry, ...args, ...local, ...(options.args ?? [])], {
    env: { ...Object.fromEntries(env.map(({ name, value }) => [name, value])), ...options.env },
  });
  const get = (path: string): Promise<Response> => fetch(`http://127.0.0.1:${healthPort}${path}`);
  const guard: Guard = {
    ...daemon,
    port,
    healthPort,
    ready: () =>
      get('/readyz').then(
        ({ ok }) => ok,
        () => false,
      ),
    metrics: async () => (await get('/metrics')).text(),
    pathOf: (route) => registeredPath(plane, args, route),
  };
  try {
    if (wait) await waitFor('the guard to be ready', guard.ready, guard);
    if (wait === 'called') await waitUntilCalled(plane, guard);
    return guard;
  } catch (error) {
    await guard.stop();
    throw error;
  }
}

async function registeredPath({ api }: ControlPlane, args: string[], route: string): Promise<string> {
  const flag = (name: string): string | undefined => args.find((arg) => arg.startsWith(`--${name}=`))?.split('=')[1];
  const install = { name: flag('name') ?? DEFAULT_NAME, namespace: flag('namespace') ?? DEFAULT_NAMESPACE };
  const kind = route.startsWith('/mutate') ? 'mutating' : 'validating';
  const { webhooks } = await readRegistration(api, kind, install, AbortSignal.timeout(30_000));
  const path = webhooks.find(({ name }) => WEBHOOK_ROUTES[name] === route)?.path;
  if (!path) throw new Error(`no webhook has a path for ${route}`);
  return path;
}
