import { getEventListeners, once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/client/api.ts';
import { apiPath } from '../../src/client/paths.ts';
import { kubeconfigAt } from '../support/cli.ts';

const path = apiPath`/apis`;

/** A stand-in, for answers that an API server cannot be made to give. */
async function clientOf(handler, prefix = '') {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const dir = mkdtempSync(join(tmpdir(), 'crd-keeper-'));
  onTestFinished(() => {
    server.close().closeAllConnections();
    rmSync(dir, { recursive: true });
  });
  return connect({ kubeconfig: kubeconfigAt(dir, `http://127.0.0.1:${server.address().port}${prefix}`) });
}

test.each(['/k8s/clusters/c-1', '/k8s/clusters/c-1/'])(
  'a server at %s keeps that prefix, and a query stays text',
  async (prefix) => {
    const api = await clientOf((request, response) => response.end(request.url), prefix);
    const url = new URL(
      await api.text({ path, query: { continue: 'a+b/c=&d #é', limit: 0, absent: undefined } }),
      api.server,
    );
    expect(url.pathname).toBe('/k8s/clusters/c-1/apis');
    expect(Object.fromEntries(url.searchParams)).toEqual({ continue: 'a+b/c=&d #é', limit: '0' });
  },
);

test.each(['ftp://localhost', 'https://localhost:port'])('the server %s is named as the fault', (server) => {
  const dir = mkdtempSync(join(tmpdir(), 'crd-keeper-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  expect(() => connect({ kubeconfig: kubeconfigAt(dir, server) })).toThrow(`server "${server}" is not a URL`);
});

test("a login in the server's URL is sent, and is in nothing that may be printed", async () => {
  const { server } = await clientOf(({ url, headers, socket }, response) =>
    url.includes('broken') ? socket.destroy() : response.end(headers.authorization),
  );
  const withLogin = (url) => connect({ kubeconfig: kubeconfigAt(dir, url.replace('//', '//kim:hunter2@')) });
  const dir = mkdtempSync(join(tmpdir(), 'crd-keeper-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const api = withLogin(server);
  expect([await api.text({ path }), api.server]).toEqual([`Basic ${btoa('kim:hunter2')}`, server]);
  await expect(api.text({ path: apiPath`/broken` })).rejects.toThrow(`cannot reach the API server at ${server}: `);
  expect(() => withLogin('https://localhost:port')).toThrow('server "https://localhost:port" is not a URL');
});

test.each([0, 1, 2 ** 20])('an answer of %i characters is read whole, and leaves no listener', async (length) => {
  const body = '€'.repeat(length);
  const api = await clientOf((_, response) => response.end(body));
  const { signal } = new AbortController();
  expect((await api.text({ path, signal })) === body).toBe(true);
  await expect.poll(() => getEventListeners(signal, 'abort')).toEqual([]);
});

test.each([{}, { 'content-length': 100 }])('an answer that is cut short is a failure (headers %j)', async (headers) => {
  const api = await clientOf((_, response) => response.writeHead(200, headers).write('{}', () => response.destroy()));
  await expect(api.json({ path })).rejects.toMatchObject({ code: 'ECONNRESET' });
});

test('a signal ends a request before it is sent, while it waits, and while its answer arrives', async () => {
  const reason = new Error('too late');
  const [waiting, arriving] = [new AbortController(), new AbortController()];
  const seen = [];
  const api = await clientOf(({ url }, response) => {
    seen.push(url);
    if (url.endsWith('waiting')) waiting.abort(reason);
    else response.write('{}', () => setTimeout(() => arriving.abort(reason), 20));
  });
  const send = (stage, signal) => api.json({ path, query: { stage }, signal });
  await expect(send('before', AbortSignal.abort(reason))).rejects.toBe(reason);
  await expect(send('waiting', waiting.signal)).rejects.toBe(reason);
  await expect(send('arriving', arriving.signal)).rejects.toThrow();
  expect(seen).toEqual(['/apis?stage=waiting', '/apis?stage=arriving']);
});

test('the body of a DELETE arrives as its body', async () => {
  const api = await clientOf((request, response) => request.pipe(response));
  expect(await api.json({ method: 'DELETE', path, body: { dryRun: ['All'] } })).toEqual({ dryRun: ['All'] });
});

test.each([
  [503, { 'retry-after': '0.01' }, 3],
  [500, { 'retry-after': '0.01' }, 3],
  [429, { 'retry-after': '0.01' }, 3],
  [503, {}, 1],
  [403, { 'retry-after': '0.01' }, 1],
])('after a %i with the headers %j, there are %i requests in all', async (code, headers, expected) => {
  let requests = 0;
  const api = await clientOf((_, response) => response.writeHead(++requests < 3 ? code : 200, headers).end('{}'));
  const outcome = await api.json({ method: 'POST', path, body: {} }).catch((error) => error.code);
  expect([requests, outcome]).toEqual([expected, expected === 1 ? code : {}]);
});
