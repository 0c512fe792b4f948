import { command } from '../kube/command.ts';
import { timestamp } from '../kube/time.ts';
import type { Advice } from '../rules/rule.ts';
import { groupBy } from '../util/group.ts';
import type { Waiver } from '../verdict/policy/policy.ts';
import type { Cluster } from './check.ts';
import { crdStateOf, type RecordEntry, STUCK_AFTER } from './record/format.ts';

/** A controller that backs off tries again after 1,000 seconds at the latest. */
const SHORTEST_SILENCE_MS = 20 * 60_000;
const DAY_MS = 86_400_000;

/** A request that was denied, or that only warn mode let through, with all of its tries. */
export interface RecordedDenial
  extends Pick<RecordEntry, 'crd' | 'operation' | 'user' | 'release' | 'rules' | 'message' | 'findings' | 'count'> {
  dryRun: boolean;
  since: string;
  lastAt: string;
  /** Warn mode let it through. */
  admitted: boolean;
  /** A controller is still trying. */
  stuck: boolean;
  waivers: Waiver[];
  /** The next step. */
  command?: string;
}

/** The denials of the last day whose change has not gone through since, the stuck ones first. */
export function openDenials(entries: RecordEntry[], { crds, now }: Cluster): RecordedDenial[] {
  const live = new Map(crds.map((crd) => [crd.metadata.name, crd]));
  const isOpen = ({ crd: name, crdState, operation, outcome, passed, lastAt }: RecordEntry): boolean => {
    const crd = live.get(name);
    if (!crd || outcome !== 'denied' || passed) return false;
    return crdStateOf(crd, operation) === crdState && now - lastAt < DAY_MS;
  };
  return entries
    .filter(isOpen)
    .map((entry) => denialOf(entry, isStuck(entry, now)))
    .sort((a, b) => Number(b.stuck) - Number(a.stuck));
}

export function warnModeDenials(entries: RecordEntry[]): RecordedDenial[] {
  return entries.filter(({ outcome }) => outcome === 'warn-mode').map((entry) => denialOf(entry, false));
}

/** The next step for some denials of one caller. */
export function nextStep(denials: RecordedDenial[]): Advice {
  const crds = [...new Set(denials.map(({ crd }) => crd))].sort();
  if (denials.every(({ operation, stuck, admitted }) => operation === 'delete' && !stuck && !admitted)) {
    return { text: 'To see the ways forward', command: command('crd-keeper', 'check', '--delete', ...crds) };
  }
  if (denials.every(({ waivers }) => waivers.length > 0)) {
    const print = command('crd-keeper', 'status', ...crds, '--print-waiver');
    return { text: 'If the change is meant, to print its waiver', command: print };
  }
  const selector = `involvedObject.${crds.length === 1 ? `name=${crds[0]}` : 'kind=CustomResourceDefinition'}`;
  return {
    text: 'No waiver is on record for it. To see its findings',
    command: command('kubectl', 'get', 'events', '-n', 'default', '--field-selector', selector),
  };
}

/**
 * The denials whose waivers are printed. Somebody's mistaken delete must not be waived along with an update that is
 * stuck, so there is one for each CRD, and unless the CRDs `areNamed` only the most pressing kind is taken.
 */
export function denialsToWaive(
  { denied, wouldDeny }: Record<'denied' | 'wouldDeny', RecordedDenial[]>,
  areNamed: boolean,
): RecordedDenial[] {
  const kinds = [denied.filter(({ stuck, operation }) => stuck || operation === 'update'), denied, wouldDeny];
  const chosen = areNamed ? kinds.flat() : (kinds.find(({ length }) => length > 0) ?? []);
  return groupBy(chosen, ({ crd }) => crd).map(([first]) => first);
}

/**
 * A change that is taken back in Git never reaches the server, so only silence shows that a controller has stopped.
 * It counts as stopped once it has missed two of its usual tries.
 */
function isStuck({ controller, dryRun, count, firstAt, lastAt }: RecordEntry, now: number): boolean {
  if (!controller || (dryRun && count < STUCK_AFTER)) return false;
  const usualPause = count > 1 ? (lastAt - firstAt) / (count - 1) : 0;
  return now - lastAt < Math.max(SHORTEST_SILENCE_MS, 2 * usualPause);
}

function denialOf(entry: RecordEntry, stuck: boolean): RecordedDenial {
  const { crd, operation, user, dryRun = false, release, rules, message, findings, count, waivers = [] } = entry;
  const times = { since: timestamp(entry.firstAt), lastAt: timestamp(entry.lastAt) };
  const admitted = entry.outcome !== 'denied';
  const request = { crd, operation, user, dryRun, release };
  const denial = { ...request, admitted, stuck, count, ...times, rules, message, findings, waivers };
  return { ...denial, command: nextStep([denial]).command };
}
