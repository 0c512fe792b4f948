import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Keeps the run's temporary files in one folder, so that they go even if a worker had no time to clean up. */
export default function setup() {
  const folder = mkdtempSync(join(tmpdir(), 'crd-keeper-tests-'));
  process.env.TMPDIR = folder;
  return () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}
