import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { connect as connectHttp2, createServer } from 'node:http2';
import { pipeline } from 'node:stream';
import { waitFor } from '../../scripts/control-plane/process.ts';
import { connect } from '../../src/client/api.ts';
import { apiPath } from '../../src/client/paths.ts';
import { fileOf } from './cli.ts';

const CRD_KEYS = '/registry/apiextensions.k8s.io/customresourcedefinitions/';

/** A second API server. While its `lag` is a pending promise, it hears of no change to a CRD. */
export async function startLaggingServer(plane) {
  const lagging = {};
  const sessions = [];
  const proxy = createServer().on('session', (session) => {
    const etcd = connectHttp2(plane.etcdUrl).on('error', () => session.destroy());
    sessions.push(session, etcd);
    session.on('stream', (stream, headers) => forward(stream, headers, etcd, lagging));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const server = await plane.addApiServer(`http://127.0.0.1:${proxy.address().port}`);
  const config = JSON.parse(await readFile(plane.kubeconfig, 'utf8'));
  config.clusters[0].cluster.server = server;
  lagging.api = connect({ kubeconfig: fileOf(plane, config) });
  lagging.port = Number(new URL(server).port);
  lagging.stop = () => {
    proxy.close();
    for (const session of sessions) session.destroy();
  };
  await waitFor('the second API server', () => lagging.api.text({ path: apiPath`/readyz` }));
  return lagging;
}

/** Passes one gRPC call on to etcd. */
function forward(stream, headers, etcd, lagging) {
  const call = etcd.request(headers).on('error', () => stream.destroy());
  let watchesCrds = false;
  let trailers = {};
  stream.on('data', (chunk) => {
    watchesCrds ||= headers[':path'].endsWith('/Watch') && chunk.includes(CRD_KEYS);
  });
  stream.on('error', () => {}).on('close', () => call.close());
  stream.on('wantTrailers', () => stream.sendTrailers(trailers)).pipe(call);
  call.on('trailers', (received) => {
    trailers = received;
  });
  async function* delayed(chunks) {
    for await (const chunk of chunks) {
      if (watchesCrds) await lagging.lag;
      yield chunk;
    }
  }
  call.on('response', (answer) => {
    if (stream.destroyed) return;
    // A call that fails at once has its status in the headers.
    if ('grpc-status' in answer) return stream.respond(answer, { endStream: true });
    stream.respond(answer, { waitForTrailers: true });
    pipeline(call, delayed, stream, () => {});
  });
}
