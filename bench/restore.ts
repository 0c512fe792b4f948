import { join } from 'node:path';
import pMap from 'p-map';
import { MAIN } from '../scripts/control-plane/guard.ts';
import { must, run, waitFor } from '../scripts/control-plane/process.ts';
import { CRDS, collectionPath, subPath } from '../src/client/paths.ts';
import { deleteCrd, findCrd } from '../src/cluster/crds.ts';
import { patchMetadata } from '../src/cluster/objects.ts';
import { waitUntilServed } from '../src/cluster/serving.ts';
import { DEFAULT_NAMESPACE } from '../src/kube/names.ts';
import type { Crd, KubeObject } from '../src/kube/types.ts';
import { SNAPSHOT_LABEL } from '../src/recovery/snapshots/format.ts';
import { CONCURRENCY } from '../src/util/progress.ts';
import { WIDGET, widgetCrd, widgetSpec } from './fixtures.ts';
import { interleave, printRatio } from './measure.ts';
import { type Rig, settle } from './rig.ts';

const STATUS = { phase: 'Ready', conditions: [{ type: 'Ready', status: 'True', reason: 'Reconciled' }] };

export async function restoreAgainstCreates(rig: Rig): Promise<void> {
  const crd = withStatus(widgetCrd('none'));
  const { name } = crd.metadata;
  const folder = join(rig.plane.dir, 'backup');
  const removeCrd = async (): Promise<void> => {
    await deleteCrd(rig.plane.api, name);
    await waitFor('the CRD to go', async () => !(await findCrd(rig.plane.api, name)));
  };
  const arms = { plain: () => createPlainly(rig, [crd], 2000), restore: () => cli(rig, 'restore', folder, '--yes') };
  await arms.plain();
  await cli(rig, 'backup', name, '--to', folder);
  const times = await interleave(arms, { rounds: 3, before: removeCrd });
  printRatio('restore of 2000 / plain creates and status writes', times.restore, times.plain);
}

/** An operator's CRDs are deleted past the server, and `undo` finds that incident by itself. */
export async function undoAgainstCreates(rig: Rig, amount: number, objects: number): Promise<void> {
  const crds = Array.from({ length: amount }, () => withStatus(widgetCrd('guard')));
  const causeIncident = async (): Promise<void> => {
    // The last round's snapshots would count as a part of this loss.
    await must(rig.plane.kubectl(['delete', 'secrets', '-n', DEFAULT_NAMESPACE, '-l', SNAPSHOT_LABEL]));
    await cli(
      rig,
      'delete',
      ...crds.map(({ metadata }) => metadata.name),
      '--to',
      join(rig.plane.dir, 'backup'),
      '--yes',
    );
    await settle();
  };
  const undo = async (): Promise<void> => {
    const output = await cli(rig, 'undo', '--yes');
    if (!output.includes(`${amount * objects} restored`)) throw new Error(`not all came back: ${output}`);
  };
  const arms = {
    plain: () => createPlainly(rig, crds, objects),
    floor: () => createPlainly(rig, crds, objects, { setsManagers: true }),
    undo,
  };
  await arms.plain();
  const times = await interleave(arms, { rounds: 3, before: causeIncident });
  printRatio(`undo of ${amount} CRDs of ${objects} / plain creates and status writes`, times.undo, times.plain);
  printRatio('  the floor, which also puts field managers back / the same', times.floor, times.plain);
}

function cli({ plane }: Rig, ...args: string[]): Promise<string> {
  return must(run(process.execPath, [MAIN, ...args, '--kubeconfig', plane.kubeconfig]));
}

/** Like the commands, it starts with no CRD. It has as many requests in flight as they have. */
async function createPlainly(
  { plane: { api } }: Rig,
  crds: Crd[],
  objects: number,
  { setsManagers = false } = {},
): Promise<void> {
  await pMap(crds, (body) => api.text({ method: 'POST', path: CRDS, body }), { concurrency: CONCURRENCY });
  await waitUntilServed(
    api,
    crds.map(({ metadata }) => metadata.name),
  );
  const createOne = async ({ crd, name }: { crd: Crd; name: string }): Promise<void> => {
    const path = collectionPath(crd, 'v1', 'default');
    const body = { apiVersion: `${crd.spec.group}/v1`, kind: crd.spec.names.kind, metadata: { name }, spec: WIDGET };
    const created = await api.json<KubeObject>({ method: 'POST', path, body });
    const ready = { ...created, status: STATUS };
    const written = await api.json<KubeObject>({ method: 'PUT', path: subPath(path, name, 'status'), body: ready });
    if (!setsManagers) return;
    const managedFields = written.metadata.managedFields?.map((entry) => ({ ...entry, manager: 'operator' }));
    await patchMetadata(api, subPath(path, name), { managedFields });
  };
  const all = crds.flatMap((crd) => Array.from({ length: objects }, (_, index) => ({ crd, name: `object-${index}` })));
  await pMap(all, createOne, { concurrency: CONCURRENCY });
}

function withStatus(crd: Crd): Crd {
  const status = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec: widgetSpec(), status } } };
  const versions = crd.spec.versions.map((version) => ({ ...version, schema, subresources: { status: {} } }));
  return { ...crd, spec: { ...crd.spec, versions } };
}
