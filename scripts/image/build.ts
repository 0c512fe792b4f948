// Builds images with buildah, with no Docker engine, image registry or network. Needs Linux and root.
import { createHash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { cp, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { cached } from '../control-plane/cache.ts';
import { must, run } from '../control-plane/process.ts';
import { assembleBase } from './base.ts';
import { imageNodeBin } from './node.ts';

const BASE = 'localhost/crd-keeper-base';

/** Images and containers that are kept in one folder. */
export class ImageStore {
  /** The start of a buildah command line that uses this store. */
  readonly command: [string, ...string[]];

  constructor(private readonly folder: string) {
    mkdirSync(folder, { recursive: true });
    const store = [`--root=${folder}/store`, `--runroot=${folder}/run`, '--storage-driver=vfs'];
    this.command = ['env', 'BUILDAH_ISOLATION=chroot', `TMPDIR=${folder}`, 'buildah', ...store];
  }

  async buildah(...args: string[]): Promise<string> {
    const [program, ...start] = this.command;
    return (await must(run(program, [...start, ...args]))).trim();
  }

  /** Makes an image of the files under `root`. `settings` are flags of `buildah config`. */
  async fromFiles(image: string, root: string, settings: string[]): Promise<void> {
    const container = await this.buildah('from', 'scratch');
    await this.buildah('add', container, root, '/');
    await this.buildah('config', ...settings, container);
    await this.buildah('commit', '--rm', container, image);
  }

  /** Makes the base image that `fromDockerfile` builds on. */
  async addBase(): Promise<void> {
    const root = join(this.folder, 'base');
    await assembleBase(root, await imageNodeBin());
    await this.fromFiles(BASE, root, ['--env=PATH=/usr/bin:/bin', '--env=HOME=/root']);
  }

  /** Builds the Dockerfile in the folder `source`. */
  async fromDockerfile(image: string, source: string): Promise<void> {
    // npm writes to its cache even when it is offline, so it gets a copy.
    const cache = join(this.folder, 'npm');
    await cp(await npmCacheFor(source), cache, { recursive: true });
    const offline = ['--build-arg=npm_config_offline=true', `--volume=${cache}:/root/.npm`];
    await this.buildah('build', '--pull-never', `--build-arg=BASE=${BASE}`, ...offline, `--tag=${image}`, source);
    await rm(cache, { recursive: true });
  }
}

/** An npm cache with every package in the lockfile of `source`. The stand-in base cannot download them itself. */
export async function npmCacheFor(source: string): Promise<string> {
  const lockfile = await readFile(join(source, 'package-lock.json'));
  const digest = createHash('sha256').update(lockfile).digest('hex').slice(0, 12);
  const folder = await cached(`npm-${digest}`, async (cwd) => {
    for (const file of ['package.json', 'package-lock.json']) await cp(join(source, file), join(cwd, file));
    await must(run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', `--cache=${cwd}/cache`], { cwd }));
    await rm(join(cwd, 'node_modules'), { recursive: true });
  });
  return join(folder, 'cache');
}
