import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { must, run } from './process.ts';

/**
 * Unpacks packages from the system's apt sources into `folder`, as if that were `/`, without their dependencies.
 * apt keeps its lists there too, so this needs no root and installs nothing on the machine.
 */
export async function unpackDebian(folder: string, packages: string[]): Promise<void> {
  const cwd = join(folder, 'apt');
  await mkdir(join(cwd, 'lists/partial'), { recursive: true });
  const options = [`-oDir::State::Lists=${cwd}/lists`, `-oDir::Cache=${cwd}`];
  await must(run('apt-get', [...options, 'update'], { cwd }));
  await must(run('apt-get', [...options, 'download', ...packages], { cwd }));
  for (const file of await readdir(cwd)) {
    if (file.endsWith('.deb')) await must(run('dpkg-deb', ['--extract', file, folder], { cwd }));
  }
  await rm(cwd, { recursive: true });
}
