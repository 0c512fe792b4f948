// `npm run test:cluster`: runs test/cluster on a private test host. Arguments go to vitest.
//
// This file installs what the tests need while there is still a network, and makes the host's folder and cgroups.
// host.sh sets up its namespaces, and node.ts starts a one-node cluster there.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { realpath } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../../src/util/errors.ts';
import { findConda, onPath } from '../control-plane/binaries.ts';
import { run } from '../control-plane/process.ts';
import { npmCacheFor } from '../image/build.ts';
import { imageNodeBin } from '../image/node.ts';
import { hasReleased, releasedFolder } from '../released.ts';
import { inScratch } from '../scratch.ts';
import { callerCgroups, inChildCgroups } from './cgroups.ts';
import { NODE } from './network.ts';
import { argoCdBin, nodeEnvironment, nodePrograms } from './tools.ts';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
const TIME_LIMIT_SECONDS = 1800;
const NAMESPACES = [
  '--net',
  '--mount',
  '--pid',
  '--uts',
  '--ipc',
  '--cgroup',
  '--fork',
  '--kill-child',
  '--propagation=private',
];
/** Each program, and the Debian package that has it. */
const PROGRAMS = { 'apt-get': 'apt', buildah: 'buildah', git: 'git', ip: 'iproute2', unshare: 'util-linux' };

/** The usual exit code of a test that was skipped. .ci/run knows it. */
const CANNOT_RUN = 77;

try {
  const missing = await unmetNeeds();
  if (missing.length > 0) {
    console.error(`The cluster tests cannot run here. They need:\n- ${missing.join('\n- ')}`);
    process.exit(CANNOT_RUN);
  }
  const env = await install();
  await inScratch((scratch) => inChildCgroups(basename(scratch), (cgroups) => runHost(scratch, cgroups, env)));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}

async function unmetNeeds(): Promise<string[]> {
  if (process.platform !== 'linux') return ['Debian 12 or a Linux like it, such as in a virtual machine'];
  const needs: string[] = [];
  for (const [program, debianPackage] of Object.entries(PROGRAMS)) {
    if (!onPath(program)) needs.push(`${program} on PATH, from the Debian package ${debianPackage}`);
  }
  if (!findConda()) needs.push('micromamba, mamba or conda on PATH, for the kubelet and Argo CD');
  if (!(await callerCgroups()).some(({ controllers }) => controllers.includes('memory'))) {
    needs.push('cgroup v1, which systemd mounts when booted with systemd.unified_cgroup_hierarchy=0');
  }
  if (process.getuid?.() !== 0) needs.push('root, to make namespaces and cgroups');
  if (needs.length > 0) return needs;
  const { code, stderr } = await run('unshare', [...NAMESPACES, 'true']);
  return code === 0
    ? []
    : [`the right to make namespaces, which a container has only if it is privileged (${stderr.trim()})`];
}

/** Fills the cache, and returns the whole environment of the test host. */
async function install(): Promise<NodeJS.ProcessEnv> {
  await Promise.all([npmCacheFor(CHECKOUT), imageNodeBin().then(argoCdBin).then(nodeEnvironment)]);
  const released = (await hasReleased()) ? await releasedFolder() : undefined;
  if (released) await npmCacheFor(released);
  const { PATH, NO_COLOR, KUBERNETES_VERSION, MAMBA_EXE, CONDA_EXE } = process.env;
  return {
    ...{ PATH, NO_COLOR, KUBERNETES_VERSION, MAMBA_EXE, CONDA_EXE },
    HOME: '/tmp',
    XDG_CACHE_HOME: dirname(dirname(await nodePrograms())),
    NODE_ADDRESS: NODE.address,
    SERVICE_RANGE: NODE.serviceRange,
    RELEASED_FOLDER: released,
  };
}

async function runHost(scratch: string, cgroups: string[], env: NodeJS.ProcessEnv): Promise<void> {
  const visible = [CHECKOUT, dirname(await nodePrograms()), dirname(process.execPath)];
  const vitest = [
    'node_modules/vitest/vitest.mjs',
    'run',
    '--config=test/cluster/vitest.config.mjs',
    '--configLoader=native',
  ];
  const host = [
    ...['bash', 'scripts/cluster/host.sh', scratch, `${TIME_LIMIT_SECONDS}`],
    ...(await Promise.all(visible.map((folder) => realpath(folder)))),
    ...['--', process.execPath, ...vitest, ...process.argv.slice(2)],
  ];
  // The shell joins the cgroups first, so that they become the root of the new cgroup namespace.
  const joinCgroups = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"';
  const child = spawn('sh', ['-c', joinCgroups, 'sh', ...cgroups, '--', 'unshare', ...NAMESPACES, ...host], {
    cwd: CHECKOUT,
    env,
    stdio: ['ignore', 'inherit', 'inherit'],
  });
  // This process outlives an interruption, to remove the cgroups and the folder.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.kill('SIGKILL'));
  const [code] = await once(child, 'exit');
  process.exitCode = code ?? 1;
}
