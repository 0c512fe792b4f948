import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import pMap from 'p-map';
import type { ControlPlane } from '../scripts/control-plane/control-plane.ts';
import { waitFor } from '../scripts/control-plane/process.ts';
import { CRDS, collectionPath } from '../src/client/paths.ts';
import { requireCrd } from '../src/cluster/crds.ts';
import { hasCondition, storageVersion } from '../src/kube/crd.ts';
import type { Crd, KubeObject, Schema } from '../src/kube/types.ts';

/** A CRD's `arm` label says which webhook is called for it. */
export type Arm = 'none' | 'guard' | 'opa' | 'floor' | 'history';

const PROMETHEUS = 'prometheus-prometheuses-v0.85.0-to-v0.93.0';
const CERTIFICATES = 'certmanager-certificates-v1.7.0-to-v1.12.0';
/** A transaction is closed at either of these, which keeps it within etcd's limits. */
const BATCH = { puts: 128, bytes: 2 ** 19 };

export function widgetSpec(port: Schema = {}, rest: Record<string, Schema> = { spare: { type: 'string' } }): Schema {
  const properties: Schema['properties'] = {
    name: { type: 'string', maxLength: 63 },
    number: { type: 'integer' },
    host: { type: 'string', maxLength: 253 },
    ...port.properties,
  };
  const ports = { type: 'array', maxItems: 64, items: { type: 'object', ...port, properties } };
  return { type: 'object', properties: { ports, ...rest } };
}

export function widgetCrd(arm: Arm, spec = widgetSpec()): Crd {
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } };
  const versions = [{ name: 'v1', served: true, storage: true, schema }];
  return forArm(arm, { group: '', scope: 'Namespaced', names: { plural: 'widgets', kind: 'Widget' }, versions });
}

/** The 450 KB Prometheus CRD, and one of its objects. */
export async function prometheus(arm: Arm): Promise<{ crd: Crd; spec: unknown }> {
  const specs = (await fromCorpus<KubeObject[]>(PROMETHEUS, 'objects.json')).map(({ spec }) => spec);
  const [largest] = specs.sort((a, b) => JSON.stringify(b ?? {}).length - JSON.stringify(a ?? {}).length);
  return { crd: forArm(arm, (await fromCorpus<Crd>(PROMETHEUS, 'new.json')).spec), spec: largest };
}

/** A real schema of 19 KB, as the fields `spec` and `status`. A cloud provider's CRDs have about that much in a version. */
export async function certificateFields(): Promise<Record<string, Schema>> {
  const { spec } = await fromCorpus<Crd>(CERTIFICATES, 'new.json');
  const { spec: desired = {}, status = {} } = spec.versions[0]?.schema?.openAPIV3Schema?.properties ?? {};
  return { spec: desired, status };
}

async function fromCorpus<T>(upgrade: string, file: string): Promise<T> {
  const corpus = process.env.CRD_KEEPER_CORPUS;
  if (!corpus) throw new Error('set CRD_KEEPER_CORPUS to the folder of real CRD upgrades');
  return JSON.parse(await readFile(join(corpus, 'cases', upgrade, file), 'utf8'));
}

function forArm(arm: Arm, spec: Crd['spec']): Crd {
  const group = `${randomUUID().slice(0, 8)}.example.com`;
  const metadata = { name: `${spec.names.plural}.${group}`, labels: { arm } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata,
    spec: { ...spec, group },
  };
}

/** A copy of the CRD after `edit` has changed its `spec` schema. */
export function edited(crd: Crd, edit: (spec: Schema) => unknown): Crd {
  const copy = structuredClone(crd);
  edit(copy.spec.versions[0]?.schema?.openAPIV3Schema?.properties?.spec ?? {});
  return copy;
}

/** About 1.5 KB with its metadata. */
export const WIDGET = {
  ports: Array.from({ length: 16 }, (_, i) => ({
    name: `port-${i}`,
    number: 8000 + i,
    host: `backend-${i}.team.svc.cluster.local`,
  })),
};

/**
 * Writes the objects straight into etcd, which is many times faster, and then creates the CRD over them.
 * `spec` may be a function of the object's index, which is also its place in a list.
 */
export async function install(plane: ControlPlane, crd: Crd, count: number, spec: unknown = WIDGET): Promise<Crd> {
  const { group, names } = crd.spec;
  const apiVersion = `${group}/${storageVersion(crd)}`;
  const managedFields = [
    { manager: 'bench', operation: 'Update', apiVersion, fieldsType: 'FieldsV1', fieldsV1: { 'f:spec': {} } },
  ];
  const put = (index: number): { requestPut: { key: string; value: string } } => {
    const name = `object-${String(index).padStart(6, '0')}`;
    const identity = { name, namespace: 'default', uid: randomUUID(), creationTimestamp: '2026-01-01T00:00:00Z' };
    const metadata = { ...identity, generation: 1, managedFields };
    const object = { apiVersion, kind: names.kind, metadata, spec: typeof spec === 'function' ? spec(index) : spec };
    const value = Buffer.from(JSON.stringify(object)).toString('base64');
    return { requestPut: { key: btoa(`/registry/${group}/${names.plural}/default/${name}`), value } };
  };
  for (let index = 0; index < count; ) {
    const success: object[] = [];
    for (let bytes = 0; index < count && success.length < BATCH.puts && bytes < BATCH.bytes; index++) {
      const operation = put(index);
      success.push(operation);
      bytes += operation.requestPut.value.length;
    }
    const response = await fetch(`${plane.etcdUrl}/v3/kv/txn`, { method: 'POST', body: JSON.stringify({ success }) });
    const answer = await response.text();
    if (!response.ok) throw new Error(`etcd refused the objects: ${answer}`);
  }
  await plane.api.text({ method: 'POST', path: CRDS, body: crd });
  const live = (): Promise<Crd> => requireCrd(plane.api, crd.metadata.name);
  await waitFor('the CRD', async () => hasCondition(await live(), 'Established'));
  // Filling the watch cache is a one-off cost that would otherwise fall on the first arm.
  const fromCache = { resourceVersion: 0, labelSelector: 'none' };
  const path = collectionPath(crd, storageVersion(crd));
  if (count > 0) await waitFor('the watch cache', () => plane.api.text({ path, query: fromCache }));
  return live();
}

export function installMany(plane: ControlPlane, count: number, crdOf: () => Crd, objects: number): Promise<Crd[]> {
  return pMap(Array.from({ length: count }), () => install(plane, crdOf(), objects), { concurrency: 30 });
}
