/** A webhook that makes some requests for each review, and admits it without parsing it. floor.ts starts it. */
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from '../src/client/api.ts';
import { METADATA } from '../src/client/list.ts';
import { apiPath, crdPath } from '../src/client/paths.ts';
import { sharedRevision } from '../src/cluster/revision.ts';
import { ADMIT, annotate } from '../src/server/response.ts';

export interface FloorServerOptions {
  port: number;
  cert: string;
  key: string;
  kubeconfig: string;
  reads: keyof typeof READS;
}

interface Reads {
  forRecord?(): Promise<unknown>;
  forVerdict?(crd: string): Promise<unknown>;
}

const READS = {
  nothing: {},
  'one object': { forVerdict: (crd) => list(crd, 1) },
  'the objects': { forVerdict: (crd) => list(crd) },
  // Without the two further requests, a storage record or a verdict could be wrong.
  'what the guard reads': {
    forRecord: () => revisionNow(AbortSignal.timeout(10_000)),
    async forVerdict(crd): Promise<void> {
      await api.text({ path: crdPath(crd), query: { resourceVersion: 0 }, accept: METADATA });
      await list(crd);
    },
  },
} satisfies Record<string, Reads>;

const options: FloorServerOptions = JSON.parse(process.argv[2] ?? '');
const reads: Reads = READS[options.reads];
const api = connect({ kubeconfig: options.kubeconfig });
const revisionNow = sharedRevision(api);

function list(crd: string, limit?: number): Promise<string> {
  const [plural = '', ...group] = crd.split('.');
  return api.text({ path: apiPath`/apis/${group.join('.')}/v1/${plural}`, query: { limit } });
}

const tls = { cert: readFileSync(options.cert), key: readFileSync(options.key), keepAliveTimeout: 0 };
createServer(tls, (request, reply) => {
  let uid: string | undefined;
  let name: string | undefined;
  request.on('data', (chunk: Buffer) => {
    uid ??= /"uid":"([^"]+)"/.exec(chunk.toString())?.[1];
    name ??= /"name":"([^"]+)"/.exec(chunk.toString())?.[1];
  });
  request.on('end', async () => {
    const isRecord = request.url?.startsWith('/mutate/storage-record');
    if (isRecord) await reads.forRecord?.();
    if (name && request.url?.startsWith('/validate')) await reads.forVerdict?.(name);
    // A new storage version gets an annotation, since a record of it takes at least that.
    const response = { uid, ...(isRecord ? annotate({ name: '' }, { floor: uid }) : ADMIT) };
    const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
    reply.setHeader('content-type', 'application/json').end(JSON.stringify(review));
  });
}).listen(options.port, '127.0.0.1', () => console.log('listening'));
