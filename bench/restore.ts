import { join } from 'node:path';
import pMap from 'p-map';
import { MAIN } from '../scripts/control-plane/guard.ts';
import { must, run, waitFor } from '../scripts/control-plane/process.ts';
import { CRDS, collectionPath, subPath } from '../src/client/paths.ts';
import { deleteCrd, findCrd } from '../src/cluster/crds.ts';
import { waitUntilServed } from '../src/cluster/serving.ts';
import type { Crd, KubeObject } from '../src/kube/types.ts';
import { CONCURRENCY } from '../src/util/progress.ts';
import { WIDGET, widgetCrd, widgetSpec } from './fixtures.ts';
import { interleave, printRatio } from './measure.ts';
import type { Rig } from './rig.ts';

const OBJECTS = 2000;
const STATUS = { phase: 'Ready', conditions: [{ type: 'Ready', status: 'True', reason: 'Reconciled' }] };

/** Both arms start with no CRD, and have the same number of requests in flight. */
export async function restoreAgainstCreates({ plane }: Rig): Promise<void> {
  const { api } = plane;
  const crd = withStatus(widgetCrd('none'));
  const { name } = crd.metadata;
  const path = collectionPath(crd, 'v1', 'default');
  const folder = join(plane.dir, 'backup');
  const cli = (...args: string[]): Promise<string> =>
    must(run(process.execPath, [MAIN, ...args, '--kubeconfig', plane.kubeconfig]));

  const createOne = async (_: unknown, index: number): Promise<void> => {
    const metadata = { name: `object-${index}` };
    const body = { apiVersion: `${crd.spec.group}/v1`, kind: crd.spec.names.kind, metadata, spec: WIDGET };
    const created = await api.json<KubeObject>({ method: 'POST', path, body });
    await api.text({
      method: 'PUT',
      path: subPath(path, metadata.name, 'status'),
      body: { ...created, status: STATUS },
    });
  };
  const plain = async (): Promise<void> => {
    await api.text({ method: 'POST', path: CRDS, body: crd });
    await waitUntilServed(api, [name]);
    await pMap(Array.from({ length: OBJECTS }), createOne, { concurrency: CONCURRENCY });
  };
  const removeCrd = async (): Promise<void> => {
    await deleteCrd(api, name);
    await waitFor('the CRD to go', async () => !(await findCrd(api, name)));
  };

  await plain();
  await cli('backup', name, '--to', folder);
  const arms = { plain, restore: () => cli('restore', folder, '--yes') };
  const times = await interleave(arms, { rounds: 3, before: removeCrd });
  printRatio(`restore of ${OBJECTS} / plain creates and status writes`, times.restore, times.plain);
}

function withStatus(crd: Crd): Crd {
  const status = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec: widgetSpec(), status } } };
  const versions = crd.spec.versions.map((version) => ({ ...version, schema, subresources: { status: {} } }));
  return { ...crd, spec: { ...crd.spec, versions } };
}
