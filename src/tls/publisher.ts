import { retryConflicts } from '../cluster/failures.ts';
import { firstSeen, planBundle } from './plan.ts';
import { type Bundle, includes } from './trust.ts';
import type { Certificate } from './x509.ts';

export interface Published {
  bundles: Bundle[];
  /** Rejects with a 409 if the configuration changed since it was read. */
  save(changed: Bundle[]): Promise<unknown>;
}

export interface PublisherOptions {
  read(signal: AbortSignal): Promise<Published>;
  now(): number;
  settleMs: number;
}

/** Keeps the caBundles of one webhook configuration, and remembers them through an API outage. */
export interface Publisher {
  publish(needed: Promise<Certificate[]>, signal: AbortSignal): Promise<void>;
  /** Undefined until the configuration has been read once. */
  bundles(): Bundle[] | undefined;
  /** The same, with only the CAs that have been there for `settleMs`. */
  settled(): Bundle[] | undefined;
  settlesAt(): number[];
}

export function createPublisher({ read, now, settleMs }: PublisherOptions): Publisher {
  let known: Bundle[] | undefined;
  let publishedSince = new Map<string, number>();
  let spareSince = new Map<string, number>();
  const keyOf = (webhook: string, ca: Certificate): string => `${webhook} ${ca.id}`;
  const age = (since: Map<string, number>, key: string): number => now() - (since.get(key) ?? now());

  function remember(bundles: Bundle[]): void {
    known = bundles;
    const keys = bundles.flatMap(({ webhook, cas }) => cas.map((ca) => keyOf(webhook, ca)));
    publishedSince = firstSeen(publishedSince, keys, now());
  }

  async function repair({ bundles, save }: Published, needed: Certificate[]): Promise<Bundle[]> {
    const planned = bundles.map((bundle) => {
      const cas = planBundle(bundle.cas, needed, ({ id }) => age(spareSince, id), now());
      return cas ? { ...bundle, cas } : bundle;
    });
    const changed = planned.filter((bundle) => !bundles.includes(bundle));
    if (changed.length > 0) await save(changed);
    // From what was written, so that a CA which another replica puts back starts a new wait.
    const spare = planned.flatMap(({ cas }) => cas.filter((ca) => !includes(needed, ca)).map(({ id }) => id));
    spareSince = firstSeen(spareSince, spare, now());
    return planned;
  }

  return {
    async publish(needed, signal): Promise<void> {
      let latest: Bundle[] | undefined;
      try {
        await retryConflicts(async () => {
          const published = await read(signal);
          latest = published.bundles;
          latest = await repair(published, await needed);
        });
      } finally {
        // Remembered only after the repair, so that a wiped caBundle does not take every replica out of the Service.
        if (latest) remember(latest);
      }
    },
    bundles: () => known,
    settled: () =>
      known?.map(({ webhook, cas }) => ({
        webhook,
        cas: cas.filter((ca) => age(publishedSince, keyOf(webhook, ca)) >= settleMs),
      })),
    settlesAt: () => [...publishedSince.values()].map((since) => since + settleMs),
  };
}
