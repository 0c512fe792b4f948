// The test host's own cgroups: one child of the caller's cgroup in each cgroup v1 hierarchy.
import { mkdir, readdir, readFile, rmdir, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { run, waitFor } from '../control-plane/process.ts';

const MEMORY_BYTES = 6 * 2 ** 30;
/** With the default of 1024, the whole cluster would get as much CPU as one other process. */
const CPU_SHARES = 8192;

export interface Cgroup {
  controllers: string[];
  folder: string;
}

/** The cgroups that this process is in. There are none on a machine with only cgroup v2. */
export async function callerCgroups(): Promise<Cgroup[]> {
  const { stdout } = await run('findmnt', [
    '--raw',
    '--noheadings',
    '--types=cgroup',
    '--output=TARGET,FSROOT,FS-OPTIONS',
  ]);
  const mounts = stdout.split('\n').map((line) => line.split(' '));
  const memberships = (await readFile('/proc/self/cgroup', 'utf8')).matchAll(/^\d+:([^:]+):(.*)$/gm);
  return [...memberships].flatMap(([, names = '', path = '']) => {
    const controllers = names.split(',');
    const [target, root] =
      mounts.find(([, , options]) => options?.split(',').some((it) => controllers.includes(it))) ?? [];
    return target && root ? { controllers, folder: join(target, relative(root, path)) } : [];
  });
}

/** Runs `use` with the folders of new, limited cgroups, and removes them afterwards. */
export async function inChildCgroups(name: string, use: (folders: string[]) => Promise<void>): Promise<void> {
  const made: string[] = [];
  try {
    for (const { controllers, folder: parent } of await callerCgroups()) {
      const folder = join(parent, name);
      await mkdir(folder);
      made.push(folder);
      if (controllers.includes('memory')) await writeFile(join(folder, 'memory.limit_in_bytes'), `${MEMORY_BYTES}`);
      if (controllers.includes('cpu')) await writeFile(join(folder, 'cpu.shares'), `${CPU_SHARES}`);
      if (controllers.includes('cpuset')) {
        // A new cpuset has no CPUs and no memory, and so takes no process.
        for (const file of ['cpuset.cpus', 'cpuset.mems'])
          await writeFile(join(folder, file), await readFile(join(parent, file)));
      }
    }
    await use(made);
  } finally {
    // A cgroup stays busy for a moment after its processes are killed.
    for (const folder of made) await waitFor(`${folder} to be removed`, () => removeTree(folder).then(() => true));
  }
}

async function removeTree(folder: string): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) await removeTree(join(folder, entry.name));
  }
  await rmdir(folder);
}
