import { X509Certificate } from 'node:crypto';
import { neverEstablished } from '../kube/crd.ts';
import { CA_BUNDLE, caBundleOf, isPlaceholder } from '../kube/documents/predict.ts';
import type { Crd } from '../kube/types.ts';
import type { Fault } from './refusals.ts';

const BASE64 = /^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;
/** The first release that validates a conversion webhook's bundle. */
const VALIDATED_SINCE = 31;

/** `apply` leaves a placeholder out, and so does the dry run. Every other tool sends the bundle as it is written. */
export function caBundleFaults(written: Crd, before?: Crd, kubernetes = VALIDATED_SINCE): Fault[] {
  const bundle = caBundleOf(written);
  const problem = bundle && problemWith(bundle, before, kubernetes);
  if (!problem) return [];
  const way = isPlaceholder(bundle) ? 'remove that line, or use "crd-keeper apply", which leaves it out' : 'replace it';
  return [{ message: `the conversion caBundle ${problem}: ${way}`, steps: ['spec', ...CA_BUNDLE] }];
}

function problemWith(bundle: string, before: Crd | undefined, kubernetes: number): string | undefined {
  if (!BASE64.test(bundle.replace(/[\r\n]/g, ''))) return 'is not base64, so kubectl would be refused';
  if (!before || neverEstablished(before) || holdsCertificate(bundle)) return undefined;
  // A bundle that is already invalid may stay so.
  const current = caBundleOf(before);
  if (current && !holdsCertificate(current)) return undefined;
  return kubernetes >= VALIDATED_SINCE
    ? 'holds no certificate, so kubectl would be refused'
    : 'holds no certificate, so after kubectl has applied it the conversion webhook could not be called';
}

function holdsCertificate(bundle: string): boolean {
  const blocks = Buffer.from(bundle, 'base64').toString().match(CERTIFICATE) ?? [];
  return blocks.some((block) => {
    try {
      return Boolean(new X509Certificate(block));
    } catch {
      return false;
    }
  });
}
