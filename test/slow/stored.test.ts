// What each release stored still opens. The fixtures were written by those releases: see "Releasing" in CONTRIBUTING.md.
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import pMap from 'p-map';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { installGuard, startGuard } from '../../scripts/control-plane/guard.ts';
import { must } from '../../scripts/control-plane/process.ts';
import { cli, cliJson, scratch } from '../support/cli.ts';
import { mergePatch, useControlPlane } from '../support/cluster.ts';
import { killAt } from '../support/owners.ts';
import { startRelay } from '../support/relay.ts';
import { recorded } from '../support/release.ts';
import { advanceTo, FIRST_RECORDED_REVISION, FIXTURES, loadFixture, saveFixture } from '../support/stored/fixture.ts';
import { policyOf, STORIES } from '../support/stored/stories.ts';

const storiesOf = (release) =>
  STORIES.filter(({ since }) => since.localeCompare(release, 'en', { numeric: true }) <= 0);

function folderIn(files, { group }) {
  mkdirSync(join(files, group), { recursive: true });
  return join(files, group);
}

describe.each(recorded ? [] : readdirSync(FIXTURES))('of release %s', (release) => {
  const plane = useControlPlane({ fresh: true });
  const rig = {};

  beforeAll(async () => {
    rig.files = scratch(plane);
    rig.installed = await installGuard(plane, { values: { webhook: { timeoutSeconds: 30 } } });
    await loadFixture(plane, release, rig.files);
    plane.guard = await startGuard(plane, rig.installed, { args: ['--snapshot-max-age=36500d'] });
  });
  afterAll(() => plane.guard?.stop());

  test.concurrent.for(storiesOf(release))('$name still works', (story) =>
    story.open({ plane, group: story.group, folder: folderIn(rig.files, story) }),
  );

  test.skipIf(release === '0.1.0')('the snapshots in the index expire', async () => {
    const ofDelete = async () => (await cliJson(plane, ['snapshots', 'widgets.deleted.example.com'])).snapshots;
    expect(await ofDelete()).toHaveLength(1);
    await plane.guard.stop();
    plane.guard = await startGuard(plane, rig.installed, { args: ['--snapshot-max-age=1s'] });
    await expect.poll(ofDelete, { interval: 1000, timeout: 90_000 }).toEqual([]);
  });
});

describe.runIf(recorded)('recording', () => {
  const plane = useControlPlane({ fresh: true });

  test('the release stores its fixture', { timeout: 600_000 }, async () => {
    const { version, manifests, command, main } = recorded;
    const setPolicy = (maxAge) =>
      mergePatch(plane, '/api/v1/namespaces/crd-keeper/configmaps/crd-keeper-policy', {
        data: { 'policy.yaml': stringify({ apiVersion: 'crd-keeper/v1', ...policyOf(version, maxAge) }) },
      });
    await advanceTo(plane, FIRST_RECORDED_REVISION);
    const installed = await installGuard(plane, { manifests });
    // Shorter than in the end, so that the tokens are not too long for a machine whose clock is behind.
    await setPolicy('18000d');
    const relay = await startRelay(plane, installed.kubeconfig);
    onTestFinished(relay.stop);
    const guard = await startGuard(plane, installed, { command, kubeconfig: relay.kubeconfig });
    onTestFinished(() => guard.stop());
    expect(await guard.metrics()).toMatch(/^crd_keeper_policy_valid 1$/m);

    const files = scratch(plane);
    const tools = {
      released: (...args) => must(cli(plane, args, { main })),
      kill: (args, isTheStep) => killAt(plane, args, isTheStep, main),
      stall(isStalled) {
        const stall = {};
        const resumed = new Promise((resume) => Object.assign(stall, { resume }));
        relay.before = (url) => isStalled(url) && resumed;
        return stall.resume;
      },
    };
    const store = (story) => story.store({ plane, group: story.group, folder: folderIn(files, story), ...tools });
    await pMap(storiesOf(version), store, { concurrency: 4 });
    await guard.stop();
    await setPolicy();
    await saveFixture(plane, version, files);
  });
});
