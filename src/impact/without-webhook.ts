import {
  findVersion,
  preferredVersion,
  readableVersions,
  servedVersions,
  storageVersion,
  storedVersions,
  usesConversionWebhook,
} from '../kube/crd.ts';
import type { Crd, Schema } from '../kube/types.ts';
import { keeps, schemaAt } from '../schema/structure.ts';
import type { CrdComparison } from './comparison.ts';
import { type LossCheck, lossCheck, stillStoredAt, throughKubectl } from './losses.ts';
import { type Readings, unreadableAt, type VersionReading } from './reading.ts';
import { type WriteCheck, type WriteOptions, writeCheck } from './writes.ts';

/** Without a conversion webhook an object has one shape, which each version that it passes through prunes. */
export function readingsWithoutWebhook(comparison: CrdComparison): Readings {
  const parts = usesConversionWebhook(comparison.before)
    ? holdingVersions(comparison).map((version) => onceWebhookIsGone(comparison, version))
    : [
        ...lossChecks(comparison).map((check) => whereVisible(comparison.before, check)),
        { readings: writeReadings(comparison), unreadable: [] },
      ];
  return {
    readings: parts.flatMap(({ readings }) => readings),
    unreadable: parts.flatMap(({ unreadable }) => unreadable),
  };
}

/** The versions at which objects may be stored, the likeliest first. */
function holdingVersions({ before, after }: CrdComparison): string[] {
  return [...new Set([storageVersion(before), ...storedVersions(before)])].filter((name) => findVersion(after, name));
}

/** The versions that are served after the change, other than the storage version. */
function otherServedVersions({ after }: CrdComparison): string[] {
  return servedVersions(after).filter((version) => version !== storageVersion(after));
}

function lossOnRead(comparison: CrdComparison, version: string): LossCheck {
  const { before } = comparison;
  const reason = version === storageVersion(before) ? undefined : `if still stored at ${version}`;
  return lossCheck(comparison, version, version, { label: { reason }, applies: stillStoredAt(before, version) });
}

function lossOnStore(comparison: CrdComparison, from: string): LossCheck[] {
  const { before, after } = comparison;
  const version = storageVersion(after);
  if (version === from) return [];
  const reason = from === storageVersion(before) ? 'on the next write' : `if still stored at ${from}`;
  return [lossCheck(comparison, from, version, { label: { version, reason }, applies: stillStoredAt(before, from) })];
}

/** A write through a version other than the storage version erases what that version lacks. */
function lossThrough(comparison: CrdComparison, version: string, from: string): LossCheck {
  return lossCheck(comparison, from, version, {
    label: { reason: `on a write through ${version}` },
    through: version,
    minor: !servedVersions(comparison.before).includes(version),
    applies: from === version ? undefined : stillStoredAt(comparison.before, from),
  });
}

/** What a write with kubectl keeps today, through `from`, and would erase after the change. */
function lossThroughKubectl(comparison: CrdComparison, from: string | undefined): LossCheck[] {
  const preferred = preferredVersion(comparison.after);
  // With nothing served before, serving any version is a repair.
  if (!from || !preferred || preferred === storageVersion(comparison.after)) return [];
  return [lossCheck(comparison, from, preferred, throughKubectl(preferred))];
}

function lossChecks(comparison: CrdComparison): LossCheck[] {
  const { before } = comparison;
  const storage = storageVersion(before);
  const ofStoredFields = (check: LossCheck): LossCheck => ({
    ...check,
    paths: check.paths.filter((path) => keeps(schemaAt(before, storage), path) !== 'none'),
  });
  const through = otherServedVersions(comparison).flatMap((version) => {
    if (!servedVersions(before).includes(version)) return [lossThrough(comparison, version, storage)];
    return version === storage ? [] : [ofStoredFields(lossThrough(comparison, version, version))];
  });
  const onRead = holdingVersions(comparison).map((version) => lossOnRead(comparison, version));
  // Of several ways to lose one value, a finding names the first.
  return [
    ...onRead.slice(0, 1),
    ...lossOnStore(comparison, storage),
    ...onRead.slice(1),
    ...through,
    ...lossThroughKubectl(comparison, preferredVersion(before)).map(ofStoredFields),
  ];
}

