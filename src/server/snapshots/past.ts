import { setTimeout as sleep } from 'node:timers/promises';
import { Draft, isBeingWritten, type Occasion } from './draft.ts';
import type { LedgerEntry } from './ledger.ts';
import { IN_FLIGHT_MS, isBase, isFresh } from './retention.ts';
import type { SnapshotStore } from './store.ts';
import { type Survey, survey } from './survey.ts';

const POLL_MS = 250;

/** Saves the objects as they were at, or just before, a delete of their CRD. Undefined if a snapshot holds them already. */
export async function savePast(store: SnapshotStore, occasion: Occasion): Promise<LedgerEntry | undefined> {
  const { crd, resourceVersion } = occasion;
  const draft = new Draft(store, occasion);
  const latestIn = (entries: LedgerEntry[]): LedgerEntry | undefined =>
    entries.findLast(
      (entry) =>
        entry.operation === 'delete' &&
        entry.crdState === draft.entry.crdState &&
        (entry.stage === 'saved' ? isFresh(entry, store.limits) : isBeingWritten(entry)),
    );
  // A failed survey only costs one more copy.
  const surveyed = (): Promise<Survey | undefined> => survey(store.api, crd, resourceVersion).catch(() => undefined);

  let found: Survey | undefined;
  let latest: LedgerEntry | undefined;
  for (let claimed = false; !claimed; ) {
    latest = latestIn(await store.ledger.entries());
    if (latest?.stage === 'writing') {
      await sleep(POLL_MS);
      continue;
    }
    if (latest) found ??= await surveyed();
    if (latest && found && holdsAll(latest, found, resourceVersion) && (await store.isIntact(latest))) {
      await keepFresh(store, latest);
      return undefined;
    }
    // The retries of one delete may reach several replicas at once, and only one is to make the copy.
    claimed = await store.claim(draft.entry, (entries) => latestIn(entries)?.id === latest?.id);
  }

  await draft.saveAll();
  found ??= await surveyed();
  await store.amend(draft.entry.id, { marks: found?.marks });
  if (found && latest?.reason === 'denied' && latest.marks?.members === found.marks.members) {
    // The same objects with later edits take the place of the earlier copy.
    const isOlder = BigInt(latest.holds?.resourceVersion ?? 0) < BigInt(draft.entry.holds?.resourceVersion ?? 0);
    await store.remove(latest.id, (entry, entries) => isOlder && !isBase(entry, entries));
  }
  return draft.entry;
}

/** The index's entries for this CRD, once no replica is writing one. */
export async function entriesOnceQuiet(store: SnapshotStore, crd: string, signal: AbortSignal): Promise<LedgerEntry[]> {
  for (;;) {
    const entries = (await store.ledger.entries()).filter((entry) => entry.crd === crd);
    if (!entries.some(isBeingWritten)) return entries;
    await sleep(POLL_MS, undefined, { signal });
  }
}

/** Objects that have gone, or are going, are no reason for a new copy. Nor is a controller's status. */
function holdsAll({ holds, marks }: LedgerEntry, found: Survey, countedAt?: string): boolean {
  const savedAt = BigInt(holds?.resourceVersion ?? 0);
  // Another replica may have been quicker with a later denial, by when some objects had gone.
  if (countedAt && savedAt > BigInt(countedAt)) return (holds?.objects ?? 0) >= found.objects;
  return found.lastLiveWrite <= savedAt || found.marks.content === marks?.content;
}

/** The objects may go after this denial too, so for a while the snapshot must not give way to another denial's. */
async function keepFresh(store: SnapshotStore, { id, touchedAt }: LedgerEntry): Promise<void> {
  if (Date.now() - touchedAt > IN_FLIGHT_MS / 2) await store.amend(id, { touchedAt: Date.now() });
}
