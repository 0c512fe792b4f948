import { usesConversionWebhook } from '../kube/crd.ts';
import { memoize } from '../kube/json.ts';
import type { Change } from '../kube/types.ts';
import type { Plan, Reading } from './checks.ts';
import { planWithWebhook } from './with-webhook.ts';
import { planWithoutWebhook } from './without-webhook.ts';

/** What has to be checked on live objects. Checks that the diff proves harmless are left out. */
export const planFor = memoize((change: Change): Plan => {
  if (change.type !== 'update') return { readings: [], blind: [] };
  const { readings, blind } = usesConversionWebhook(change.after)
    ? planWithWebhook(change)
    : planWithoutWebhook(change);
  const merged = [...new Set(readings.map(({ readAt }) => readAt))].map((readAt): Reading => {
    const parts = readings.filter((reading) => reading.readAt === readAt);
    return {
      readAt,
      losses: parts.flatMap(({ losses }) => losses).filter(({ paths }) => paths.length > 0),
      writes: parts.flatMap(({ writes }) => writes).filter(({ risks }) => risks.length > 0),
    };
  });
  return { readings: merged, blind };
});
