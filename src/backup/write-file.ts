import { createHash } from 'node:crypto';
import { open, rename } from 'node:fs/promises';

/** Writes a file that only its owner can read, and that has its name only once it is whole. Returns its SHA-256. */
export async function writeWhole(path: string, chunks: AsyncIterable<string> | Iterable<string>): Promise<string> {
  const partial = `${path}.partial`;
  const hash = createHash('sha256');
  const file = await open(partial, 'w', 0o600);
  try {
    for await (const chunk of chunks) {
      hash.update(chunk);
      await file.writeFile(chunk);
    }
    await file.sync();
  } finally {
    await file.close();
  }
  await rename(partial, path);
  return hash.digest('hex');
}
