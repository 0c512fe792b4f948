/** What etcd still has of the time before the watch cache begins. It can be listed at any revision, but not watched. */
import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { hasCode, isConversionFailure } from '../client/errors.ts';
import { type List, listPages } from '../client/list.ts';
import { collectionPath } from '../client/paths.ts';
import { parseExact } from '../kube/documents/exact-json.ts';
import type { Crd, KubeObject, ObjectMeta } from '../kube/types.ts';
import type { Progress } from '../util/progress.ts';

const SEARCHES_AT_ONCE = 4;

export interface HistoryGap {
  api: Api;
  crd: Crd;
  version: string;
  /** Moves up as etcd forgets, so that no search goes on for long after the whole gap is forgotten. */
  start: bigint;
  until: bigint;
  progress?: Progress;
  signal: AbortSignal;
}

type Identity = Pick<ObjectMeta, 'name' | 'namespace' | 'uid' | 'resourceVersion'>;

/**
 * Delivers the objects that were there at the gap's start and not at its end. All come first as they were at the start,
 * since etcd may forget them at any moment. One that was written after that then comes again, in its last state.
 */
export async function deliverGone(
  gap: HistoryGap,
  deliver: (object: KubeObject, isCorrection: boolean) => void | Promise<void>,
): Promise<void> {
  const searched: Identity[] = [];
  for await (const object of goneObjects(gap)) {
    await deliver(object, false);
    const { name, namespace, uid, resourceVersion, deletionTimestamp } = object.metadata;
    if (!deletionTimestamp) searched.push({ name, namespace, uid, resourceVersion });
  }
  let done = 0;
  const report = (): void => gap.progress?.('searching the history', done, searched.length);
  const correct = async (first: Identity): Promise<void> => {
    const last = await lastState(gap, first);
    if (last && last.metadata.resourceVersion !== first.resourceVersion) await deliver(last, true);
    done++;
    report();
  };
  report();
  await pMap(searched, correct, { concurrency: SEARCHES_AT_ONCE });
}

async function* goneObjects({ api, crd, version, start, until, signal }: HistoryGap): AsyncGenerator<KubeObject> {
  const path = collectionPath(crd, version);
  const listAt = (revision: bigint, metadataOnly: boolean): ReturnType<typeof listPages<KubeObject>> =>
    listPages(api, path, { resourceVersion: String(revision), metadataOnly, parse: parseExact, signal });
  const stayed = new Set<string | undefined>();
  for await (const { objects } of listAt(until, true)) for (const { metadata } of objects) stayed.add(metadata.uid);
  // etcd also has the objects of an earlier CRD with this name.
  const { creationTimestamp: crdCreated = '' } = crd.metadata;
  const went = ({ metadata }: KubeObject): boolean =>
    !stayed.has(metadata.uid) && (metadata.creationTimestamp ?? '') >= crdCreated;
  for await (const { objects } of listAt(start, false)) yield* objects.filter(went);
}

/** The object as it was just before its delete began, found by bisection. */
async function lastState(gap: HistoryGap, { name, namespace, uid }: Identity): Promise<KubeObject | undefined> {
  const { api, crd, version, signal } = gap;
  const path = collectionPath(crd, version, namespace);
  let [living, going] = [gap.start, gap.until];
  let last: KubeObject | undefined;
  while (going - living > 1n) {
    const middle = (living + going) / 2n;
    const query = {
      fieldSelector: `metadata.name=${name}`,
      resourceVersion: `${middle}`,
      resourceVersionMatch: 'Exact',
    };
    try {
      const [found] = parseExact<List<KubeObject>>(await api.text({ path, query, signal })).items ?? [];
      if (found && found.metadata.uid === uid && !found.metadata.deletionTimestamp) [living, last] = [middle, found];
      else going = middle;
    } catch (error) {
      if (!hasCode(error, 410) && !isConversionFailure(error)) throw error;
      // This state cannot be read, but a later one may be.
      living = middle;
      if (hasCode(error, 410) && middle > gap.start) gap.start = middle;
    }
  }
  return last;
}
