/** How a hold begins, what it turns into, and when it ends. These functions change the hold in place. */
import { timestamp } from '../../kube/time.ts';
import type { Deleting, Hold } from '../../recovery/holds/format.ts';
import { bothOwners, type LostOwners } from './departures.ts';

export interface HoldDurations {
  /** How long a hold lasts after the last try of a delete. */
  holdMs: number;
  /** How long it lasts after a loss, which is as long as the snapshot. */
  maxAgeMs: number;
}

/** Rounded up, so that a hold never ends early. */
export function nextSecond(milliseconds: number): string {
  return timestamp(Math.ceil(milliseconds / 1000) * 1000);
}

export function isOver({ until }: { until: string }): boolean {
  return Date.parse(until) <= Date.now();
}

/** Notes a try of the CRD's delete, and returns the record that it joins. `refuses` holds its caller too. */
export function noteTry(hold: Hold, tried: Deleting, refuses: boolean, durations: HoldDurations): Deleting {
  if (hold.deleting && hold.deleting.uid !== tried.uid) settle(hold, {}, durations);
  const { user, generation, dependents, snapshots } = tried;
  const earlier = hold.deleting ?? tried;
  // A loop of retries then writes only now and then.
  const renewed = (until = tried.until): string =>
    Date.parse(tried.until) - Date.parse(until) > durations.holdMs / 10 ? tried.until : until;
  const admitted = earlier.admitted || tried.admitted;
  hold.deleting = { ...earlier, user, generation, dependents, snapshots, admitted, until: renewed(earlier.until) };
  if (refuses) {
    const caller = hold.callers.find((other) => other.user === user);
    if (caller) caller.until = renewed(caller.until);
    else hold.callers.push({ user, until: tried.until });
  }
  return hold.deleting;
}

/** Ends the first minute. What `lost` objects owned stays held, and all else is let go. */
export function settle(hold: Hold, lost: LostOwners | undefined, { holdMs, maxAgeMs }: HoldDurations): void {
  const { deleting, lost: earlier } = hold;
  hold.deleting = undefined;
  hold.callers = [];
  if (!lost || deleting?.dependents !== 'keep') return;
  hold.lost = {
    kind: deleting.kind,
    user: deleting.user,
    loss: earlier && earlier.loss < deleting.loss ? earlier.loss : deleting.loss,
    until: nextSecond(Date.parse(deleting.until) - holdMs + maxAgeMs),
    createdBy: lost.successor?.creationTimestamp ?? nextSecond(Date.now()),
    owners: earlier ? bothOwners(earlier.owners, lost.owners) : lost.owners,
    recreated: earlier?.recreated,
  };
}
