import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { importImage } from '../../scripts/cluster/images.ts';
import { ImageStore } from '../../scripts/image/build.ts';
import { CHART } from '../../scripts/manifests/render.ts';
import { RELEASED, RELEASED_IS_MISSING } from '../../scripts/released.ts';
import {
  cluster,
  helm,
  install,
  kubectl,
  NAMESPACE,
  protectedCrd,
  settledPods,
  useCluster,
} from './support/cluster.ts';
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

  const upgrade = (...flags) =>
    helm(
      'upgrade',
      'crd-keeper',
      CHART,
      '--reset-then-reuse-values',
      '--wait',
      `--set=image.repository=${REPOSITORY}`,
      ...flags,
    );
  const listsSecrets = async () =>
    (await cluster.kubectl(['auth', 'can-i', 'list', 'secrets', '--as=system:serviceaccount:crd-keeper:crd-keeper']))
      .code === 0;
  /** Between losing the old right to list and getting the new one, the server refuses what it cannot check. */
  const besidesTheGap = (wrong) => wrong.filter((message) => !message.includes('[check-incomplete]'));

  test('are upgraded with no admitted delete', async () => {
    expect(await listsSecrets()).toBe(true);
    const wrong = await wrongAnswersDuring(rig.crd, async () => {
      await upgrade();
      expect(await runningImages()).toEqual([IMAGE, IMAGE]);
    });
    expect(besidesTheGap(wrong)).toEqual([]);
    expect(await listsSecrets()).toBe(false);
    expect(await certificate()).toBe(rig.certificate);
  });

  test('are rolled back to with no admitted delete', async () => {
    const wrong = await wrongAnswersDuring(rig.crd, async () => {
      await helm('rollback', 'crd-keeper', '1', '--wait');
      expect(await runningImages()).toEqual([RELEASED_IMAGE, RELEASED_IMAGE]);
    });
    expect(besidesTheGap(wrong)).toEqual([]);
    expect(await certificate()).toBe(rig.certificate);
  });

  test('are upgraded in two steps, the first of which fails no call', async () => {
    const keepingRights = await wrongAnswersDuring(rig.crd, async () => {
      await upgrade('--set-json=rbac.apiGroups=["*"]');
      expect(await runningImages()).toEqual([IMAGE, IMAGE]);
    });
    expect(keepingRights).toEqual([]);

    const narrowing = await wrongAnswersDuring(rig.crd, () => upgrade('--set-json=rbac.apiGroups=[]'));
    expect(besidesTheGap(narrowing)).toEqual([]);
    expect(await listsSecrets()).toBe(false);
  });
});
