import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { must, run } from '../../scripts/control-plane/process.ts';
import { scratch } from './cli.ts';
import { writeFiles } from './folders.ts';
import { KEEP_CONNECTIONS } from './webhook-server.ts';

const OCI_MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const digestOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

/** A chart repository at `url`, and an OCI registry with the same charts below `oci`. It lists what was `requested`. */
export async function startChartServer(place, { login } = {}) {
  const entries = {};
  const served = new Map();
  const requested = [];
  const server = createServer(KEEP_CONNECTIONS, ({ url, headers: { authorization } }, response) => {
    if (login && authorization !== `Basic ${btoa(login)}`) return response.writeHead(401).end();
    const path = url.split('?')[0];
    requested.push(path);
    const { body, type = 'application/json' } = served.get(path) ?? {};
    if (body === undefined) return response.writeHead(404).end();
    const headers = { 'content-type': type, 'content-length': Buffer.byteLength(body) };
    response.writeHead(200, { ...headers, 'docker-content-digest': digestOf(body) }).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;

  /** Returns the archive's path and the digest of its OCI manifest. */
  async function publish(name, version, files) {
    const metadata = { apiVersion: 'v2', name, version };
    const folder = scratch(place);
    writeFiles(join(folder, name), { 'Chart.yaml': metadata, ...files });
    const file = `${name}-${version}.tgz`;
    await must(run('tar', ['-czf', file, name], { cwd: folder }));
    const archive = readFileSync(join(folder, file));
    entries[name] = [...(entries[name] ?? []), { ...metadata, urls: [file] }];
    served.set(`/${file}`, { body: archive });
    served.set('/index.yaml', { body: JSON.stringify({ apiVersion: 'v1', entries }) });

    const repository = `/v2/charts/${name}`;
    const blob = (mediaType, body) => {
      served.set(`${repository}/blobs/${digestOf(body)}`, { body, type: mediaType });
      return { mediaType, digest: digestOf(body), size: Buffer.byteLength(body) };
    };
    const config = blob('application/vnd.cncf.helm.config.v1+json', JSON.stringify(metadata));
    const layers = [blob('application/vnd.cncf.helm.chart.content.v1.tar+gzip', archive)];
    const body = JSON.stringify({ schemaVersion: 2, mediaType: OCI_MANIFEST, config, layers });
    for (const tag of [version, digestOf(body)])
      served.set(`${repository}/manifests/${tag}`, { body, type: OCI_MANIFEST });
    served.set(`${repository}/tags/list`, { body: JSON.stringify({ tags: entries[name].map((one) => one.version) }) });
    return { archive: join(folder, file), digest: digestOf(body) };
  }

  const stop = () => server.close().closeAllConnections();
  return { url: `http://${host}`, oci: `oci://${host}/charts`, requested, publish, stop };
}
