/** Peak memory under the costliest inputs. Reviews are posted directly, since the API server takes long over such CRDs. */
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:https';
import { json } from 'node:stream/consumers';
import pMap from 'p-map';
import type { Crd } from '../src/kube/types.ts';
import type { AdmissionResponse } from '../src/server/response.ts';
import { COSTLY_CHANGES, objectOf, type VersionChange } from './costly-changes.ts';
import { edited, install, widgetCrd } from './fixtures.ts';
import { memoryOf, print } from './measure.ts';
import { type Rig, restartGuard, setPolicy } from './rig.ts';

/** Some reviews, as text, and how many of them are sent at once. */
interface Load {
  reviews: string[];
  atOnce: number;
}

export async function costliestInputs(rig: Rig): Promise<void> {
  const small = await install(rig.plane, widgetCrd('guard', objectOf(1, { type: 'string' })), 20, { f0: 'a' });
  const large: Crd[] = [];
  const blob = { f0: randomBytes(500_000).toString('hex') };
  while (large.length < 4)
    large.push(await install(rig.plane, widgetCrd('guard', objectOf(2, { type: 'string' })), 40, blob));
  const changes = Object.entries(COSTLY_CHANGES).map(([name, make]) => ({ name, change: make() }));

  for (const { name, change } of changes)
    await measure(rig, name, [updates(small, change, { atOnce: 4, dryRun: true })]);

  const together = (dryRun: boolean): Load[] => [
    ...changes.map(({ change }) => updates(small, change, { atOnce: 1, dryRun })),
    {
      reviews: large.map((crd) =>
        reviewOf(
          crd,
          edited(crd, (spec) => delete spec.properties?.f0),
          dryRun,
        ),
      ),
      atOnce: 4,
    },
  ];
  await measure(rig, 'all of them, and 4 scans of 1 MB objects', together(true));
  await setPolicy(rig, 'mode: warn');
  await measure(rig, 'the same in warn mode, with snapshots', together(false));
}

function updates(
  crd: Crd,
  [before, after]: VersionChange,
  { atOnce, dryRun }: { atOnce: number; dryRun: boolean },
): Load {
  const old = { ...crd, spec: { ...crd.spec, versions: before } };
  // Another name in each keeps the server from using an earlier scan.
  const next = (i: number): Crd => ({
    ...crd,
    spec: { ...crd.spec, versions: after, names: { ...crd.spec.names, shortNames: [`w${i}`] } },
  });
  return { reviews: Array.from({ length: 4 + atOnce }, (_, i) => reviewOf(old, next(i), dryRun)), atOnce };
}

function reviewOf(oldObject: Crd, object: Crd, dryRun: boolean): string {
  const review = { uid: randomUUID(), operation: 'UPDATE', userInfo: { username: 'bench' }, dryRun, oldObject, object };
  return JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: review });
}

async function measure(rig: Rig, name: string, loads: Load[]): Promise<void> {
  await restartGuard(rig);
  const path = await rig.guard.pathOf('/validate');
  const send = ({ reviews, atOnce }: Load): Promise<unknown> =>
    pMap(reviews, (review) => post(rig, path, review), { concurrency: atOnce });
  await Promise.all(loads.map(send));
  const ranOut = rig.guard.output().includes('ERR_WORKER_OUT_OF_MEMORY')
    ? ', and the scan thread ran out of memory'
    : '';
  print(`peak memory, ${name}`, `${memoryOf(rig.guard, 'VmHWM')} MiB${ranOut}`);
}

/** Rejects unless the review was accepted, and so parsed and judged. */
async function post({ guard }: Rig, path: string, review: string): Promise<void> {
  const headers = { 'content-type': 'application/json', 'content-length': review.length };
  const outgoing = request({
    host: '127.0.0.1',
    port: guard.port,
    path,
    method: 'POST',
    headers,
    rejectUnauthorized: false,
  });
  const [incoming] = await once(outgoing.end(review), 'response');
  const answer = (await json(incoming)) as { response?: AdmissionResponse };
  if (!answer.response?.auditAnnotations) throw new Error(`a review was not judged: ${JSON.stringify(answer)}`);
}
