/*
 * A write keeps the storage version with which it began. One that an admission webhook holds while that version
 * changes is stored at the old one, with a resourceVersion that the storage record books to the new one.
 *
 * The API server stamps managedFields when a write begins, so such an object was last changed within IN_FLIGHT_MS of
 * the switch. Say that the storage version changes at 12:00:00, and these objects are written after that.
 *
 *   last changed   its last write     so it is
 *   11:00:00                          migrated: the write changed nothing, so only a new encoding had it stored
 *   11:59:58       changed nothing    migrated, for the same reason
 *   11:59:58       changed it         probably at the old version: the write began before the switch
 *   12:00:20       changed it         probably at the new one, unless it was a held patch that had to start again
 *   12:01:00                          at the new version: nothing was in flight any more
 */
import { IN_FLIGHT_MS } from '../util/in-flight.ts';
import { type StorageSwitch, storageSwitches } from './storage-record.ts';
import type { Crd, ObjectMeta } from './types.ts';

/** From this time on, no write that began before any of the switches can be stored. */
export function inFlightUntil(switches: StorageSwitch[]): number {
  return Math.max(0, ...switches.map(({ time }) => Date.parse(time) + IN_FLIGHT_MS));
}

/** When the last write that set a field began. `creationTimestamp` only stands in, as it is set after admission. */
export function lastChanged({ creationTimestamp, managedFields = [] }: ObjectMeta): number {
  const times = managedFields.flatMap(({ time }) => time ?? []);
  return Date.parse(times.sort().at(-1) ?? creationTimestamp ?? '');
}

/** Gives the switches across which an object's last write may have been in flight. */
export function switchesAround(crd: Crd): (metadata: ObjectMeta) => StorageSwitch[] {
  const switches = storageSwitches(crd);
  return (metadata) =>
    switches.filter(
      ({ revision, time }) =>
        Math.abs(lastChanged(metadata) - Date.parse(time)) < IN_FLIGHT_MS &&
        Number(metadata.resourceVersion) > Number(revision),
    );
}
