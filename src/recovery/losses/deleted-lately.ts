/** The losses that `undo --history` takes back: objects that were deleted while their CRD stayed. */
import { Readable } from 'node:stream';
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { expandCrdPatterns } from '../../cluster/crd-names.ts';
import { findExactCrd } from '../../cluster/crds.ts';
import { command } from '../../kube/command.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import type { Crd } from '../../kube/types.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { FORMAT, OBJECTS_FILE } from '../copy/format.ts';
import type { Copy } from '../copy/open.ts';
import { objectsGoneSince } from '../history.ts';
import { indexObjects, type Loss, type LossSource } from '../loss.ts';
import { filterOf, type ObjectSelection } from './selection.ts';
import { lastDeletion } from './terminating.ts';

export interface LateLoss extends Loss {
  /** The history reaches back at least to this time, if it shows one. */
  seenSince?: string;
}

/** Throws if it finds nothing: the objects may have gone before the history begins, and that is no success. */
export async function lossesInHistory(
  api: Api,
  patterns: string[],
  selection: ObjectSelection,
  progress: Progress,
): Promise<LateLoss[]> {
  const filter = filterOf(selection);
  const lossOf = async (name: string): Promise<LateLoss[]> => {
    const crd = await findExactCrd(api, name);
    if (!crd || crd.metadata.deletionTimestamp) {
      const undo = command('crd-keeper', 'undo', name);
      throw new Error(`the history can be read only while the CRD is there, and ${name} is not: try "${undo}"`);
    }
    const { seenSince, ...source } = await sourceInHistory(api, crd, progress);
    const sources = [{ ...source, filter }];
    // An object with finalizers is still there, Terminating.
    const hasAny = (await indexObjects(sources)).size > 0 || (await lastDeletion(api, name, filter));
    return hasAny ? [{ crd: name, sources, seenSince, terminating: filter }] : [];
  };
  const losses = (await pMap(await expandCrdPatterns(api, patterns), lossOf, { concurrency: CONCURRENCY })).flat();
  if (losses.length > 0) return losses;
  const chosen = selection.namespace || selection.name ? ' that -n and --name choose' : '';
  throw new Error(
    `the API server's history shows no deleted object of ${patterns.join(', ')}${chosen}; it may reach back only five minutes`,
  );
}

/** The objects that went after a revision, or as far back as the API server can see, as a copy in memory. */
export async function sourceInHistory(
  api: Api,
  crd: Crd,
  progress: Progress,
  since?: string,
): Promise<LossSource & { seenSince?: string }> {
  const { version, objects, seenSince } = await objectsGoneSince(api, crd, progress, since);
  const about = { crd: crd.metadata.name, createdAt: new Date().toISOString(), version, objects: objects.length };
  const copy: Copy = {
    path: "the API server's history",
    manifest: { ...FORMAT, ...about, sha256: { [OBJECTS_FILE]: '' } },
    notes: [],
    read: () => Readable.from(objects.map((object) => Buffer.from(`${stringifyExact(object)}\n`))),
  };
  return { copy, saved: crd, seenSince };
}
