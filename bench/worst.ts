/** Peak memory under the costliest inputs. Reviews are posted directly, since the API server takes long over such CRDs. */
import { randomBytes, randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { postAt } from '../scripts/control-plane/post-review.ts';
import { collectionPath } from '../src/client/paths.ts';
import type { Crd, Json } from '../src/kube/types.ts';
import { ANY, COSTLY_CHANGES, objectOf, TEXT, type VersionChange } from './costly-changes.ts';
import { edited, install, widgetCrd } from './fixtures.ts';
import { memoryOf, print } from './measure.ts';
import { type Rig, restartGuard, setPolicy, settle } from './rig.ts';

/** Some reviews, as text, and how many of them are sent at once. */
interface Load {
  reviews: string[];
  atOnce: number;
}

export async function costliestInputs(rig: Rig): Promise<void> {
  const changes = Object.entries(COSTLY_CHANGES);
  const together = async (): Promise<Load[]> => [
    ...(await pMap(changes, ([, make]) => updates(rig, make(), 1))),
    await prunesLargeObjects(rig),
  ];
  await measure(rig, 'the next nine at once, in enforce mode', await together());
  // Now each change is admitted, and so has a snapshot as well.
  await setPolicy(rig, 'mode: warn');
  for (const [name, make] of changes) await measure(rig, name, [await updates(rig, make(), 4)]);
  await measure(rig, 'a field removed from objects of 1 MB', [await prunesLargeObjects(rig)]);
  await measure(rig, 'those nine at once, in warn mode', await together());
  const values = Array.from({ length: 100_000 }, (_, i) => ({ a: i % 10 }));
  await measure(rig, 'a field removed from objects of 200,000 values', [await prunes(rig, 5, values)]);
  await measure(rig, 'CRDs deleted just after their objects of 1 MB', [await deletesEmptied(rig)]);
  // A new server takes over the deletes of the last minute, so the measures with deletes come last.
  const all = [...(await together()), await prunes(rig, 5, values), await deletesEmptied(rig)];
  await measure(rig, 'all eleven at once, in warn mode', all);
}

async function updates({ plane }: Rig, [before, after]: VersionChange, atOnce: number): Promise<Load> {
  const crd = await install(plane, widgetCrd('guard', objectOf(1, TEXT)), 20, { f0: 'a' });
  const old = { ...crd, spec: { ...crd.spec, versions: before } };
  // Another short name in each keeps the server from using an earlier scan.
  const next = (i: number): Crd => ({
    ...crd,
    spec: { ...crd.spec, versions: after, names: { ...crd.spec.names, shortNames: [`w${i}`] } },
  });
  return { reviews: Array.from({ length: 4 + atOnce }, (_, i) => reviewOf(old, next(i))), atOnce };
}

function prunesLargeObjects(rig: Rig): Promise<Load> {
  return prunes(rig, 25, randomBytes(400_000).toString('hex').padEnd(1_000_000));
}

async function prunes({ plane }: Rig, objects: number, value: Json): Promise<Load> {
  // A snapshot has to keep the long number exact, which takes a costlier way of parsing.
  const spec = { f0: value, f1: 2 ** 60 };
  const review = async (): Promise<string> => {
    const crd = await install(plane, widgetCrd('guard', objectOf(2, ANY)), objects, spec);
    return reviewOf(
      crd,
      edited(crd, ({ properties }) => delete properties?.f0),
    );
  };
  return { reviews: await pMap(Array.from({ length: 4 }), review, { concurrency: 1 }), atOnce: 4 };
}

async function deletesEmptied({ plane }: Rig): Promise<Load> {
  const create = (): Promise<Crd> =>
    install(plane, widgetCrd('guard', objectOf(1, TEXT)), 20, { f0: 'x'.repeat(1_000_000) });
  const crds = await pMap(Array.from({ length: 12 }), create, { concurrency: 1 });
  for (const crd of crds) await plane.api.text({ method: 'DELETE', path: collectionPath(crd, 'v1', 'default') });
  return { reviews: crds.map((crd) => reviewOf(crd)), atOnce: crds.length };
}

function reviewOf(oldObject: Crd, object?: Crd): string {
  const operation = object ? 'UPDATE' : 'DELETE';
  const review = { uid: randomUUID(), operation, userInfo: { username: 'bench' }, oldObject, object };
  return JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: review });
}

async function measure(rig: Rig, name: string, loads: Load[]): Promise<void> {
  await restartGuard(rig);
  const path = await rig.guard.pathOf('/validate');
  const send = ({ reviews, atOnce }: Load): Promise<unknown> =>
    pMap(reviews, (review) => post(rig, path, review), { concurrency: atOnce });
  await Promise.all(loads.map(send));
  // Scans and snapshots may outlast their reviews.
  await settle();
  const ranOut = rig.guard.output().includes('ERR_WORKER_OUT_OF_MEMORY')
    ? ', and the scan thread ran out of memory'
    : '';
  print(`peak memory, ${name}`, `${memoryOf(rig.guard, 'VmHWM')} MiB${ranOut}`);
}

/** Rejects unless the review was accepted, and so parsed and judged. */
async function post({ guard }: Rig, path: string, review: string): Promise<void> {
  const answer = await postAt(guard, review, path);
  if (!answer.auditAnnotations) throw new Error(`a review was not judged: ${JSON.stringify(answer)}`);
}
