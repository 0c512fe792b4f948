import { pipeline } from 'node:stream/promises';
import { constants, createGzip } from 'node:zlib';
import type { Chunks } from '../copy/write.ts';
import {
  CONTENTS_ANNOTATION,
  ORIGIN_ANNOTATION,
  partName,
  SECRET_TYPE,
  SNAPSHOT_LABEL,
  type SnapshotContents,
  type SnapshotOrigin,
} from './format.ts';
import type { PartSecret } from './secrets.ts';

/** Well under a Secret's limit of 1 MiB, and under etcd's on one request. */
const PART_BYTES = 768 * 1024;
/** Each output chunk waits for a turn of the event loop, so the default of 16 KiB would be slow. */
const GZIP = { level: constants.Z_BEST_SPEED, chunkSize: 256 * 1024 };

export interface Part {
  secret: PartSecret;
  bytes: number;
  isLast: boolean;
}

/** Compresses files, and hands them to `store` a part at a time. */
export class SnapshotWriter {
  readonly #install: string;
  readonly #origin: SnapshotOrigin;
  readonly #store: (part: Part) => Promise<void>;
  readonly #files: Record<string, string> = {};
  readonly #pieces = new Map<string, Buffer[]>();
  #started = 0;
  #parts = 0;
  #bytes = 0;
  #room = PART_BYTES;

  constructor(install: string, origin: SnapshotOrigin, store: (part: Part) => Promise<void>) {
    this.#install = install;
    this.#origin = origin;
    this.#store = store;
  }

  async add(file: string, chunks: Chunks): Promise<void> {
    // A file that failed may be written again, so each attempt has a key of its own.
    const key = `${++this.#started}-${file}.gz`;
    let appending: Promise<void> | undefined;
    try {
      await pipeline(chunks, createGzip(GZIP), async (compressed: AsyncIterable<Buffer>) => {
        for await (const piece of compressed) {
          appending = this.#append(key, piece);
          await appending;
        }
      });
    } finally {
      // If reading failed, a part may still be on its way, and the caller is about to clean up.
      await appending;
    }
    this.#files[file] = key;
  }

  /** Writes the last part, which makes the snapshot complete. */
  seal(summary: Pick<SnapshotContents, 'objects' | 'notes' | 'base'>): Promise<void> {
    return this.#flush({ ...summary, parts: this.#parts + 1, bytes: this.#bytes, files: this.#files });
  }

  async #append(key: string, data: Buffer): Promise<void> {
    for (let offset = 0; offset < data.length; ) {
      if (this.#room === 0) await this.#flush();
      const piece = data.subarray(offset, offset + this.#room);
      this.#pieces.set(key, [...(this.#pieces.get(key) ?? []), piece]);
      this.#room -= piece.length;
      this.#bytes += piece.length;
      offset += piece.length;
    }
  }

  async #flush(contents?: SnapshotContents): Promise<void> {
    const { id } = this.#origin;
    const metadata = {
      name: partName(this.#install, id, ++this.#parts),
      // Not the chart's instance label, by which a GitOps tool would claim the Secret and prune it.
      labels: { 'app.kubernetes.io/managed-by': 'crd-keeper', [SNAPSHOT_LABEL]: id },
      annotations: {
        [ORIGIN_ANNOTATION]: JSON.stringify(this.#origin),
        ...(contents && { [CONTENTS_ANNOTATION]: JSON.stringify(contents) }),
      },
    };
    const data = [...this.#pieces].map(([key, pieces]) => [key, Buffer.concat(pieces).toString('base64')]);
    const secret = { metadata, type: SECRET_TYPE, immutable: true, data: Object.fromEntries(data) };
    await this.#store({ secret, bytes: PART_BYTES - this.#room, isLast: contents !== undefined });
    this.#pieces.clear();
    this.#room = PART_BYTES;
  }
}
