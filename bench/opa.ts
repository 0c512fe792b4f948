import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { condaBin } from '../scripts/control-plane/binaries.ts';
import { LOOPBACK_SERVICE } from '../scripts/control-plane/guard.ts';
import { type Daemon, freePort, must, startDaemon } from '../scripts/control-plane/process.ts';
import { corePath, VALIDATING_WEBHOOKS } from '../src/client/paths.ts';
import { DEFAULT_NAME, DEFAULT_NAMESPACE } from '../src/kube/names.ts';
import { writeCertificates } from '../src/tls/write-files.ts';
import type { Rig } from './rig.ts';

const VERSION = '1.17.0';
const POLICY = fileURLToPath(new URL('delete.rego', import.meta.url));

/** The peer: OPA behind a Service, under the guard's own account, called for CRDs labelled `arm: opa`. */
export async function startOpa({ plane }: Rig): Promise<Daemon> {
  const opa = join(await condaBin(`opa-${VERSION}`, [`opa=${VERSION}`]), 'opa');
  const service = { name: 'opa', namespace: DEFAULT_NAMESPACE, port: await freePort() };
  const files = await writeCertificates({ ...service, dir: join(plane.dir, 'opa') });
  const body = { metadata: { name: service.name }, spec: LOOPBACK_SERVICE };
  await plane.api.text({ method: 'POST', path: corePath(service.namespace, 'services'), body });
  const webhook = {
    name: 'opa.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { service, caBundle: await readFile(files.ca, 'base64') },
    objectSelector: { matchLabels: { arm: 'opa' } },
    rules: [{ apiGroups: ['apiextensions.k8s.io'], apiVersions: ['v1'], resources: ['*'], operations: ['DELETE'] }],
  };
  await plane.api.text({
    method: 'POST',
    path: VALIDATING_WEBHOOKS,
    body: { metadata: { name: 'opa' }, webhooks: [webhook] },
  });

  const env = {
    API_SERVER: plane.api.server,
    API_TOKEN: (await must(plane.kubectl(['create', 'token', DEFAULT_NAME, '-n', DEFAULT_NAMESPACE]))).trim(),
    // With a CA among its arguments, http.send would open a connection for every call.
    SSL_CERT_FILE: join(plane.dir, 'apiserver.crt'),
  };
  const tls = [`--tls-cert-file=${files.cert}`, `--tls-private-key-file=${files.key}`];
  const quiet = ['--skip-version-check', '--log-level=error'];
  return startDaemon(opa, ['run', '--server', `--addr=127.0.0.1:${service.port}`, ...tls, ...quiet, POLICY], { env });
}
