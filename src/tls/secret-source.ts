import type { Logger } from 'pino';
import { retryConflicts } from '../cluster/failures.ts';
import type { Issuer } from './issue.ts';
import { type Lifetimes, renewalTime } from './lifetimes.ts';
import { type Moment, planSecret, type Stored } from './plan.ts';
import type { Offer, Source } from './source.ts';
import { anchorOf } from './trust.ts';

export interface SecretOptions {
  /** `save` rejects with a 409 if another replica wrote first. */
  read(signal: AbortSignal): Promise<{ stored: Stored; save(next: Required<Stored>): Promise<unknown> }>;
  issuer: Issuer;
  lifetimes: Lifetimes;
  log: Logger;
}

/** Offers the pair in the shared Secret, after issuing whatever is missing, broken or due. */
export function secretSource({ read, issuer, lifetimes, log }: SecretOptions): Source {
  async function renew(moment: () => Moment, signal: AbortSignal): Promise<Offer> {
    const { stored, save } = await read(signal);
    const at = moment();
    const issue = planSecret(stored, at);
    const signer = (!issue.ca && stored.signer) || (await issuer.ca(at.now, lifetimes.caMs));
    const pair = (!issue.pair && stored.pair) || (await issuer.serving(signer, moment().now, lifetimes.certMs));
    const anchor = anchorOf(pair, stored.cas, at.now);
    const cas = anchor && anchor.id !== signer.certificate.id ? [signer.certificate, anchor] : [signer.certificate];
    if (issue.ca || issue.pair) {
      await save({ cas, signer, pair });
      log.info({ newCa: issue.ca, newServingCertificate: issue.pair }, 'wrote the TLS Secret');
    }
    return { pair, cas, dueAt: [renewalTime(signer.certificate), renewalTime(pair.certificate)] };
  }

  // The replica that loses a race takes what the winner wrote.
  return (moment, signal) => retryConflicts(() => renew(moment, signal));
}
