import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import {
  EMPTY_RECORD,
  folded,
  RECORD_KEY,
  type RecordEntry,
  recordName,
  seriesOf,
  withEntries,
} from '../audit/record/format.ts';
import { recordIn } from '../audit/record/parse.ts';
import type { Api } from '../client/api.ts';
import { type RoundOutcome, reconcileForever } from '../client/reconcile.ts';
import { retryConflicts } from '../cluster/failures.ts';
import { findConfigMap, writeConfigMap } from '../recovery/snapshots/secrets.ts';

/** etcd keeps every revision until it compacts, so a replica waits longer after writing a larger record. */
const BYTES_PER_SECOND = 16 * 1024;
const SHORTEST_PAUSE_MS = 1000;
const PAUSE_AFTER_FAILURE_MS = 10_000;

export interface RecordDependencies {
  api: Api;
  log: Logger;
  /** Of the install. */
  name: string;
  namespace: string;
  signal: AbortSignal;
}

/** Adds entries to the record in the background. A failure is logged and never touches a verdict. */
export function keepRecord({ api, log, name, namespace, signal }: RecordDependencies): (entry: RecordEntry) => void {
  const unwritten = new LRUCache<string, RecordEntry>({ max: 1000 });
  let dueAt = 0;

  /** Returns the size of the record. One that is damaged is started afresh. */
  async function write(entries: RecordEntry[]): Promise<number> {
    const found = await findConfigMap(api, namespace, recordName(name));
    const text = JSON.stringify(withEntries(recordIn(found) ?? EMPTY_RECORD, entries, Date.now()));
    const labels = { 'app.kubernetes.io/managed-by': 'crd-keeper' };
    const metadata = found?.metadata ?? { name: recordName(name), labels };
    await writeConfigMap(api, namespace, { metadata, data: { [RECORD_KEY]: text } });
    return text.length;
  }

  async function reconcile(): Promise<RoundOutcome> {
    if (unwritten.size === 0) return {};
    if (Date.now() < dueAt) return { dueAt };
    const entries = [...unwritten.values()];
    unwritten.clear();
    try {
      const bytes = await retryConflicts(() => write(entries));
      dueAt = Date.now() + Math.max(SHORTEST_PAUSE_MS, (1000 * bytes) / BYTES_PER_SECOND);
      return {};
    } catch (error) {
      for (const entry of entries) {
        const later = unwritten.get(seriesOf(entry));
        unwritten.set(seriesOf(entry), later ? folded(entry, later) : entry);
      }
      dueAt = Date.now() + PAUSE_AFTER_FAILURE_MS;
      throw error;
    }
  }

  const onProblem = (problem: string): void => log.warn({ problem }, 'the record of decisions was not written');
  const prompt = reconcileForever({ reconcile, onProblem, signal });
  return (entry) => {
    unwritten.set(seriesOf(entry), folded(unwritten.get(seriesOf(entry)), entry));
    prompt();
  };
}
