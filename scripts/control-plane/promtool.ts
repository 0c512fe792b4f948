import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { onPath } from './binaries.ts';
import { cached } from './cache.ts';
import { unpackDebian } from './debian.ts';

/** conda-forge's Prometheus leaves promtool out. So it comes from the PATH, or else from the system's apt sources. */
export async function promtoolBinary(): Promise<string> {
  const installed = onPath('promtool');
  if (installed) return installed;
  if (!onPath('apt-get')) throw new Error('the tests of the alerts need promtool on PATH. It comes with Prometheus.');
  return join(await cached('promtool', unpackFromApt), 'promtool');
}

async function unpackFromApt(folder: string): Promise<void> {
  const root = join(folder, 'root');
  // Up to Debian 12 it is part of the server's package.
  await unpackDebian(root, ['promtool']).catch(() => unpackDebian(root, ['prometheus']));
  await rename(join(root, 'usr/bin/promtool'), join(folder, 'promtool'));
  await rm(root, { recursive: true });
}
