import { buildSandboxImage, importImage } from '../../../scripts/cluster/images.ts';
import { SANDBOX_IMAGE, startNodeCluster } from '../../../scripts/cluster/node.ts';
import { ImageStore } from '../../../scripts/image/build.ts';
import { IMAGE, IMAGE_STORE } from './names.ts';

/** Boots the cluster and puts this checkout's image on its node. */
export default async function setup(project) {
  const images = new ImageStore(IMAGE_STORE);
  const build = async () => {
    await buildSandboxImage(images);
    await images.addBase();
    await images.fromDockerfile(IMAGE, '.');
  };
  const [{ plane, daemons }] = await Promise.all([startNodeCluster(), build()]);
  for (const image of [SANDBOX_IMAGE, IMAGE]) await importImage(images, image);
  project.provide('plane', { dir: plane.dir, kubeconfig: plane.kubeconfig });

  return async () => {
    const ended = [...daemons].filter(([, daemon]) => !daemon.running());
    await Promise.all([plane.stop(), ...[...daemons.values()].map((daemon) => daemon.stop())]);
    for (const [name, daemon] of ended) console.error(`${name} ended early:\n${daemon.output().slice(-4000)}`);
  };
}
