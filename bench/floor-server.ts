/** A webhook that answers each review without parsing it, after the fewest reads that would do. floor.ts starts it. */
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { type ApiRequest, connect } from '../src/client/api.ts';
import { METADATA_LIST } from '../src/client/list.ts';
import { type ApiPath, apiPath } from '../src/client/paths.ts';
import { ADMIT, annotate, deny } from '../src/server/response.ts';
import { sampleRevisions } from '../src/server/snapshots/recent.ts';
import { messageOf } from '../src/util/errors.ts';

export interface FloorServerOptions {
  port: number;
  cert: string;
  key: string;
  kubeconfig: string;
  /** What it reads of a CRD before it answers. */
  reads: 'nothing' | 'one object' | 'the objects' | 'the history';
  /** It denies everything with these words. By default it admits everything. */
  denial?: string;
}

const options: FloorServerOptions = JSON.parse(process.argv[2] ?? '');
const api = connect({ kubeconfig: options.kubeconfig });
const recentRevision = sampleRevisions(api, new AbortController().signal);

async function read(crd: string): Promise<void> {
  const [plural = '', ...group] = crd.split('.');
  const path = apiPath`/apis/${group.join('.')}/v1/${plural}`;
  await (options.reads === 'the objects' ? api.text({ path }) : listOne(path));
  if (options.reads === 'the history') await readHistory(path);
}

function listOne(path: ApiPath, query = {}): Promise<string> {
  return api.text({ path, query: { ...query, limit: 1 }, accept: METADATA_LIST });
}

/**
 * The least that shows whether objects have just gone from a CRD whose watch cache is new. One watch learns where the
 * cache begins, a second goes on from there, and a list from etcd covers the time before. It waits for no replay.
 */
async function readHistory(path: ApiPath): Promise<void> {
  const watchFrom = (resourceVersion?: string): ApiRequest => ({ path, query: { watch: true, resourceVersion } });
  const since = recentRevision();
  const [refusal] = await Promise.all([
    api.text(watchFrom(since)),
    listOne(path, { resourceVersion: since, resourceVersionMatch: 'Exact' }),
  ]);
  const [, oldest] = /too old resource version: \d+ \((\d+)\)/.exec(refusal) ?? [];
  if (!oldest) throw new Error(`the watch cache is not new: ${refusal}`);
  (await api.stream(watchFrom(oldest))).on('error', () => {}).resume();
}

const verdict = options.denial ? deny(options.denial, []) : ADMIT;
const tls = { cert: readFileSync(options.cert), key: readFileSync(options.key), keepAliveTimeout: 0 };
createServer(tls, (request, reply) => {
  let uid: string | undefined;
  let name: string | undefined;
  request.on('data', (chunk: Buffer) => {
    uid ??= /"uid":"([^"]+)"/.exec(chunk.toString())?.[1];
    name ??= /"name":"([^"]+)"/.exec(chunk.toString())?.[1];
  });
  request.on('end', async () => {
    const isRead = request.url?.startsWith('/validate') && options.reads !== 'nothing';
    // A read fails if its CRD has just gone.
    const refusal = name && isRead ? await read(name).catch((error) => deny(messageOf(error), [])) : undefined;
    const isRecord = request.url?.startsWith('/mutate/storage-record');
    // A new storage version gets an annotation, since a record of it takes at least that.
    const response = { uid, ...(isRecord ? annotate({ name: '' }, { floor: uid }) : (refusal ?? verdict)) };
    const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
    reply.setHeader('content-type', 'application/json').end(JSON.stringify(review));
  });
}).listen(options.port, '127.0.0.1', () => console.log('listening'));
