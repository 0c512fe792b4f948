/** A webhook that answers each review without parsing it, after at most one list. floor.ts starts it. */
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from '../src/client/api.ts';
import { METADATA_LIST } from '../src/client/list.ts';
import { apiPath } from '../src/client/paths.ts';
import { ADMIT, annotate, deny } from '../src/server/response.ts';

export interface FloorServerOptions {
  port: number;
  cert: string;
  key: string;
  kubeconfig: string;
  /** What it lists of a CRD before it answers. */
  reads: 'nothing' | 'one object' | 'the objects';
  /** It denies everything with these words. By default it admits everything. */
  denial?: string;
}

const options: FloorServerOptions = JSON.parse(process.argv[2] ?? '');
const api = connect({ kubeconfig: options.kubeconfig });

function list(crd: string): Promise<string> {
  const [plural = '', ...group] = crd.split('.');
  const path = apiPath`/apis/${group.join('.')}/v1/${plural}`;
  return api.text(options.reads === 'one object' ? { path, query: { limit: 1 }, accept: METADATA_LIST } : { path });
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
    if (name && request.url?.startsWith('/validate') && options.reads !== 'nothing') await list(name);
    const isRecord = request.url?.startsWith('/mutate/storage-record');
    // A new storage version gets an annotation, since a record of it takes at least that.
    const response = { uid, ...(isRecord ? annotate({ name: '' }, { floor: uid }) : verdict) };
    const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
    reply.setHeader('content-type', 'application/json').end(JSON.stringify(review));
  });
}).listen(options.port, '127.0.0.1', () => console.log('listening'));
