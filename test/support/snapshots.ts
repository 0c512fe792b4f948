import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { callEtcd } from '../../scripts/control-plane/etcd-client.ts';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { connect } from '../../src/client/api.ts';
import { collectionPath, subPath } from '../../src/client/paths.ts';
import { findCrd } from '../../src/cluster/crds.ts';
import { currentRevision } from '../../src/cluster/revision.ts';
import { readObjects } from '../../src/recovery/copy/open.ts';
import { listHolds } from '../../src/recovery/holds/holds.ts';
import { listSnapshots } from '../../src/recovery/snapshots/list.ts';
import { openSnapshot } from '../../src/recovery/snapshots/open.ts';
import { cliJson, scratch } from './cli.ts';
import { createCrd, listObjects, mergePatch, objectPath } from './cluster.ts';
import { FREE_FORM, objectOf, version, widgets } from './crds.ts';
import { approvalIn, deleteCrd, eventually, setVersions } from './verdicts.ts';

export const TEXT = { type: 'string' };
export const STATUS = { subresources: { status: {} } };

let groups = 0;
/** A new CRD that the policy's exception for `*.MODE.example.com` matches. */
export const inMode = (mode, versions = [version('v1')]) =>
  widgets(versions, { group: `g${groups++}.${mode}.example.com` });

export function shortcutsFor(plane) {
  const edit = (crd, name, patch, ...subresource) =>
    mergePatch(plane, subPath(objectPath(crd, objectOf(crd, name)), ...subresource), patch);
  return {
    edit,
    undo: (crd, ...flags) => cliJson(plane, ['undo', crd.metadata.name, '--yes', '--to', scratch(plane), ...flags]),
    /** Any write makes the pruning of an object final. */
    touch: (crd, name) => edit(crd, name, { metadata: { labels: { touched: randomBytes(4).toString('hex') } } }),
    specsOf: async (crd, at) => (await listObjects(plane, crd, at)).map(({ spec }) => spec),
  };
}

/** Newest first, complete or not. */
export const snapshotsOf = async (plane, crd) =>
  (await listSnapshots(plane.api, 'crd-keeper')).filter((snapshot) => snapshot.crd === crd.metadata.name);

/** Waits until the CRD has exactly this many snapshots, all complete, and returns them. */
export async function savedSnapshots(plane, crd, count) {
  const complete = async () => (await snapshotsOf(plane, crd)).map(({ contents }) => Boolean(contents));
  await eventually(complete, (it) => it.toEqual(Array(count).fill(true)));
  return snapshotsOf(plane, crd);
}

/** The id in the undo command that the warning of an admitted loss gives. */
export function undoIdIn(warnings, crd) {
  const [, name, id] = /crd-keeper undo (\S+) --snapshot (\S+)/.exec(warnings) ?? [];
  expect(name, warnings).toBe(crd.metadata.name);
  return id;
}

/** Creates the CRD with objects w0, w1 and so on, and returns the live CRD. */
export const withObjects = (plane, count, body = (n) => ({ spec: { n } }), crd = widgets()) =>
  createCrd(
    plane,
    crd,
    Array.from({ length: count }, (_, n) => objectOf(crd, `w${n}`, body(n))),
  );

/** A body that compresses to about this many KiB. */
export const incompressible = (kibibytes) => () => ({
  spec: { blob: randomBytes(kibibytes * 1024).toString('base64') },
});

/** Runs `change`, pastes the approval from its denial, runs it again and returns what kubectl then prints. */
export async function pushThrough(plane, change) {
  await must(plane.kubectl(approvalIn((await change()).stderr)));
  const result = await change();
  expect(result).toMatchObject({ code: 0 });
  return result.stderr;
}

export const forceDelete = (plane, crd) => pushThrough(plane, () => deleteCrd(plane, crd));

export const untilGone = (plane, crd) =>
  eventually(
    () => findCrd(plane.api, crd.metadata.name),
    (it) => it.toBeUndefined(),
  );

/** What people and controllers wrote, by the object's name. */
export async function contentsOf(plane, crd, at) {
  const contents = (await listObjects(plane, crd, at)).map(({ metadata, spec, status }) => [
    metadata.name,
    { spec, status, labels: metadata.labels, annotations: metadata.annotations },
  ]);
  return Object.fromEntries(contents);
}

/** The last saved spec of each object, by name, over all of the CRD's complete snapshots. */
export async function savedSpecs(plane, crd) {
  const specs = {};
  for (const snapshot of (await snapshotsOf(plane, crd)).filter(({ contents }) => contents).reverse()) {
    const { copy } = await openSnapshot(plane.api, snapshot);
    for await (const page of readObjects(copy, JSON.parse))
      for (const { metadata, spec } of page) specs[metadata.name] = spec;
  }
  return specs;
}

export const holdOf = async (plane, crd) =>
  (await listHolds(plane.api, 'crd-keeper')).find((hold) => hold.crd === crd.metadata.name);

/** A client that is not the administrator whom a denied delete holds, and may do as much. */
export const connectAs = (plane, user) =>
  connect({ kubeconfig: plane.kubeconfig, as: user, asGroup: ['system:masters'] });

export const deleteObject = (api, crd, name, query = {}) =>
  api.text({ method: 'DELETE', path: objectPath(crd, objectOf(crd, name)), query });

/** Makes etcd forget every revision before the present one. */
export const compactEtcd = async (plane) =>
  callEtcd(plane, 'compaction', { revision: await currentRevision(plane.api) });

/** Changes the spec of a free-form CRD, and waits until its watch cache has forgotten the earlier writes. */
export async function restartWatchCache(plane, crd) {
  const { subresources } = crd.spec.versions[0];
  const schema = { ...FREE_FORM, description: 'This starts a new cache.' };
  await must(setVersions(plane, crd, [version('v1', schema, { subresources })]));
  const query = { watch: true, resourceVersion: crd.metadata.resourceVersion, timeoutSeconds: 1 };
  const watch = () => plane.api.text({ path: collectionPath(crd, 'v1'), query });
  await waitFor('a new watch cache', async () => (await watch()).includes('too old'));
}

export const metricOf = async (guard, series) =>
  Number((await guard.metrics()).split(`\ncrd_keeper_${series} `)[1]?.split('\n')[0] ?? 0);
