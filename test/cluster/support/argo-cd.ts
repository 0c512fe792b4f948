// Argo CD's repository server and application controller, run as processes beside the cluster, with one Git repository.
import { mkdir, mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { argoCdBin, nodeEnvironment } from '../../../scripts/cluster/tools.ts';
import { must, run, startDaemon, waitFor } from '../../../scripts/control-plane/process.ts';
import { createCrd, mergePatch } from '../../support/cluster.ts';
import { FREE_FORM } from '../../support/crds.ts';
import { cluster, kubectl } from './cluster.ts';

const API_VERSION = 'argoproj.io/v1alpha1';
const APPLICATIONS = `/apis/${API_VERSION}/namespaces/argocd/applications`;
const REFRESH = 'argocd.argoproj.io/refresh';

/** A free-form stand-in for one of Argo CD's own CRDs, which its conda-forge package does not hold. */
function crdOf(kind) {
  const plural = `${kind.toLowerCase()}s`;
  return {
    metadata: { name: `${plural}.argoproj.io` },
    spec: {
      group: 'argoproj.io',
      scope: 'Namespaced',
      names: { plural, kind },
      versions: [{ name: 'v1alpha1', served: true, storage: true, schema: { openAPIV3Schema: FREE_FORM } }],
    },
  };
}

async function configure() {
  await Promise.all(['Application', 'AppProject', 'ApplicationSet'].map((kind) => createCrd(cluster, crdOf(kind))));
  await kubectl('create', 'namespace', 'argocd');
  const named = (name) => ({ name, namespace: 'argocd', labels: { 'app.kubernetes.io/part-of': 'argocd' } });
  const everything = {
    sourceRepos: ['*'],
    destinations: [{ server: '*', namespace: '*' }],
    clusterResourceWhitelist: [{ group: '*', kind: '*' }],
  };
  const items = [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: named('argocd-cm') },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: named('argocd-rbac-cm') },
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: named('argocd-secret'),
      stringData: { 'server.secretkey': 'unused' },
    },
    { apiVersion: API_VERSION, kind: 'AppProject', metadata: named('default'), spec: everything },
  ];
  await must(cluster.kubectl(['create', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items })));
}

async function startDaemons(dir) {
  const bin = await argoCdBin();
  const env = {
    PATH: (await nodeEnvironment()).PATH,
    KUBECONFIG: cluster.kubeconfig,
    ARGOCD_FAKE_IN_CLUSTER: 'true',
    ARGOCD_GPG_ENABLED: 'false',
    ARGOCD_SSH_DATA_PATH: dir,
    ARGOCD_TLS_DATA_PATH: dir,
    ARGOCD_GNUPGHOME: dir,
    ARGOCD_PLUGINSOCKFILEPATH: dir,
  };
  const start = (name, args) =>
    startDaemon(join(bin, 'argocd'), ['--redis=localhost:6379', ...args], {
      env: { ...env, ARGOCD_BINARY_NAME: name },
    });
  const redis = startDaemon(join(bin, 'redis-server'), ['--bind', '127.0.0.1', '--save', ''], { cwd: dir });
  await waitFor('Redis', async () => redis.output().includes('Ready to accept connections'), redis);
  const repoServer = start('argocd-repo-server', []);
  await waitFor(
    "Argo CD's repository server",
    async () => (await fetch('http://127.0.0.1:8084/healthz')).ok,
    repoServer,
  );
  const controller = start('argocd-application-controller', ['--namespace=argocd', '--repo-server=localhost:8081']);
  return { redis, repoServer, controller };
}

export async function startArgoCd() {
  const dir = await mkdtemp('/tmp/argo-cd-');
  const repository = join(dir, 'repository');
  const git = async (...args) =>
    (
      await must(
        run('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd: repository }),
      )
    ).trim();
  await mkdir(repository);
  await git('init');
  await configure();
  const daemons = await startDaemons(dir);

  const get = (name) => cluster.api.json({ path: `${APPLICATIONS}/${name}` });
  const patch = (name, body) => mergePatch(cluster, `${APPLICATIONS}/${name}`, body);
  const until = (name, what, test) =>
    waitFor(`${name} to ${what}`, async () => test(await get(name)), daemons.controller);

  /** Compares Git with the cluster afresh, and resolves to the application's status. */
  async function refresh(name) {
    await patch(name, { metadata: { annotations: { [REFRESH]: 'hard' } } });
    await until(name, 'be refreshed', ({ metadata }) => !metadata.annotations?.[REFRESH]);
    return (await get(name)).status;
  }

  return {
    /** The folder to write to before `sync`. */
    repository,
    refresh,

    /** Makes an application of the folder `name` in the repository. */
    async addApplication(name, namespace, source = {}) {
      const spec = {
        project: 'default',
        source: { repoURL: `file://${repository}`, path: name, targetRevision: 'HEAD', ...source },
        destination: { server: 'https://kubernetes.default.svc', namespace },
      };
      const body = { apiVersion: API_VERSION, kind: 'Application', metadata: { name }, spec };
      await cluster.api.json({ method: 'POST', path: APPLICATIONS, body });
    },

    /** Commits the repository, syncs the application once with pruning, and resolves to how that ended. */
    async sync(name) {
      await git('add', '--all');
      await git('commit', '--allow-empty', '--message=Change');
      const revision = await git('rev-parse', 'HEAD');
      await patch(name, { operation: { sync: { revision, prune: true } } });
      await until(name, 'be synced', ({ operation }) => !operation);
      return (await get(name)).status.operationState;
    },

    stop: () => Promise.all(Object.values(daemons).map((daemon) => daemon.stop())),
  };
}
