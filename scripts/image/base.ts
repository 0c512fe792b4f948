import { chmod, cp, mkdir, realpath, symlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { must, run } from '../control-plane/process.ts';

/** Fills `root` with a stand-in for the Node image that needs no image registry: `nodeBin`'s node and npm, and a shell. */
export async function assembleBase(root: string, nodeBin: string): Promise<void> {
  const copy = (from: string, to: string): Promise<void> =>
    cp(from, join(root, to), { dereference: true, recursive: true });
  const programs = { '/usr/bin/node': join(nodeBin, 'node'), '/bin/sh': '/bin/sh', '/usr/bin/env': '/usr/bin/env' };
  for (const [target, program] of Object.entries(programs)) {
    await copy(program, target);
    const linked = await must(run('ldd', [program]));
    for (const [, named, file = ''] of linked.matchAll(/(=> )?(\/\S+) \(0x/g)) {
      // The loader is found by its path, and a library by its name.
      await copy(file, named ? join('/usr/lib', basename(file)) : file);
    }
  }
  const npm = await realpath(join(nodeBin, 'npm'));
  await copy(dirname(dirname(npm)), '/usr/lib/node_modules/npm');
  await symlink('../lib/node_modules/npm/bin/npm-cli.js', join(root, 'usr/bin/npm'));
  await mkdir(join(root, 'tmp'));
  await chmod(join(root, 'tmp'), 0o1777);
}
