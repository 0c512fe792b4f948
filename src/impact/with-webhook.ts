import {
  findVersion,
  preferredVersion,
  readableVersions,
  servedVersions,
  storageVersion,
  storedVersions,
  usesConversionWebhook,
} from '../kube/crd.ts';
import type { CrdComparison } from './comparison.ts';
import { type LossWay, lossCheck, stillStoredAt, throughKubectl } from './losses.ts';
import { type Readings, unreadableAt, type VersionReading } from './reading.ts';
import { writeCheck } from './writes.ts';

/** With a conversion webhook each version has a shape of its own, and is judged by objects read at that version. */
export function readingsWithWebhook(comparison: CrdComparison): Readings {
  const { before, after } = comparison;
  const { readings, unreadable }: Readings = { readings: [], unreadable: [] };
  const holding = [storageVersion(after), ...storedVersions(before)].filter((name) => findVersion(after, name));
  for (const version of new Set([...holding, ...servedVersions(after)])) {
    const old = findVersion(before, version);
    if (!old) {
      unreadable.push({ version });
      continue;
    }
    const reading = readingAt(comparison, version, holding);
    // A read from before the webhook was set shows the version's shape only if it needs no conversion.
    const showsShape = old.served && (usesConversionWebhook(before) || storedVersions(before).includes(version));
    // With nothing served the reading fails, which is not a pass.
    const mustFail = servedVersions(before).length === 0 && holding.includes(version);
    if (showsShape) readings.push(reading);
    else if (mustFail) readings.push({ ...reading, readAt: undefined });
    else unreadable.push(unreadableAt(version, reading));
  }
  return { readings, unreadable };
}

function readingAt(comparison: CrdComparison, version: string, holding: string[]): VersionReading {
  const { before, after } = comparison;
  const named = after.spec.versions.length > 1;
  const isServed = servedVersions(after).includes(version);
  const isStorage = version === storageVersion(after);
  const ways: LossWay[] = [];
  if (holding.includes(version)) {
    const applies = isStorage ? undefined : stillStoredAt(before, version);
    ways.push({ label: { version: named ? version : undefined }, applies });
  }
  if (isServed && !isStorage) ways.push({ label: { reason: `on a write through ${version}` }, through: version });
  if (version === preferredVersion(after) && !isStorage) ways.push(throughKubectl(version));

  const always = version === readableVersions(after)[0];
  const warnOnly = !servedVersions(before).includes(version);
  const write = { version, baseline: version, storedAt: version, always, warnOnly, named };
  return {
    readAt: version,
    losses: ways.map((way) => lossCheck(comparison, version, version, way)),
    writes: isServed ? [writeCheck(comparison, write)] : [],
  };
}
