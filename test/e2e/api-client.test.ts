import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { connect as dial } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { connect } from '../../src/client/api.ts';
import { followObject } from '../../src/client/follow.ts';
import { apiPath, collectionPath, corePath, subPath } from '../../src/client/paths.ts';
import { watch } from '../../src/client/watch.ts';
import { createCrd, listObjects, useControlPlane } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';

const plane = useControlPlane();

test.concurrent('a paged list yields every object once', async () => {
  const crd = widgets();
  const names = Array.from({ length: 120 }, (_, i) => `w${i}`);
  await createCrd(
    plane,
    crd,
    names.map((name) => objectOf(crd, name)),
  );
  expect((await listObjects(plane, crd)).map(({ metadata }) => metadata.name)).toEqual(names.sort());
});

test.concurrent('a followed object is seen to come and go', async ({ expect }) => {
  const path = corePath('default', 'configmaps');
  const stop = new AbortController();
  const seen = [];
  const following = followObject(plane.api, path, 'followed', {
    onValue: (object) => seen.push(object?.metadata.name),
    onError: (error) => seen.push(error),
    signal: stop.signal,
  });
  await expect.poll(() => seen).toEqual([undefined]);
  await plane.api.json({ method: 'POST', path, body: { metadata: { name: 'followed' } } });
  await plane.api.json({ method: 'DELETE', path: subPath(path, 'followed') });
  await expect.poll(() => seen).toEqual([undefined, 'followed', undefined]);
  stop.abort();
  await following;
});

test.concurrent.for(['text', 'stream'])(
  'a kept connection does not keep what its first request was given, as %s',
  async (kind, { expect }) => {
    setFlagsFromString('--expose-gc');
    const collectGarbage = runInNewContext('gc');
    const api = connect({ kubeconfig: plane.kubeconfig });
    const send = async () => {
      const body = { metadata: { generateName: 'sent-' } };
      const { signal } = new AbortController();
      const response = await api[kind]({ method: 'POST', path: corePath('default', 'configmaps'), body, signal });
      await response.toArray?.();
      return [new WeakRef(body), new WeakRef(signal)];
    };
    const given = await send();
    const stillThere = () => {
      collectGarbage();
      return given.filter((one) => one.deref());
    };
    await expect.poll(stillThere).toEqual([]);
  },
);

test.concurrent('the connection of a watch that is refused with 410 serves the next request', async ({ expect }) => {
  const crd = widgets();
  await createCrd(plane, crd, []);
  const path = collectionPath(crd, 'v1');
  const api = connect({ kubeconfig: plane.kubeconfig });
  const sockets = new Set();
  let closed = Promise.resolve([]);
  const stream = async (request) => {
    const response = await api.stream(request);
    sockets.add(response.socket);
    closed = once(response, 'close');
    return response;
  };
  const refused = watch({ stream }, { path, query: { resourceVersion: 1 } });
  await expect(refused.next()).rejects.toMatchObject({ code: 410 });
  await closed;
  await nextTurn();
  await (await stream({ path })).toArray();
  expect(sockets.size).toBe(1);
});

test.concurrent('a token file is read again after a 401', async () => {
  const tokenFile = join(plane.dir, 'token');
  await writeFile(tokenFile, 'revoked');
  const api = connect({ kubeconfig: await plane.kubeconfigFor({ tokenFile }) });
  await expect(api.json({ path: apiPath`/apis` })).rejects.toMatchObject({ code: 401 });
  await must(plane.kubectl(['create', 'serviceaccount', 'rotated']));
  await writeFile(tokenFile, await must(plane.kubectl(['create', 'token', 'rotated'])));
  expect(await api.json({ path: apiPath`/apis` })).toMatchObject({ kind: 'APIGroupList' });
});

test.concurrent("requests go through the kubeconfig's proxy", async ({ onTestFinished }) => {
  const { host, hostname, port } = new URL(plane.api.server);
  const tunnels = [];
  const proxy = createServer().on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, dial(port, hostname), socket, () => {});
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close());
  const config = JSON.parse(await readFile(plane.kubeconfig, 'utf8'));
  config.clusters[0].cluster['proxy-url'] = `http://127.0.0.1:${proxy.address().port}`;
  const kubeconfig = join(plane.dir, 'proxied');
  await writeFile(kubeconfig, JSON.stringify(config));
  expect(await connect({ kubeconfig }).json({ path: apiPath`/apis` })).toMatchObject({ kind: 'APIGroupList' });
  expect(tunnels).toEqual([host]);
});

test.concurrent('requests in a row use kept connections', async () => {
  const api = connect({ kubeconfig: plane.kubeconfig });
  for (let i = 0; i < 10; i++) await api.text({ path: apiPath`/version` });
  const response = await api.stream({ path: apiPath`/version` });
  expect(response.resume().req.reusedSocket).toBe(true);
});

test.concurrent('giving up on an answer as it completes raises no uncaught error', async () => {
  const api = connect({ kubeconfig: plane.kubeconfig });
  const path = apiPath`/version`;
  const stop = new AbortController();
  await api.text({ path, signal: stop.signal });
  stop.abort(new Error('no longer needed'));
  await nextTurn();
  expect((await api.stream({ path })).resume().req.reusedSocket).toBe(true);
  expect(await api.json({ path })).toHaveProperty('gitVersion');
});
