import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { onPath } from './binaries.ts';
import { cached } from './cache.ts';
import { must, type Result, run } from './process.ts';

/** conda-forge's Prometheus leaves promtool out. So it comes from the PATH, or else from the system's apt sources. */
export async function promtoolBinary(): Promise<string> {
  const installed = onPath('promtool');
  if (installed) return installed;
  if (!onPath('apt-get')) throw new Error('the tests of the alerts need promtool on PATH. It comes with Prometheus.');
  return join(await cached('promtool', unpackFromApt), 'promtool');
}

/** apt keeps its lists in a folder of ours, and the package is only unpacked, so this needs no root. */
async function unpackFromApt(folder: string): Promise<void> {
  const cwd = join(folder, 'apt');
  await mkdir(join(cwd, 'lists/partial'), { recursive: true });
  const options = [`-oDir::State::Lists=${cwd}/lists`, `-oDir::Cache=${cwd}`];
  const apt = (...args: string[]): Promise<Result> => run('apt-get', [...options, ...args], { cwd });
  await must(apt('update'));
  // Up to Debian 12 it is part of the server's package.
  if ((await apt('download', 'promtool')).code !== 0) await must(apt('download', 'prometheus'));
  const archives = (await readdir(cwd)).filter((file) => file.endsWith('.deb'));
  await must(run('dpkg-deb', ['--extract', ...archives, 'files'], { cwd }));
  await rename(join(cwd, 'files/usr/bin/promtool'), join(folder, 'promtool'));
  await rm(cwd, { recursive: true });
}