/** Looks for each path at the first served version that shows it. That is nearly always the storage version. */
function whereVisible(crd: Crd, check: LossCheck): Readings {
  const versions = readableVersions(crd);
  // With nothing served the reading fails, which is not a pass.
  if (versions.length === 0) return { readings: [{ losses: [check], writes: [] }], unreadable: [] };
  const readings: VersionReading[] = [];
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
  const source = crd.spec.versions.find(({ name }) => schemaAt(crd, name) === check.from);
  return { readings, unreadable: [{ version: source?.name ?? storageVersion(crd), paths: hidden, losses: [check] }] };
}

function writeReadings(comparison: CrdComparison): VersionReading[] {
  const { before, after } = comparison;
  const storage = storageVersion(before);
  const [usual] = readableVersions(before);
  return servedVersions(after).flatMap((version) => {
    const existed = findVersion(before, version) !== undefined;
    const wasServed = servedVersions(before).includes(version);
    const takesOverStorage = version !== storage && version === storageVersion(after);
    const readings: VersionReading[] = [];
    if (existed) {
      const own = wasServed && showsMore(comparison, version, usual) ? version : undefined;
      const options = { version, baseline: version, storedAt: own ?? storage, warnOnly: !wasServed };
      readings.push({ readAt: own ?? usual, losses: [], writes: [writeAt(comparison, options)] });
    }
    if (takesOverStorage || !existed) {
      // Writers that a version already refused lose nothing when it becomes the storage version.
      const options = { version, baseline: storage, storedAt: storage, warnOnly: wasServed || !takesOverStorage };
      readings.push({ readAt: usual, losses: [], writes: [writeAt(comparison, options)] });
    }
    return readings;
  });
}

/** Whether objects may hold fields that a read at `version` shows and one at `usual` does not. */
function showsMore(comparison: CrdComparison, version: string, usual = version): boolean {
  const { before } = comparison;
  const mayHold = storedVersions(before).includes(version) || usual !== storageVersion(before);
  return mayHold && comparison.shapeDiff(schemaAt(before, version), schemaAt(before, usual)).lost.length > 0;
}

function writeAt(comparison: CrdComparison, options: Omit<WriteOptions, 'always' | 'named'>): WriteCheck {
  const always = options.version === readableVersions(comparison.after)[0];
  const named = !always || options.version !== storageVersion(comparison.before);
  return writeCheck(comparison, { ...options, always, named });
}

/** Once the webhook is gone, every version is handed objects in the shape in which they are stored. */
function onceWebhookIsGone(comparison: CrdComparison, storedAt: string): Readings {
  const { before, after } = comparison;
  const served = servedVersions(before);
  const through = otherServedVersions(comparison).filter((version) => version !== storedAt);
  const validated = storedAt === storageVersion(before) ? servedVersions(after) : [];
  const isNewOffer = (version: string): boolean => !served.includes(version) && version !== storageVersion(after);
  const applies = stillStoredAt(before, storedAt);
  const reading: VersionReading = {
    readAt: served.includes(storedAt) ? storedAt : undefined,
    losses: [
      lossOnRead(comparison, storedAt),
      ...lossOnStore(comparison, storedAt),
      ...through.map((version) => lossThrough(comparison, version, storedAt)),
      ...lossThroughKubectl(comparison, storedAt).map((check) => ({ ...check, applies })),
    ],
    writes: validated.map((version) =>
      writeAt(comparison, { version, baseline: storedAt, storedAt, warnOnly: isNewOffer(version) }),
    ),
  };
  if (reading.readAt || served.length === 0) return { readings: [reading], unreadable: [] };
  return { readings: [], unreadable: [unreadableAt(storedAt, reading)] };
}
