import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { type Api, MERGE_PATCH } from '../client/api.ts';
import { ifFound } from '../client/errors.ts';
import { corePath, subPath } from '../client/paths.ts';
import { clip, oneLine } from '../kube/text.ts';
import type { Crd, ObjectMeta } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { type Decision, waiversUsed } from '../verdict/decide.ts';
import { rulingLine } from '../verdict/message.ts';
import type { Waiver } from '../verdict/policy/policy.ts';
import type { Ruling } from '../verdict/rulings.ts';

/** Events about a cluster-scoped object go in the default namespace. */
const EVENTS = corePath('default', 'events');
/** A decision that repeats is written at most this often, as one Event with a count. */
const FOLD_MS = 10_000;
const MESSAGE_LENGTH = 1000;

export type EventRecorder = (decision: Decision, user: string, dryRun: boolean) => void;

interface CrdEvent {
  name: string;
  crd: Pick<ObjectMeta, 'name' | 'uid'>;
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  count: number;
  firstTimestamp: string;
  lastTimestamp: string;
}

interface Notice extends Pick<CrdEvent, 'type' | 'reason' | 'message'> {
  /** Notices about one CRD are folded if they have the same reason and subject. */
  subject: string[];
}

interface Series {
  event: CrdEvent;
  /** The count that was last sent. */
  sent: number;
  busy: boolean;
}

/** Writes Events in the background. A failure is logged and never touches a verdict. */
export function createEventRecorder(api: Api, log: Logger): EventRecorder {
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

  function note(key: string, crd: Crd['metadata'], fields: Omit<Notice, 'subject'>): void {
    const now = new Date().toISOString();
    const name = `crd-keeper.${randomUUID()}`;
    const first = { ...fields, name, crd, count: 0, firstTimestamp: now, lastTimestamp: now };
    const series = all.get(key) ?? { event: first, sent: 0, busy: false };
    all.set(key, series);
    series.event = { ...series.event, ...fields, count: series.event.count + 1, lastTimestamp: now };
    if (!series.busy) void flush(series);
  }

  return (decision, user, dryRun) => {
    const { name, uid } = decision.change.before.metadata;
    for (const { subject, message, ...fields } of noticesOf(decision, oneLine(user), dryRun)) {
      const key = JSON.stringify([uid, fields.reason, subject]);
      const event = { ...fields, message: clip(message, MESSAGE_LENGTH) };
      note(key, { name, uid }, event);
    }
  };
}

function noticesOf(decision: Decision, user: string, dryRun: boolean): Notice[] {
  const { change, verdict, rulings, setsApproval } = decision;
  const what = dryRun ? `repeated dry run of ${change.type}` : change.type;
  const about = (type: Notice['type'], reason: string, some: Ruling[]): Notice[] => {
    if (some.length === 0) return [];
    // Whoever reads Events in `default` may have no right to see other namespaces' objects, so they are only counted.
    const lines = some.slice(0, 5).map((ruling) => rulingLine({ ...ruling, samples: [] }, decision));
    const subject = [what, ...new Set(some.flatMap(({ rule, waiver }) => [rule, waiver?.reason ?? '']))];
    return [{ type, reason, subject, message: `${what} by ${user}: ${lines.join('; ')}` }];
  };
  if (verdict === 'deny') return about('Warning', 'Denied', rulings);

  const waivedBy = (waiver?: Waiver): Ruling[] => rulings.filter((ruling) => ruling.waiver === waiver);
  const notices = [
    ...(verdict === 'approved' ? about('Normal', 'Approved', waivedBy()) : about('Warning', 'Warned', waivedBy())),
    ...about(
      'Warning',
      'SnapshotFailed',
      rulings.filter(({ rule }) => rule === 'snapshot-failed'),
    ),
    ...waiversUsed(decision).flatMap((waiver) => about('Normal', 'Waived', waivedBy(waiver))),
  ];
  if (setsApproval === undefined) return notices;
  const message = `approval set by ${user}: ${oneLine(setsApproval)}`;
  return [{ type: 'Normal', reason: 'ApprovalSet', subject: [user, setsApproval], message }, ...notices];
}

/** Creates the Event, or brings it up to date if it was `written` before and has not expired since. */
async function writeEvent(api: Api, { name, crd, ...event }: CrdEvent, written: boolean): Promise<void> {
  const path = subPath(EVENTS, name);
  if (written && (await ifFound(api.text({ method: 'PATCH', path, body: event, contentType: MERGE_PATCH })))) return;
  const involvedObject = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', ...crd };
  const body = { metadata: { name }, involvedObject, source: { component: 'crd-keeper' }, ...event };
  await api.text({ method: 'POST', path: EVENTS, body });
}
