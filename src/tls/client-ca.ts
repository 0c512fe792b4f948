import type { Logger } from 'pino';
import { messageOf } from '../util/errors.ts';
import { readCas, watchFiles } from './file-source.ts';
import { toPem } from './x509.ts';

/** Hands over the file's CAs now and after each change. Only the first read can throw. */
export async function followClientCa(
  file: string,
  onCa: (pem: string) => void,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  async function load(): Promise<void> {
    const cas = await readCas(file);
    onCa(toPem(cas));
    log.info({ fingerprints: cas.map(({ id }) => id) }, 'client CA loaded');
  }
  const keepLast = (error: unknown): void =>
    log.error({ problem: messageOf(error) }, 'the client CA was not loaded, so the last good one stays in force');
  watchFiles([file], () => void load().catch(keepLast), signal);
  await load();
}
