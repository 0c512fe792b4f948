import type { RoundOutcome } from '../client/reconcile.ts';
import { messageOf } from '../util/errors.ts';
import { type Moment, shouldSwitch } from './plan.ts';
import type { Publisher } from './publisher.ts';
import type { Offer, Source } from './source.ts';
import { anchorOf, type Bundle, whyDistrusted } from './trust.ts';
import type { ConfigurationKind } from './webhook-configurations.ts';
import { type Certificate, chainPem, type Pair } from './x509.ts';

export interface CertificateStatus {
  /** Why the API server would not trust us now. */
  notReady?: string;
  servingExpiry?: Date;
  caExpiry?: Date;
  registered: Record<ConfigurationKind, boolean>;
}

export interface ReplicaOptions {
  source: Source;
  publishers: Record<ConfigurationKind, Publisher>;
  host: string;
  settleMs: number;
  now(): number;
  serve(pair: Pair): void;
}

export interface Replica {
  /** One round: read, renew, publish, switch. A failed step does not stop the others. Never rejects. */
  reconcile(signal: AbortSignal): Promise<RoundOutcome>;
  status(): CertificateStatus;
}

export function createReplica({ source, publishers, host, settleMs, now, serve }: ReplicaOptions): Replica {
  const { validating, mutating } = publishers;
  let offered: Offer | undefined;
  let serving: Offer | undefined;
  let lastProblems: string[] = [];
  const bundles = (): Bundle[] | undefined => both(validating.bundles(), mutating.bundles());
  const moment = (): Moment => ({
    now: now(),
    host,
    settleMs,
    settled: both(validating.settled(), mutating.settled()),
  });

  function adopt(): void {
    if (!offered) return;
    if (!serving || chainPem(serving.pair) !== chainPem(offered.pair)) {
      if (serving && !shouldSwitch(serving.pair, offered.pair, bundles() ?? [], moment())) return;
      serve(offered.pair);
    }
    serving = offered;
  }

  async function load(signal: AbortSignal): Promise<void> {
    offered = await source(moment, signal);
    if (!serving) adopt();
  }

  /** Includes the CA of the pair in use, which the source may have lost. */
  function needed(): Certificate[] {
    const anchor = serving && anchorOf(serving.pair, serving.cas, now());
    return [...(offered?.cas ?? []), ...(anchor ? [anchor] : [])];
  }

  function notReady(): string | undefined {
    const known = bundles();
    if (!serving) return ['there is no serving certificate yet', ...lastProblems].join(': ');
    if (!known) return ['the webhook configurations have not been read yet', ...lastProblems].join(': ');
    return whyDistrusted(serving.pair, known, host, now());
  }

  return {
    async reconcile(signal): Promise<RoundOutcome> {
      const started = now();
      const problems = new Set<string>();
      const attempt = (step: () => unknown): Promise<unknown> =>
        Promise.resolve()
          .then(step)
          .catch((error) => problems.add(messageOf(error)));
      const cas = attempt(() => load(signal)).then(needed);
      await Promise.all([cas, ...[validating, mutating].map((each) => attempt(() => each.publish(cas, signal)))]);
      await attempt(adopt);
      lastProblems = [...problems].sort();
      const lastChance = serving ? [serving.pair.certificate.notAfter - settleMs] : [];
      const times = [...(offered?.dueAt ?? []), ...lastChance, ...validating.settlesAt(), ...mutating.settlesAt()];
      return { problems: lastProblems, dueAt: Math.min(...times.filter((time) => time > started)) };
    },
    status(): CertificateStatus {
      const cas = [...(serving?.cas ?? []), ...(bundles() ?? []).flatMap((bundle) => bundle.cas)];
      const anchor = serving && anchorOf(serving.pair, cas, now());
      return {
        notReady: notReady(),
        servingExpiry: serving && new Date(serving.pair.certificate.notAfter),
        caExpiry: anchor && new Date(anchor.notAfter),
        registered: { validating: !!validating.bundles()?.length, mutating: !!mutating.bundles()?.length },
      };
    },
  };
}

function both(first?: Bundle[], second?: Bundle[]): Bundle[] | undefined {
  return first && second && [...first, ...second];
}
