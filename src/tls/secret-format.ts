import { canSignWith } from './issue.ts';
import type { Stored } from './plan.ts';
import type { TlsSecret } from './secret-requests.ts';
import { chainPem, type Pair, parseCertificates, parsePair, toPem } from './x509.ts';

// Releases must open each other's Secrets, so these keys keep their meaning. See docs/design/tls.md.

export function decodeSecret({ text }: Pick<TlsSecret, 'text'>): Stored {
  const signer = pairIfSound(text('ca.crt'), text('ca.key'));
  return {
    cas: parseCertificates(text('ca.crt')),
    signer: signer && canSignWith(signer) ? signer : undefined,
    pair: pairIfSound(text('tls.crt'), text('tls.key')),
  };
}

export function encodeSecret({ cas, signer, pair }: Required<Stored>): Record<string, string> {
  return { 'ca.crt': toPem(cas), 'ca.key': signer.key, 'tls.crt': chainPem(pair), 'tls.key': pair.key };
}

function pairIfSound(cert: string, key: string): Pair | undefined {
  try {
    return parsePair(cert, key);
  } catch {
    return undefined;
  }
}
