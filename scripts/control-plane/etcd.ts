// Nearly every real cluster has etcd 3.5, with which a fresh list comes from the watch cache. With 3.4.16, the only
// one on conda-forge, it comes from etcd. That difference can hide a fault, so 3.5 is taken from Debian.
import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../src/util/errors.ts';
import { findConda, KUBERNETES_VERSION, kubernetesBinary } from './binaries.ts';
import { cached } from './cache.ts';
import { DEBIAN_KEYRING, unpackDebian } from './debian.ts';
import { must, run } from './process.ts';

/**
 * The etcd to run. `CRD_KEEPER_ETCD` is `3.4` or `3.5`, and the latter insists on Debian's. Unset, it is 3.5 where that can
 * be had, except on Kubernetes 1.30, and otherwise the one that comes with the other programs.
 */
export async function etcdBinary(requested = process.env.CRD_KEEPER_ETCD): Promise<string> {
  if (requested === '3.5') return debianEtcd();
  if (requested && requested !== '3.4') {
    throw new Error(`CRD_KEEPER_ETCD must be 3.4 or 3.5, not ${JSON.stringify(requested)}`);
  }
  const isFromConda = !process.env.KUBEBUILDER_ASSETS && findConda();
  if (!requested && isFromConda && !KUBERNETES_VERSION.startsWith('1.30') && existsSync(DEBIAN_KEYRING)) {
    try {
      return await debianEtcd();
    } catch (error) {
      console.error(`Using etcd 3.4, because Debian's 3.5 cannot be had: ${messageOf(error)}`);
      // The processes that this one starts should not try again.
      process.env.CRD_KEEPER_ETCD = '3.4';
    }
  }
  return kubernetesBinary('etcd');
}

async function debianEtcd(): Promise<string> {
  const bin = await cached('etcd-3.5', async (folder) => {
    const root = join(folder, 'root');
    await unpackDebian(root, ['etcd-server'], 'trixie');
    await rename(join(root, 'usr/bin/etcd'), join(folder, 'etcd'));
    await rm(root, { recursive: true });
    // It was built for a C library that may be newer than this machine's.
    await must(run(join(folder, 'etcd'), ['--version']));
  });
  return join(bin, 'etcd');
}
