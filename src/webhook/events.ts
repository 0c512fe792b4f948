import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { Api } from '../cluster/api.ts';
import { type CrdEvent, writeEvent } from '../cluster/events.ts';
import type { VerifyCrd } from '../cluster/known-crds.ts';
import { clip, oneLine } from '../kube/text.ts';
import type { Crd } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import type { Decision } from '../verdict/decide.ts';
import { rulingLine } from '../verdict/message.ts';

/** A decision that repeats is written at most this often, as one Event with a count. */
const FOLD_MS = 10_000;
const MESSAGE_LENGTH = 1000;
const REASONS = { deny: 'Denied', warn: 'Warned', approved: 'Approved', allow: 'Allowed' };

export type EventRecorder = (decision: Decision, user: string) => void;

interface Series {
  event: CrdEvent;
  /** The count that was last sent. */
  sent: number;
  busy: boolean;
}

/** Writes Events in the background. A failure is logged and never touches a verdict. */
export function createEventRecorder(api: Api, verify: VerifyCrd, log: Logger): EventRecorder {
  const all = new LRUCache<string, Series>({ max: 1000, ttl: 3_600_000, updateAgeOnGet: true });
  const limit = pLimit(2);
  const warn = (error: unknown): void => log.warn({ problem: messageOf(error) }, 'an Event was not written');

  async function flush(series: Series): Promise<void> {
    series.busy = series.sent < series.event.count;
    if (!series.busy) return;
    const written = series.sent > 0;
    series.sent = series.event.count;
    await limit(() => writeEvent(api, series.event, written)).catch(warn);
    setTimeout(flush, FOLD_MS, series).unref();
  }

  function note(key: string, crd: Crd['metadata'], fields: Pick<CrdEvent, 'type' | 'reason' | 'message'>): void {
    const now = new Date().toISOString();
    const name = `crd-keeper.${randomUUID()}`;
    const first = { ...fields, name, crd, count: 0, firstTimestamp: now, lastTimestamp: now };
    const series = all.get(key) ?? { event: first, sent: 0, busy: false };
    all.set(key, series);
    series.event = { ...series.event, ...fields, count: series.event.count + 1, lastTimestamp: now };
    if (!series.busy) void flush(series);
  }

  return (decision, user) => {
    const { change, verdict, rulings } = decision;
    const { name, uid } = change.before.metadata;
    const key = [uid, change.type, verdict, ...new Set(rulings.map(({ rule }) => rule))].join(' ');
    const lines = rulings.slice(0, 5).map((ruling) => rulingLine(ruling, decision));
    const message = clip(`${change.type} by ${oneLine(user)}: ${lines.join('; ')}`, MESSAGE_LENGTH);
    const type = verdict === 'approved' ? 'Normal' : 'Warning';
    verify(change.before).then(() => note(key, { name, uid }, { type, reason: REASONS[verdict], message }), warn);
  };
}
