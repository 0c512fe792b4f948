// Builds the Dockerfile with buildah, and runs the image as the server of a real control plane. Needs Linux and root.
import assert from 'node:assert/strict';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { startControlPlane } from '../control-plane/control-plane.ts';
import { installGuard, startGuard } from '../control-plane/guard.ts';
import { must } from '../control-plane/process.ts';
import { demonstrate } from '../demo/demonstration.ts';
import { ImageStore } from '../image/build.ts';
import { IMAGE_NODE } from '../image/node.ts';
import { inScratch } from '../scratch.ts';

const IMAGE = 'localhost/crd-keeper';

await inScratch(async (scratch) => {
  const images = new ImageStore(scratch);

  console.log(`Building the Dockerfile on a base assembled from Node ${IMAGE_NODE}`);
  await images.addBase();
  await images.fromDockerfile(IMAGE, '.');

  const container = await images.buildah('from', '--pull-never', IMAGE);
  assert.equal(await images.buildah('run', container, '--', 'node', '-p', 'process.getuid()'), '65532');
  const entrypoint: string[] = JSON.parse(await images.buildah('inspect', '--type=image', IMAGE)).OCIv1.config
    .Entrypoint;

  console.log("Starting the image with the Deployment's arguments");
  const mounted = join(scratch, 'mounted');
  await mkdir(mounted);
  await serve([...images.command, 'run', `--volume=${mounted}:/mounted:ro`, container, '--', ...entrypoint], mounted);
});

async function serve(command: [string, ...string[]], mounted: string): Promise<void> {
  const plane = await startControlPlane();
  try {
    const installed = await installGuard(plane);
    const kubeconfig = await must(plane.kubectl(['config', 'view', '--flatten', '--kubeconfig', installed.kubeconfig]));
    await writeFile(join(mounted, 'kubeconfig'), kubeconfig);
    const guard = await startGuard(plane, installed, { command, kubeconfig: '/mounted/kubeconfig' });
    await demonstrate(plane).finally(() => guard.stop('SIGTERM'));
  } finally {
    await plane.stop();
  }
}
