// A fixture is what a release left behind: `cluster.jsonl` has the objects with their keys in etcd, and `files/` what its
// commands wrote. The objects go back straight into etcd, because tokens, records and snapshots name their UIDs.
import { cp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { callEtcd } from '../../../scripts/control-plane/etcd-client.ts';

export const FIXTURES = fileURLToPath(new URL('../../fixtures/stored', import.meta.url));

/** Higher than the revision of a newly booted control plane that has loaded a fixture. */
export const FIRST_RECORDED_REVISION = 1000;

/** The TLS Secret is left out, since it holds private keys. */
const CORE_OBJECTS = [
  ['ConfigMap', 'configmaps', 'default', {}],
  ['ConfigMap', 'configmaps', 'crd-keeper', {}],
  ['Secret', 'secrets', 'crd-keeper', { fieldSelector: 'type=crd-keeper/snapshot' }],
];

export async function advanceTo(plane, revision) {
  const put = async () => Number((await callEtcd(plane, 'put', { key: btoa('padding') })).header.revision);
  while ((await put()) < revision);
}

export async function saveFixture(plane, version, files) {
  const { kvs } = await callEtcd(plane, 'range', { key: btoa('/registry/'), range_end: btoa('/registry0') });
  const custom = kvs.filter(({ key }) => /^\/registry\/(apiextensions\.k8s\.io|[^/]+\.example\.com)\//.test(atob(key)));
  const entries = custom.map(({ key, value, mod_revision }) => ({
    key: atob(key),
    revision: Number(mod_revision),
    object: JSON.parse(Buffer.from(value, 'base64').toString()),
  }));
  // etcd has these as protobuf, but the API server reads JSON there too.
  for (const [kind, resource, namespace, query] of CORE_OBJECTS) {
    const { items } = await plane.api.json({ path: `/api/v1/namespaces/${namespace}/${resource}`, query });
    for (const {
      metadata: { resourceVersion, ...metadata },
      ...body
    } of items) {
      const key = `/registry/${resource}/${namespace}/${metadata.name}`;
      entries.push({ key, revision: Number(resourceVersion), object: { apiVersion: 'v1', kind, metadata, ...body } });
    }
  }
  const folder = join(FIXTURES, version);
  await rm(folder, { recursive: true, force: true });
  await cp(files, join(folder, 'files'), { recursive: true });
  const lines = entries.map((entry) => `${JSON.stringify(entry)}\n`).join('');
  // A rescue notes its folder on the CRD, and that was a temporary one.
  await writeFile(join(folder, 'cluster.jsonl'), lines.replaceAll(files, '/files'));
}

/** Loads the objects into a newly booted control plane, and copies the files to `files`. */
export async function loadFixture(plane, version, files) {
  await cp(join(FIXTURES, version, 'files'), files, { recursive: true });
  const lines = (await readFile(join(FIXTURES, version, 'cluster.jsonl'), 'utf8')).trim().split('\n');
  const entries = lines.map((line) => JSON.parse(line));
  const put = ({ key, object }) =>
    callEtcd(plane, 'put', { key: btoa(key), value: Buffer.from(JSON.stringify(object)).toString('base64') });
  const isCrd = ({ object }) => object.kind === 'CustomResourceDefinition';
  // A storage record compares revisions. The objects must lie before every one that it names, and later writes after.
  await Promise.all(entries.filter((entry) => !isCrd(entry)).map(put));
  await advanceTo(plane, Math.max(...entries.map(({ revision }) => revision)));
  await Promise.all(entries.filter(isCrd).map(put));
}
