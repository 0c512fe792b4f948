/**
 * What an update of the schemas does to the objects, in two steps.
 *
 * `plan` reads only the two CRDs. It follows each way that an object takes from etcd to a client and back. Where the
 * schema on a way differs, it notes a loss check (a value may be pruned) or a write check (a value may be refused).
 * These are grouped into readings, one for each version at which objects have to be read. Usually there is one.
 *
 * A reading's `inspect` then does to each object what the API server would do, and returns hits. They are final. The
 * risks that the diff predicted decide only whether to scan, and how severe it is if the scan does not finish.
 *
 * For example, an update removes `spec.disk` and gives `spec.size` a maximum of 10:
 *
 *     risks                     fields-pruned at spec.disk, objects-invalid at spec.size
 *     {size: 5}                 no hit
 *     {size: 5, disk: "ssd"}    fields-pruned at spec.disk
 *     {size: 50}                objects-invalid at spec.size, because ratcheting lets other updates through
 */
import { usesConversionWebhook } from '../kube/crd.ts';
import type { Update } from '../kube/types.ts';
import type { Check, ContentCheck, Inspect } from './check.ts';
import { CrdComparison } from './comparison.ts';
import { type LossRule, type LossTrial, lossHits, lossRisks } from './losses.ts';
import type { VersionReading } from './reading.ts';
import { unreadableChecks } from './unreadable.ts';
import { readingsWithWebhook } from './with-webhook.ts';
import { readingsWithoutWebhook } from './without-webhook.ts';
import { prepareWriteHits, type WriteRule, writeRisks, writeStakes } from './write-hits.ts';
import type { WriteTrial } from './writes.ts';

export type ImpactRule = LossRule | WriteRule;

/** What has to be checked on live objects. Whatever the diff proves harmless is left out. */
export function plan(update: Update): Check<ImpactRule>[] {
  const comparison = new CrdComparison(update);
  const { readings, unreadable } = usesConversionWebhook(update.after)
    ? readingsWithWebhook(comparison)
    : readingsWithoutWebhook(comparison);
  const needed = mergeByVersion(readings).filter(({ losses, writes }) => losses.length + writes.length > 0);
  return [...needed.map(checkOf), ...unreadableChecks(unreadable)];
}

function mergeByVersion(readings: VersionReading[]): VersionReading[] {
  return [...new Set(readings.map(({ readAt }) => readAt))].map((readAt) => {
    const parts = readings.filter((reading) => reading.readAt === readAt);
    return {
      readAt,
      losses: parts.flatMap(({ losses }) => losses).filter(({ paths }) => paths.length > 0),
      writes: parts
        .flatMap(({ writes }) => writes)
        .filter(({ constraints, merging }) => constraints.length + merging.length > 0),
    };
  });
}

function checkOf({ readAt, losses, writes }: VersionReading): ContentCheck<ImpactRule> {
  return {
    needs: 'content',
    readAt,
    risks: [...lossRisks(losses), ...writeRisks(writes)],
    // Any loss may turn out to be minor, as when the value is the default.
    mayAlsoFind: [...(losses.length > 0 ? [{ rule: 'minor-fields-pruned' } as const] : []), ...writeStakes(writes)],
    ...inspection(
      losses.map(({ paths, ...loss }) => loss),
      writes.map(({ constraints, ...write }) => write),
    ),
  };
}

/** It is given no paths or constraints. They are most of a large plan, and a scan would keep them in memory. */
function inspection(
  losses: LossTrial[],
  writes: WriteTrial[],
): Pick<ContentCheck<ImpactRule>, 'inspectLosses' | 'prepare'> {
  return {
    inspectLosses: (object) => lossHits(losses, object),
    async prepare(): Promise<Inspect<ImpactRule>> {
      const writeHits = await prepareWriteHits(writes);
      return (object) => [...lossHits(losses, object), ...writeHits(object)];
    },
  };
}
