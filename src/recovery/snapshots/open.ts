import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import type { Api } from '../../client/api.ts';
import { objectName } from '../../kube/crd.ts';
import { parseExact, stringifyExact } from '../../kube/documents/exact-json.ts';
import type { Crd } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { CRD_FILE, MANIFEST_FILE, OBJECTS_FILE } from '../copy/format.ts';
import { type Copy, type CopyFiles, openCopy, readObjects } from '../copy/open.ts';
import { type ObjectWrite, REQUESTED_FILE } from './format.ts';
import type { StoredSnapshot } from './list.ts';
import { readSecret } from './secrets.ts';

export interface OpenSnapshot {
  copy: Copy;
  /** For an update, the CRD that it asked for. */
  requested?: Pick<Crd, 'spec' | 'status'>;
}

/** Downloads a snapshot and verifies it. It is held in memory, compressed, so it cannot expire while it is in use. */
export async function openSnapshot(api: Api, snapshot: StoredSnapshot): Promise<OpenSnapshot> {
  try {
    const files = await download(api, snapshot);
    const base = snapshot.base && (await openCopy(await download(api, snapshot.base)));
    const copy = await openCopy(base ? await withWrites(base, files, snapshot) : files);
    copy.notes.push(...((snapshot.base ?? snapshot).contents?.notes ?? []));
    if (snapshot.operation === 'delete') return { copy };
    return { copy, requested: JSON.parse(await text(files.read(REQUESTED_FILE))) };
  } catch (error) {
    throw new Error(`cannot read the snapshot ${snapshot.id}: ${messageOf(error)}`, { cause: error });
  }
}

async function download(api: Api, { id, namespace, secrets, contents }: StoredSnapshot): Promise<CopyFiles> {
  if (!contents) throw new Error('it is incomplete: it is still being written, was cut short, or has lost a Secret');
  const pieces = new Map<string, Buffer[]>();
  for (const name of secrets) {
    for (const [key, piece] of Object.entries((await readSecret(api, namespace, name)).data ?? {})) {
      pieces.set(key, [...(pieces.get(key) ?? []), Buffer.from(piece, 'base64')]);
    }
  }
  return {
    path: `snapshot ${id}`,
    read(file): AsyncIterable<Buffer> {
      const compressed = pieces.get(contents.files[file] ?? '');
      if (!compressed) throw new Error(`it has no ${file}`);
      return Readable.from(compressed).pipe(createGunzip({ chunkSize: 2 ** 18 }));
    },
  };
}

/** The files of a whole copy, made from a base and from the snapshot that holds what was written since. */
async function withWrites(base: Copy, later: CopyFiles, { createdAt, contents }: StoredSnapshot): Promise<CopyFiles> {
  let objects = 0;
  async function* merged(file: string): AsyncGenerator<Buffer> {
    const lines = contents?.files[file] ? (await text(later.read(file))).split('\n').filter(Boolean) : [];
    const writes = lines.map((line) => parseExact<ObjectWrite>(line));
    const written = new Set(writes.map(({ object }) => objectName(object.metadata)));
    const encode = (page: object[]): Buffer => {
      if (file === OBJECTS_FILE) objects += page.length;
      return Buffer.from(page.map((object) => `${stringifyExact(object)}\n`).join(''));
    };
    for await (const page of readObjects(base, parseExact, file)) {
      yield encode(page.filter(({ metadata }) => !written.has(objectName(metadata))));
    }
    yield encode(writes.flatMap(({ object, deleted }) => (deleted ? [] : [object])));
  }
  const read: CopyFiles['read'] = (file) => (file === CRD_FILE ? later.read(file) : merged(file));

  const sha256: Record<string, string> = {};
  for (const file of Object.keys(base.manifest.sha256)) {
    const hash = createHash('sha256');
    for await (const chunk of read(file)) hash.update(chunk);
    sha256[file] = hash.digest('hex');
  }
  const manifest = { ...base.manifest, createdAt, resourceVersion: undefined, objects, sha256 };
  const manifestFile = Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`);
  return { path: later.path, read: (file) => (file === MANIFEST_FILE ? Readable.from([manifestFile]) : read(file)) };
}
