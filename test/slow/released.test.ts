// A real upgrade from the last release. It alone covers the TLS Secret, whose private keys no fixture may hold.
import { beforeAll, describe, expect, test } from 'vitest';
import { LOOPBACK_SERVICE, workloadOf } from '../../scripts/control-plane/guard.ts';
import { freePort, must } from '../../scripts/control-plane/process.ts';
import { CHART } from '../../scripts/manifests/render.ts';
import { hasReleased, RELEASED, RELEASED_IS_MISSING } from '../../scripts/released.ts';
import { createCrd, useControlPlane } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { createFleet, SECRET } from '../support/fleet.ts';
import { releaseAt } from '../support/release.ts';

const available = await hasReleased();
if (!available) console.warn(`Skipping the upgrade from the last release: ${RELEASED_IS_MISSING}`);

describe.skipIf(!available).each([
  [3, '--reuse-values'],
  [4, '--reset-then-reuse-values'],
])(`release ${RELEASED.version}, under Helm %i with %s,`, (major, valuesFlag) => {
  const plane = useControlPlane();
  const crd = widgets();
  const NAMESPACE = '--namespace=crd-keeper';
  const helm = (...args) => must(plane.helm(major, [...args, NAMESPACE]));
  const kubectl = (...args) => must(plane.kubectl([...args, NAMESPACE]));
  const keys = async () => (await plane.api.json({ path: SECRET })).data;

  beforeAll(() => createCrd(plane, crd, [objectOf(crd, 'a')]));

  test('is upgraded and rolled back to, with its certificates and with no admitted delete', {
    timeout: 300_000,
  }, async () => {
    const [released, port] = [await releaseAt(), await freePort()];
    await helm('install', 'crd-keeper', released.chart, '--create-namespace', `--set=service.port=${port}`);
    await kubectl('patch', 'service', 'crd-keeper', '--patch', JSON.stringify({ spec: LOOPBACK_SERVICE }));
    const deployed = async () =>
      workloadOf(plane, JSON.parse(await kubectl('get', 'deploy/crd-keeper', '-o=json')), port);
    const workload = await deployed();
    const fleet = await createFleet(plane, workload, crd);
    let [replica] = await fleet.start(1, { command: released.command });
    const before = await keys();
    expect(Object.keys(before).sort()).toEqual(['ca.crt', 'ca.key', 'tls.crt', 'tls.key']);

    /** As the Deployment would: the old pod goes once the new one is ready. */
    async function rollOut(change, command = undefined) {
      const failures = await fleet.failuresDuring(async () => {
        await helm(...change);
        Object.assign(workload, await deployed());
        const next = await fleet.add({ command });
        await replica.stop('SIGTERM');
        replica = next;
      });
      expect(failures).not.toContain('deleted');
      await fleet.working();
      expect(await keys()).toEqual(before);
    }

    await rollOut(['upgrade', 'crd-keeper', CHART, valuesFlag]);
    // The server has taken over the webhooks' paths, which the last release's chart sets itself.
    const force = major === 4 ? ['--force-conflicts'] : [];
    await rollOut(['rollback', 'crd-keeper', '1', ...force], released.command);
  });
});
