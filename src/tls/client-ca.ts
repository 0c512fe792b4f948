import { X509Certificate } from 'node:crypto';
import type { Logger } from 'pino';
import { messageOf } from '../util/errors.ts';
import { casIn } from './file-source.ts';
import { followFile } from './follow-file.ts';
import type { Certificate } from './x509.ts';

/** What `openssl x509 -addtrust clientAuth` appends to a certificate: SEQUENCE { SEQUENCE { id-kp-clientAuth } }. */
const TRUSTED_FOR_CLIENTS = Buffer.from('300c300a06082b06010505070302', 'hex');

/** Hands over the file's CAs now and after each change. Rejects if the first read fails. */
export function followClientCa(
  file: string,
  onCa: (pem: string) => void,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  return new Promise((resolve, reject) => {
    let loaded = false;
    followFile(file, {
      signal,
      onText(text): void {
        const cas = casIn(text, file);
        onCa(cas.map(asTrustAnchor).join(''));
        log.info({ fingerprints: cas.map(({ id }) => id) }, 'client CA loaded');
        loaded = true;
        resolve();
      },
      onError(error): void {
        if (!loaded) reject(error);
        else
          log.error({ problem: messageOf(error) }, 'the client CA was not loaded, so the last good one stays in force');
      },
    });
  });
}

/**
 * Kubernetes trusts every certificate in a CA file, but OpenSSL ends a chain only at a root or at a certificate that is
 * marked as trusted. `allowPartialTrustChain` would say the same, but Node's TLS server does not pass that option on.
 */
function asTrustAnchor({ pem }: Certificate): string {
  const der = Buffer.concat([new X509Certificate(pem).raw, TRUSTED_FOR_CLIENTS]);
  const lines = der.toString('base64').replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----\n`;
}
