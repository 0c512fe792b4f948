import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { must, run } from './process.ts';

/** Debian's signing keys. Other systems that have apt may lack them. */
export const DEBIAN_KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

/**
 * Unpacks packages into `folder`, as if that were `/`, without their dependencies. They come from the Debian release
 * `suite`, or else from the system's apt sources. apt keeps its lists in `folder` too, so this needs no root and
 * installs nothing on the machine.
 */
export async function unpackDebian(folder: string, packages: string[], suite?: string): Promise<void> {
  const cwd = join(folder, 'apt');
  await mkdir(join(cwd, 'lists/partial'), { recursive: true });
  const options = [`-oDir::State::Lists=${cwd}/lists`, `-oDir::Cache=${cwd}`];
  if (suite) {
    const sources = join(cwd, 'sources.list');
    await writeFile(sources, `deb [signed-by=${DEBIAN_KEYRING}] http://deb.debian.org/debian ${suite} main\n`);
    options.push(`-oDir::Etc::SourceList=${sources}`, '-oDir::Etc::SourceParts=-');
  }
  await must(run('apt-get', [...options, 'update'], { cwd }));
  await must(run('apt-get', [...options, 'download', ...packages], { cwd }));
  for (const file of await readdir(cwd)) {
    if (file.endsWith('.deb')) await must(run('dpkg-deb', ['--extract', file, folder], { cwd }));
  }
  await rm(cwd, { recursive: true });
}
