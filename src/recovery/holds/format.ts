/**
 * A hold makes the API server refuse some deletes. The chart's admission policy `INSTALL-holds` reads the holds from
 * the annotations of its parameter, the ServiceAccount `INSTALL-holds`. No pod runs as that account. It is not a
 * ConfigMap, because the API server stops following those once a policy that uses them has been created again.
 *
 * Say that kim's delete of widgets.example.com is denied. The server writes two annotations:
 *
 *     widgets.example.com/callers    kim may delete no Widget for a minute
 *     deleting.example.com/Widget    the garbage collector may not delete the data that any Widget owns, or unlink it
 *
 * If no Widget has gone when that minute is over, both are removed. If some have, or if the CRD was deleted after all,
 * they make way for `lost.example.com/Widget`, which keeps what the lost Widgets owned for as long as their snapshot.
 */
import type { Crd } from '../../kube/types.ts';

/** Marks the ServiceAccount, so that a command finds it under any install's name. */
export const HOLDS_SELECTOR = 'app.kubernetes.io/name=crd-keeper,app.kubernetes.io/component=holds';

/** Everything that is held for one CRD. Times are RFC 3339. */
export interface Hold {
  crd: string;
  /** Those whose deletes of the CRD's objects are refused, because their delete of the CRD was denied. */
  callers: HeldCaller[];
  deleting?: Deleting;
  lost?: Lost;
}

export interface HeldCaller {
  user: string;
  until: string;
}

interface OfKind {
  /** `GROUP/Kind`, which is how an owner reference names the CRD. */
  kind: string;
  /** Who asked for the CRD's delete. */
  user: string;
  /** The `loss` of the snapshots. A lasting hold that further losses have joined names the first. */
  loss: string;
  until: string;
}

/** A delete of the CRD was tried in the last minute, and the server is saving the objects that go. */
export interface Deleting extends OfKind {
  uid?: string;
  generation?: number;
  /** How many objects there were at the first try. */
  objects?: number;
  /** The revision after which an object that goes counts as lost. */
  since: string;
  /** A try was to be admitted, so writes to living objects are saved too. */
  admitted?: boolean;
  /** The policy's keys for that try. */
  dependents: 'keep' | 'collect';
  snapshots: boolean;
}

/** Objects are lost, and what they owned is kept. */
export interface Lost extends OfKind {
  /** Dependents that were created later belong to other objects, and are not held. */
  createdBy: string;
  /** The uids of the lost objects, if they are few and the others live on. */
  owners?: string[];
  /** A lost object exists again under a new uid, so the hold does not end by itself. */
  recreated?: boolean;
}

type Annotations = Record<string, string>;

const KEY = /^(?:(?<crd>.+)\/callers|(?<part>deleting|lost)\.(?<kind>.+))$/;

export function holdsAccountName(install: string): string {
  return `${install}-holds`;
}

export function kindOf({ spec }: Crd): string {
  return `${spec.group}/${spec.names.kind}`;
}

/** Whether the garbage collector is being kept from the dependents of the CRD's objects. */
export function keepsDependents({ deleting, lost }: Hold): boolean {
  return deleting?.dependents === 'keep' || lost !== undefined;
}

/** Whether a hold keeps dependents of this resource. The admission policy has the same list. */
export function isKeptByHolds(group: string, resource: string, isCustom: boolean): boolean {
  return isCustom || (group === '' && ['persistentvolumeclaims', 'secrets', 'configmaps'].includes(resource));
}

export function isHoldKey(key: string): boolean {
  return KEY.test(key);
}

/** By CRD. An annotation that someone has damaged counts as absent. */
export function parseHolds(annotations: Annotations = {}): Map<string, Hold> {
  const holds = new Map<string, Hold>();
  const add = (crd: string, parts: Partial<Hold>): void => {
    holds.set(crd, { crd, callers: [], ...holds.get(crd), ...parts });
  };
  for (const [key, value] of Object.entries(annotations)) {
    const { crd, part, kind } = KEY.exec(key)?.groups ?? {};
    if (crd) add(crd, { callers: value.split('\n').flatMap(parseCaller) });
    const { crd: named, ...fields } = (part && parseRecord(value)) || {};
    if (part && named) add(named, { [part]: { ...fields, kind } });
  }
  return holds;
}

export function formatHolds(holds: Iterable<Hold>): Annotations {
  const annotations: Annotations = {};
  for (const { crd, callers, deleting, lost } of holds) {
    // A line for each, since the policy has to compare names whole, and cannot parse JSON.
    if (callers.length > 0) annotations[`${crd}/callers`] = callers.map((it) => `${it.until} ${it.user}`).join('\n');
    for (const [part, record] of Object.entries({ deleting, lost })) {
      if (record) annotations[`${part}.${record.kind}`] = JSON.stringify({ crd, ...record, kind: undefined });
    }
  }
  return annotations;
}

function parseCaller(line: string): HeldCaller[] {
  const [, until = '', user] = /^(\S+) (.+)$/.exec(line) ?? [];
  return user && Date.parse(until) ? [{ user, until }] : [];
}

function parseRecord(value: string): { crd?: string } | undefined {
  try {
    const record = JSON.parse(value);
    return typeof record.crd === 'string' && Date.parse(record.until) ? record : undefined;
  } catch {
    return undefined;
  }
}
