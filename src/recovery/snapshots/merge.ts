import { Readable } from 'node:stream';
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import type { Copy } from '../copy/open.ts';
import { type Chunks, writeGivenObjects } from '../copy/write.ts';
import { indexObjects, readLost, sourceOf } from '../loss.ts';
import type { StoredSnapshot } from './list.ts';
import { openSnapshot } from './open.ts';

/** The snapshots of one loss, newest first, as one copy that has the last state of each object. */
export async function openAsOneCopy(api: Api, snapshots: [StoredSnapshot, ...StoredSnapshot[]]): Promise<Copy> {
  const newest = (await openSnapshot(api, snapshots[0])).copy;
  if (snapshots.length === 1) return newest;
  const older = await pMap(snapshots.slice(1), async (one) => (await openSnapshot(api, one)).copy, { concurrency: 1 });
  const copies = [newest, ...older];
  const { version, createdAt } = newest.manifest;
  if (copies.some(({ manifest }) => manifest.version !== version)) {
    throw new Error('the snapshots of this loss were read at different versions: write out each with --snapshot');
  }
  const sources = await pMap(copies, async (copy, i) => ({ ...(await sourceOf(copy)), snapshot: snapshots[i]?.id }));
  const { saved } = await sourceOf(newest);
  const lines: string[] = [];
  for await (const object of readLost(await indexObjects(sources))) {
    lines.push(`${stringifyExact(object)}\n`);
  }
  const files = new Map<string, Buffer[]>();
  const sink = async (file: string, chunks: Chunks): Promise<void> => {
    files.set(
      file,
      await Readable.from(chunks)
        .map((chunk) => Buffer.from(chunk))
        .toArray(),
    );
  };
  const { manifest } = await writeGivenObjects(saved, sink, { version, lines, time: new Date(createdAt) });
  const notes = [...new Set(copies.flatMap((copy) => copy.notes))];
  return { path: newest.path, manifest, notes, read: (file) => Readable.from(files.get(file) ?? []) };
}
