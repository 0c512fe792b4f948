// The programs that make a real node. They are unpacked into the cache, so no service is installed on the machine.
import { symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { condaBin, helmBinary, kubernetesBin } from '../control-plane/binaries.ts';
import { cached } from '../control-plane/cache.ts';
import { unpackDebian } from '../control-plane/debian.ts';

const ARGO_CD_VERSION = '3.4.3';
const IPTABLES_LIBRARIES = ['libxtables12', 'libmnl0', 'libnftnl11', 'libnetfilter-conntrack3', 'libnfnetlink0'];
/** catatonit is a static program that can wait forever, which is all that a pod's sandbox has to do. */
const DEBIAN_PACKAGES = [
  'containerd',
  'runc',
  'containernetworking-plugins',
  'catatonit',
  'iptables',
  ...IPTABLES_LIBRARIES,
];

/** The folder that Debian's packages are unpacked in, as if it were `/`. */
export function nodePrograms(): Promise<string> {
  return cached('node-programs', async (root) => {
    await unpackDebian(root, DEBIAN_PACKAGES);
    // Installing the package would have made these links.
    for (const name of ['iptables', 'iptables-save', 'iptables-restore']) {
      await symlink('xtables-nft-multi', join(root, 'usr/sbin', name));
    }
  });
}

/** The folder that holds `argocd` and `redis-server`. */
export function argoCdBin(): Promise<string> {
  return condaBin(`argo-cd-${ARGO_CD_VERSION}`, [`argocd-cli=${ARGO_CD_VERSION}`, 'redis-server']);
}

/** The environment in which all these programs find each other, and their libraries. */
export async function nodeEnvironment(): Promise<NodeJS.ProcessEnv> {
  const root = await nodePrograms();
  const libraries = join(root, 'usr/lib', `${process.arch === 'x64' ? 'x86_64' : 'aarch64'}-linux-gnu`);
  const own = [join(root, 'usr/bin'), join(root, 'usr/sbin'), await kubernetesBin(), dirname(await helmBinary(3))];
  return {
    PATH: [...own, process.env.PATH].join(':'),
    LD_LIBRARY_PATH: libraries,
    XTABLES_LIBDIR: join(libraries, 'xtables'),
  };
}
