import {
  findVersion,
  readableVersions,
  servedVersions,
  storageVersion,
  storedVersions,
  usesConversionWebhook,
} from '../kube/crd.ts';
import type { Crd, Schema, Update } from '../kube/types.ts';
import { keeps, schemaAt } from '../schema/structure.ts';
import {
  type LossCheck,
  lossCheck,
  lostPaths,
  type Plan,
  type Reading,
  riskyPaths,
  stillStoredAt,
  unreadable,
  type WriteCheck,
  writeCheck,
} from './checks.ts';

/** Without a conversion webhook an object has one shape, which each version that it passes through prunes. */
export function planWithoutWebhook(change: Update): Plan {
  const plans = usesConversionWebhook(change.before)
    ? holdingVersions(change).map((version) => dropWebhook(change, version))
    : [...losses(change).map((check) => findViews(change.before, check)), { readings: writes(change), blind: [] }];
  return { readings: plans.flatMap(({ readings }) => readings), blind: plans.flatMap(({ blind }) => blind) };
}

/** The versions at which objects may be stored, the likeliest first. */
function holdingVersions({ before, after }: Update): string[] {
  return [...new Set([storageVersion(before), ...storedVersions(before)])].filter((name) => findVersion(after, name));
}

function lossOnRead(change: Update, version: string): LossCheck {
  const reason = version === storageVersion(change.before) ? undefined : `if still stored at ${version}`;
  return lossCheck(change, version, version, { label: { reason }, applies: stillStoredAt(change.before, version) });
}

function lossOnStore(change: Update, from: string): LossCheck[] {
  const version = storageVersion(change.after);
  const reason = from === storageVersion(change.before) ? 'on the next write' : `if still stored at ${from}`;
  const applies = stillStoredAt(change.before, from);
  return version === from ? [] : [lossCheck(change, from, version, { label: { version, reason }, applies })];
}

/** A write through a version other than the storage version erases what that version lacks. */
function lossThrough(change: Update, version: string, from: string): LossCheck {
  const minor = !servedVersions(change.before).includes(version);
  return lossCheck(change, from, version, {
    label: { reason: `on a write through ${version}` },
    through: version,
    minor,
    applies: from === version ? undefined : stillStoredAt(change.before, from),
  });
}

function detours({ after }: Update): string[] {
  return servedVersions(after).filter((version) => version !== storageVersion(after));
}

function losses(change: Update): LossCheck[] {
  const { before } = change;
  const storage = storageVersion(before);
  const holding = holdingVersions(change);
  const through = detours(change).flatMap((version) => {
    if (!servedVersions(before).includes(version)) return lossThrough(change, version, storage);
    if (version === storage) return [];
    const check = lossThrough(change, version, version);
    return { ...check, paths: check.paths.filter((path) => keeps(schemaAt(before, storage), path) !== 'none') };
  });
  const onRead = holding.map((version) => lossOnRead(change, version));
  return [...onRead.slice(0, 1), ...lossOnStore(change, storage), ...onRead.slice(1), ...through];
}

/** Looks for each path at the first served version that shows it. That is nearly always the storage version. */
function findViews(crd: Crd, check: LossCheck): Plan {
  const versions = readableVersions(crd);
  // With nothing served the reading fails, which is not a pass.
  if (versions.length === 0) return { readings: [{ losses: [check], writes: [] }], blind: [] };
  const readings: Reading[] = [];
  const seenIn: Schema[] = [];
  let hidden = check.paths;
  for (const readAt of versions) {
    const schema = schemaAt(crd, readAt);
    const paths = hidden.filter((path) => keeps(schema, path) !== 'none');
    if (paths.length === 0) continue;
    readings.push({ readAt, losses: [{ ...check, paths, seenIn: [...seenIn] }], writes: [] });
    hidden = hidden.filter((path) => keeps(schema, path) !== 'all');
    seenIn.push(schema);
  }
  const owner = crd.spec.versions.find(({ name }) => schemaAt(crd, name) === check.from);
  return { readings, blind: unreadable(owner?.name ?? storageVersion(crd), hidden) };
}

function writes(change: Update): Reading[] {
  const { before, after } = change;
  const storage = storageVersion(before);
  const [usual] = readableVersions(before);
  return servedVersions(after).flatMap((version): Reading[] => {
    const existed = findVersion(before, version) !== undefined;
    const wasServed = servedVersions(before).includes(version);
    const own = wasServed && showsMore(before, version, usual) ? version : undefined;
    const checks: WriteCheck[] = [];
    if (existed) checks.push(writeAt(change, version, version, own ?? storage, !wasServed));
    const takesOver = version !== storage && version === storageVersion(after);
    // Writers that a version already refused lose nothing when it becomes the storage version.
    const moved = takesOver || !existed ? [writeAt(change, version, storage, storage, wasServed || !takesOver)] : [];
    return [
      { readAt: own ?? usual, losses: [], writes: checks },
      { readAt: usual, losses: [], writes: moved },
    ];
  });
}

/** Whether objects may hold fields that a read at `version` shows and one at `usual` does not. */
function showsMore(crd: Crd, version: string, usual = version): boolean {
  const mayHold = storedVersions(crd).includes(version) || usual !== storageVersion(crd);
  return mayHold && lostPaths(schemaAt(crd, version), schemaAt(crd, usual)).length > 0;
}

function writeAt(change: Update, version: string, baseline: string, storedAt: string, warnOnly: boolean): WriteCheck {
  const always = version === readableVersions(change.after)[0];
  const named = !always || version !== storageVersion(change.before);
  return writeCheck(change, { version, baseline, storedAt, always, warnOnly, named });
}

/** Once the webhook is gone, every version is handed objects in the shape in which they are stored. */
function dropWebhook(change: Update, storedAt: string): Plan {
  const served = servedVersions(change.before);
  const through = detours(change).filter((version) => version !== storedAt);
  const validated = storedAt === storageVersion(change.before) ? servedVersions(change.after) : [];
  const isOffered = (version: string): boolean => !served.includes(version) && version !== storageVersion(change.after);
  const reading: Reading = {
    readAt: served.includes(storedAt) ? storedAt : undefined,
    losses: [
      lossOnRead(change, storedAt),
      ...lossOnStore(change, storedAt),
      ...through.map((version) => lossThrough(change, version, storedAt)),
    ],
    writes: validated.map((version) => writeAt(change, version, storedAt, storedAt, isOffered(version))),
  };
  if (reading.readAt || served.length === 0) return { readings: [reading], blind: [] };
  return { readings: [], blind: unreadable(storedAt, riskyPaths(reading)) };
}
