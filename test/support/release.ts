import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { releasedFolder } from '../../scripts/released.ts';

/** A release's program and default install. By default it is the last release. */
export async function releaseAt(commit = undefined) {
  const folder = await releasedFolder(commit);
  const main = join(folder, 'dist/main.js');
  return {
    version: JSON.parse(await readFile(join(folder, 'package.json'), 'utf8')).version,
    main,
    command: [process.execPath, main],
    chart: join(folder, 'manifests/chart'),
    manifests: await readFile(join(folder, 'manifests/install.yaml'), 'utf8'),
  };
}

/** The release whose JSON and stored data are being recorded, in place of a test of this checkout. */
export const recorded = process.env.RECORD_RELEASE ? await releaseAt(process.env.RECORD_RELEASE) : undefined;
