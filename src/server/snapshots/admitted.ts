/**
 * The snapshot of a change that is about to be admitted must hold every write made before the request. Mostly that is
 * a new, whole copy. If an earlier one took longer than this request has left, the new snapshot holds only what was
 * written since, and names the earlier one as its base. That is how a retry gets through on a large, busy collection.
 */

import { findCrd } from '../../cluster/crds.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import { CRD_FILE } from '../../recovery/copy/format.ts';
import { type CaughtUp, writesSince } from './catch-up.ts';
import { Draft, type Occasion } from './draft.ts';
import type { LedgerEntry } from './ledger.ts';
import { isFresh } from './retention.ts';
import type { SnapshotStore } from './store.ts';
import { crdState, survey } from './survey.ts';

/** A quicker copy is simply made again, however little time is left. */
const QUICK_MS = 500;
/** A smaller copy is made again even if nothing was written, so that it does not depend on another. */
const SMALL_BYTES = 2 ** 20;
/** By now the API server has nearly always made an admitted change. */
const OVERTAKE_MS = 2000;

export async function saveAdmitted(store: SnapshotStore, occasion: Occasion, deadline: number): Promise<LedgerEntry> {
  const draft = new Draft(store, occasion);
  const { entry } = draft;
  const earlier = (await store.ledger.entries()).filter(
    (other) => other.stage === 'saved' && other.crdState === entry.crdState,
  );
  const base = earlier.findLast((other) => !other.holds?.base && isFresh(other, store.limits));
  const caughtUp = base && (await catchUp(store, occasion, { base, entry, deadline }).catch(() => undefined));
  if (base && caughtUp?.writes === 0 && base.request === entry.request) {
    if (await store.amend(base.id, { touchedAt: Date.now(), fate: undefined, overtaken: undefined })) return base;
  }
  await (base && caughtUp ? saveWrites(draft, occasion, base, caughtUp) : draft.saveAll());

  // Forged reviews could otherwise fill the space with snapshots whose changes all seem to be on their way.
  const overtaken = earlier.filter(
    (other) =>
      other.reason === 'admitted' &&
      other.operation === entry.operation &&
      !other.overtaken &&
      entry.createdAt - other.touchedAt > OVERTAKE_MS &&
      (other.holds?.objects ?? 0) <= (entry.holds?.objects ?? 0),
  );
  for (const { id, touchedAt } of overtaken) {
    await store.amend(id, { overtaken: true }, (now) => now.touchedAt === touchedAt);
  }
  return entry;
}

/** What was written since `base`. Undefined if a whole new copy is the better way. */
async function catchUp(
  store: SnapshotStore,
  { crd }: Occasion,
  { base, entry, deadline }: { base: LedgerEntry; entry: LedgerEntry; deadline: number },
): Promise<CaughtUp | undefined> {
  const { holds } = base;
  if (!holds?.resourceVersion) return undefined;
  const isSlow = holds.tookMs > Math.max(QUICK_MS, (deadline - Date.now()) / 2);
  if (!isSlow && base.request !== entry.request && base.bytes < SMALL_BYTES) return undefined;
  if (!(await store.isIntact(base))) return undefined;

  let caughtUp: CaughtUp = { files: {}, writes: 0, objects: holds.objects };
  if (isSlow) caughtUp = await writesSince(store.api, crd, holds);
  else {
    const { objects, lastWrite } = await survey(store.api, crd);
    if (objects !== holds.objects || lastWrite > BigInt(holds.resourceVersion)) return undefined;
  }
  // Had the CRD been changed or deleted meanwhile, the writes would be the loss itself.
  const now = await findCrd(store.api, crd.metadata.name);
  return now && crdState(now) === entry.crdState ? caughtUp : undefined;
}

function saveWrites(draft: Draft, { crd }: Occasion, base: LedgerEntry, { files, objects }: CaughtUp): Promise<void> {
  return draft.save(async (writer) => {
    for (const [file, lines] of Object.entries(files)) await writer.add(file, lines);
    await writer.add(CRD_FILE, [`${stringifyExact(crd)}\n`]);
    return { objects, versions: {}, base: base.id, notes: [] };
  });
}
