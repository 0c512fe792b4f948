import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { must, run } from '../control-plane/process.ts';
import type { ImageStore } from '../image/build.ts';
import { SANDBOX_IMAGE } from './node.ts';
import { nodeEnvironment, nodePrograms } from './tools.ts';

export async function buildSandboxImage(images: ImageStore): Promise<void> {
  const root = '/tmp/sandbox';
  await cp(join(await nodePrograms(), 'usr/bin/catatonit'), join(root, 'catatonit'));
  await images.fromFiles(SANDBOX_IMAGE, root, ['--entrypoint=["/catatonit","-P"]', '--user=65535']);
}

/** Puts an image on the node, in place of a push to a registry and a pull from it. */
export async function importImage(images: ImageStore, image: string): Promise<void> {
  const archive = '/tmp/image.tar';
  await images.buildah('push', image, `docker-archive:${archive}:${image}`);
  await must(run('ctr', ['--namespace=k8s.io', 'images', 'import', archive], { env: await nodeEnvironment() }));
  await rm(archive);
}
