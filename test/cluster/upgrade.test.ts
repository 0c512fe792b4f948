import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { importImage } from '../../scripts/cluster/images.ts';
import { ImageStore } from '../../scripts/image/build.ts';
import { CHART } from '../../scripts/manifests/render.ts';
import { RELEASED, RELEASED_IS_MISSING } from '../../scripts/released.ts';
import { helm, install, kubectl, NAMESPACE, protectedCrd, settledPods, useCluster } from './support/cluster.ts';
import { IMAGE, IMAGE_STORE, REPOSITORY } from './support/names.ts';
import { wrongAnswersDuring } from './support/traffic.ts';

const folder = process.env.RELEASED_FOLDER;
if (!folder) console.warn(`Skipping the upgrade from the last release: ${RELEASED_IS_MISSING}`);

const RELEASED_REPOSITORY = `${REPOSITORY}-released`;
const RELEASED_IMAGE = `${RELEASED_REPOSITORY}:${RELEASED.version}`;

describe.skipIf(!folder)(`the chart and image of ${RELEASED.version}`, () => {
  useCluster();
  const rig = {};
  const runningImages = async () => (await settledPods()).map(({ spec }) => spec.containers[0].image);
  const certificate = () =>
    kubectl('get', 'secret', 'crd-keeper-tls', '--output=jsonpath={.data.tls\\.crt}', ...NAMESPACE);

  beforeAll(async () => {
    const images = new ImageStore(IMAGE_STORE);
    await images.fromDockerfile(RELEASED_IMAGE, folder);
    await importImage(images, RELEASED_IMAGE);
    await install({ chart: join(folder, 'manifests/chart'), repository: RELEASED_REPOSITORY });
    rig.crd = await protectedCrd();
    rig.certificate = await certificate();
  });

  /** The server of one version cannot answer the other's webhooks, so for a while calls fail. None may be admitted. */
  async function rollOut(change, image) {
    const wrong = await wrongAnswersDuring(rig.crd, async () => {
      await helm(...change, '--wait');
      expect(await runningImages()).toEqual([image, image]);
    });
    expect(wrong.filter((message) => !message.includes('failed calling webhook'))).toEqual([]);
    expect(await certificate()).toBe(rig.certificate);
  }

  test('are upgraded with no admitted delete', () =>
    rollOut(
      ['upgrade', 'crd-keeper', CHART, '--reset-then-reuse-values', `--set=image.repository=${REPOSITORY}`],
      IMAGE,
    ));

  test('are rolled back to with no admitted delete', () => rollOut(['rollback', 'crd-keeper', '1'], RELEASED_IMAGE));
});
