import { randomUUID } from 'node:crypto';
import { MERGE_PATCH } from '../../src/client/api.ts';
import { hasCode, ifFound } from '../../src/client/errors.ts';
import { apiPath, CRDS, crdPath } from '../../src/client/paths.ts';
import type { ControlPlane } from './control-plane.ts';
import { type Daemon, waitFor } from './process.ts';

/** One webhook from each configuration. Both are called for a change of storage version. */
const WEBHOOKS = ['crds.crd-keeper.internal', 'storage-record.crd-keeper.internal'];

/**
 * Waits until the API server gets answers from the guard, which is a moment after `caBundle` is stored.
 * It goes by the API server's own count, which holds for any failure policy and whichever replica answers.
 */
export async function waitUntilCalled(plane: ControlPlane, guard?: Daemon): Promise<void> {
  const group = `${randomUUID()}.crd-keeper.internal`;
  const name = `probes.${group}`;
  const path = crdPath(name);
  const spec = { group, scope: 'Cluster', names: { plural: 'probes', kind: 'Probe' }, versions: storedAt('v1') };
  const before = await answerCounts(plane);
  const answered = async (): Promise<boolean> => {
    const body = { spec: { versions: storedAt('v2') } };
    await plane.api
      .text({ method: 'PATCH', path, body, contentType: MERGE_PATCH, query: { dryRun: 'All' } })
      .catch((error) => {
        if (!hasCode(error, 403)) throw error;
      });
    return (await answerCounts(plane)).every((count, index) => count > (before[index] ?? 0));
  };
  await plane.api.text({ method: 'POST', path: CRDS, body: { metadata: { name }, spec } });
  await waitFor('the API server to call the guard', answered, guard);

  // Straight from etcd, because the guard under test may be set up to refuse this delete.
  const key = btoa(`/registry/apiextensions.k8s.io/customresourcedefinitions/${name}`);
  await fetch(`${plane.etcdUrl}/v3/kv/deleterange`, { method: 'POST', body: JSON.stringify({ key }) });
  await waitFor('the probe CRD to go', async () => !(await ifFound(plane.api.text({ path }))));
}

function storedAt(storage: string): object[] {
  const schema = { openAPIV3Schema: { type: 'object' } };
  return ['v1', 'v2'].map((name) => ({ name, served: true, storage: name === storage, schema }));
}

async function answerCounts(plane: ControlPlane): Promise<number[]> {
  const metrics = await plane.api.text({ path: apiPath`/metrics`, accept: 'text/plain' });
  const answers = [
    ...metrics.matchAll(/^apiserver_admission_webhook_request_total\{code="(?:200|403)",name="(.+?)".* (\S+)$/gm),
  ];
  return WEBHOOKS.map((webhook) =>
    answers.filter(([, name]) => name === webhook).reduce((sum, [, , count]) => sum + Number(count), 0),
  );
}
