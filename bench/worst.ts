/** Peak memory under the costliest inputs. Reviews are posted directly, since the API server takes long over such CRDs. */
import { randomBytes, randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { postAt } from '../scripts/control-plane/post-review.ts';
import type { Crd } from '../src/kube/types.ts';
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
  await measure(rig, 'all of the following at once, in enforce mode', await together());
  // Now each change is admitted, and so has a snapshot as well.
  await setPolicy(rig, 'mode: warn');
  for (const [name, make] of changes) await measure(rig, name, [await updates(rig, make(), 4)]);
  await measure(rig, 'a field removed from objects of 1 MB', [await prunesLargeObjects(rig)]);
  await measure(rig, 'all of them at once, in warn mode', await together());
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

async function prunesLargeObjects({ plane }: Rig): Promise<Load> {
  // A snapshot has to keep the long number exact, which takes a costlier way of parsing.
  const spec = { f0: randomBytes(400_000).toString('hex').padEnd(1_000_000), f1: 2 ** 60 };
  const review = async (): Promise<string> => {
    const crd = await install(plane, widgetCrd('guard', objectOf(2, ANY)), 25, spec);
    return reviewOf(
      crd,
      edited(crd, ({ properties }) => delete properties?.f0),
    );
  };
  return { reviews: await pMap(Array.from({ length: 4 }), review, { concurrency: 1 }), atOnce: 4 };
}

function reviewOf(oldObject: Crd, object: Crd): string {
  const review = { uid: randomUUID(), operation: 'UPDATE', userInfo: { username: 'bench' }, oldObject, object };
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
