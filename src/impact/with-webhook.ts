import {
  findVersion,
  readableVersions,
  servedVersions,
  storageVersion,
  storedVersions,
  usesConversionWebhook,
} from '../kube/crd.ts';
import type { Update } from '../kube/types.ts';
import { lossCheck, type Plan, type Reading, riskyPaths, stillStoredAt, unreadable, writeCheck } from './checks.ts';

/** With a conversion webhook each version has a shape of its own, and is judged by objects read at that version. */
export function planWithWebhook(change: Update): Plan {
  const { before, after } = change;
  const plan: Plan = { readings: [], blind: [] };
  const holding = [storageVersion(after), ...storedVersions(before)].filter((name) => findVersion(after, name));
  for (const version of new Set([...holding, ...servedVersions(after)])) {
    const old = findVersion(before, version);
    if (!old) {
      plan.blind.push({ version, reason: 'is new, so only the conversion webhook knows what objects hold there' });
      continue;
    }
    const reading = readingAt(change, version, holding.includes(version));
    // A read from before the webhook was set shows its shape only at a version that needs no conversion.
    if (old.served && (usesConversionWebhook(before) || storedVersions(before).includes(version)))
      plan.readings.push(reading);
    else if (servedVersions(before).length === 0 && holding.includes(version))
      plan.readings.push({ ...reading, readAt: undefined });
    else plan.blind = plan.blind.concat(unreadable(version, riskyPaths(reading)));
  }
  return plan;
}

function readingAt(change: Update, version: string, holdsObjects: boolean): Reading {
  const named = change.after.spec.versions.length > 1;
  const isServed = servedVersions(change.after).includes(version);
  const isStorage = version === storageVersion(change.after);
  const applies = isStorage ? undefined : stillStoredAt(change.before, version);
  const ways = [
    ...(holdsObjects ? [{ label: { version: named ? version : undefined }, applies }] : []),
    ...(isServed && !isStorage ? [{ label: { reason: `on a write through ${version}` }, through: version }] : []),
  ];
  const always = version === readableVersions(change.after)[0];
  const warnOnly = !servedVersions(change.before).includes(version);
  const write = { version, baseline: version, storedAt: version, always, warnOnly, named };
  return {
    readAt: version,
    losses: ways.map((way) => lossCheck(change, version, version, way)),
    writes: isServed ? [writeCheck(change, write)] : [],
  };
}
