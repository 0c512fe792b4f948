import { once } from 'node:events';
import { request } from 'node:https';
import { beforeAll, expect, test } from 'vitest';
import { installGuard } from '../../scripts/control-plane/guard.ts';
import { must } from '../../scripts/control-plane/process.ts';
import { JSON_PATCH } from '../../src/client/api.ts';
import { subPath, VALIDATING_WEBHOOKS } from '../../src/client/paths.ts';
import { createCrd, useControlPlane } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { createFleet } from '../support/fleet.ts';
import { postAt, reviewOf } from '../support/reviews.ts';

const plane = useControlPlane();
const crd = widgets();
const installed = {};

beforeAll(async () => {
  Object.assign(crd, await createCrd(plane, crd, [objectOf(crd, 'precious')]));
  Object.assign(installed, await installGuard(plane));
});

const codeAt = async (replica, path) => (await postAt(replica, reviewOf(crd, null, { dryRun: true }), path)).code;

test('only the paths in the webhooks are answered, and others before their body is sent', async () => {
  const fleet = await createFleet(plane, installed, crd);
  const [replica] = await fleet.start(1);
  const path = await replica.pathOf('/validate');
  const secret = path.split('/').at(-1);
  expect(await codeAt(replica, path)).toBe(200);

  const routes = ['/validate/helm-release', '/mutate/storage-record', '/mutate/helm-keep'];
  const others = ['/', '/validate', '/validate/', path.slice(0, -1), `${path}/`, `/validate?${secret}`, ...routes];
  others.push(...routes.map((route) => `${route}/${secret}`));
  expect(await Promise.all(others.map((other) => codeAt(replica, other)))).toEqual(others.map(() => 404));

  const headers = { 'content-type': 'application/json', 'content-length': 1000 };
  const target = { host: '127.0.0.1', port: replica.port, path: '/validate', rejectUnauthorized: false };
  const unsent = request({ ...target, method: 'POST', headers }).on('error', () => {});
  unsent.flushHeaders();
  expect((await once(unsent, 'response'))[0].statusCode).toBe(404);
  unsent.destroy();

  await installed.apply();
  await must(plane.kubectl(['diff', '-f', '-'], installed.manifests));
  await must(plane.kubectl(['apply', '--server-side', '--dry-run=server', '-f', '-'], installed.manifests));
  expect(await replica.pathOf('/validate')).toBe(path);
  expect(replica.output() + (await replica.metrics())).not.toContain(secret);
});

test('a path that an outage showed to a user is never answered again', async () => {
  const fleet = await createFleet(plane, installed, crd);
  const [first] = await fleet.start(1);
  await first.stop();
  const [shown] = (await fleet.tryDelete()).match(/\/validate\/\w+/);
  const second = await fleet.add();
  expect(await codeAt(second, shown)).toBe(404);
  await fleet.working();
});

test('paths are replaced as they age and as replicas start, with no failed call', async () => {
  const fleet = await createFleet(plane, installed, crd);
  const [replica] = await fleet.start(1, { args: ['--path-lifetime=20s'] });
  const replacements = async () => {
    await fleet.add({ args: ['--path-lifetime=20s'] });
    const path = await replica.pathOf('/validate');
    await expect.poll(() => codeAt(replica, path), { interval: 500 }).toBe(404);
  };
  expect(await fleet.failuresDuring(replacements)).toEqual([]);
});

test('a wiped path is written again, and one that a rollback sets is left for the older server', async () => {
  const fleet = await createFleet(plane, installed, crd);
  const [replica] = await fleet.start(1);
  const edit = (operation) =>
    plane.api.json({
      method: 'PATCH',
      path: subPath(VALIDATING_WEBHOOKS, 'crd-keeper'),
      contentType: JSON_PATCH,
      body: [0, 1].map((index) => ({ ...operation, path: `/webhooks/${index}/clientConfig/service/path` })),
    });
  await edit({ op: 'remove' });
  await fleet.working();
  await edit({ op: 'add', value: '/validate' });
  expect(await codeAt(replica, '/validate')).toBe(200);
  expect(await replica.pathOf('/validate')).toBe('/validate');
});
