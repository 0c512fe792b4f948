import type { Api } from '../../client/api.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { WriteFeed } from '../../cluster/write-feed.ts';
import { objectName } from '../../kube/crd.ts';
import { parseExact, stringifyExact } from '../../kube/documents/exact-json.ts';
import type { Crd, KubeObject } from '../../kube/types.ts';
import type { ObjectWrite } from '../../recovery/snapshots/format.ts';
import type { HeldObjects } from './ledger.ts';

/** The writes are held in memory. Past this, or past the patience, a whole new copy is made. */
const MAX_BYTES = 16 * 2 ** 20;
const PATIENCE_MS = 20_000;
const QUIET_MS = 500;

export interface CaughtUp {
  /** For each file of objects, a line with the last write to each object that has had one. */
  files: Record<string, string[]>;
  writes: number;
  /** How many objects there are now. */
  objects: number;
}

/** Every write that was made between a snapshot and this call. Rejects if any may have been missed. */
export async function writesSince(api: Api, crd: Crd, holds: HeldObjects): Promise<CaughtUp> {
  const files: CaughtUp['files'] = {};
  const reads = Object.entries(holds.versions).map(async ([file, version]) => {
    files[file] = await follow(api, crd, version, holds);
  });
  const [{ total }] = await Promise.all([clusterSource(api).count(crd), ...reads]);
  return { files, writes: Object.values(files).flat().length, objects: total ?? holds.objects };
}

async function follow(api: Api, crd: Crd, version: string, holds: HeldObjects): Promise<string[]> {
  const lines = new Map<string, string>();
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), PATIENCE_MS);
  let bytes = 0;
  const onWrite = async (object: KubeObject, deleted: boolean): Promise<void> => {
    const name = objectName(object.metadata);
    const line = `${stringifyExact({ object, deleted } satisfies ObjectWrite)}\n`;
    bytes += line.length - (lines.get(name)?.length ?? 0);
    lines.set(name, line);
    if (bytes > MAX_BYTES) stop.abort();
  };
  try {
    const feed = new WriteFeed(api, {
      crd,
      version,
      metadataOnly: false,
      parse: parseExact,
      resourceVersion: holds.resourceVersion ?? '',
      population: holds.objects,
      onWrite,
      onLost: () => stop.abort(),
      signal: stop.signal,
    });
    if (!(await feed.catchUp(QUIET_MS, stop.signal))) throw new Error('the watch did not catch up');
    return [...lines.values()];
  } finally {
    clearTimeout(timer);
    stop.abort();
  }
}
