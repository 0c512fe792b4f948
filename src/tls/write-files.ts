import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { basename, join } from 'node:path';
import { issuerFor } from './issue.ts';
import { lifetimes } from './lifetimes.ts';
import { serviceHost } from './trust.ts';

const DNS_NAME = /^(\*\.)?[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*$/i;

export interface CertificateFileOptions {
  dir: string;
  name: string;
  namespace: string;
  /** DNS names and IP addresses to cover besides the Service's name. */
  hosts?: string[];
  force?: boolean;
}

/** Writes a new CA certificate and a serving pair, and returns their paths. The CA's key is not kept. */
export async function writeCertificates(
  options: CertificateFileOptions,
): Promise<{ ca: string; cert: string; key: string }> {
  const { dir, name, namespace, force } = options;
  const hosts = [...new Set([serviceHost(name, namespace), ...(options.hosts ?? [])])];
  const invalid = hosts.find((host) => !(isIP(host) ? !host.includes('%') : DNS_NAME.test(host)));
  if (invalid !== undefined) throw new Error(`${JSON.stringify(invalid)} is not a DNS name or an IP address`);
  const paths = { ca: join(dir, 'ca.crt'), cert: join(dir, 'tls.crt'), key: join(dir, 'tls.key') };
  const existing = Object.values(paths).find((path) => existsSync(path));
  if (existing && !force) throw new Error(`${existing} already exists; pass --force to replace it`);

  const issuer = issuerFor(hosts);
  const { caMs, certMs } = lifetimes();
  const ca = await issuer.ca(Date.now(), caMs);
  const pair = await issuer.serving(ca, Date.now(), certMs);
  const files = [
    { path: paths.ca, text: ca.certificate.pem, mode: 0o644 },
    { path: paths.cert, text: pair.certificate.pem, mode: 0o644 },
    { path: paths.key, text: pair.key, mode: 0o600 },
  ];

  await mkdir(dir, { recursive: true });
  // Written aside first, so that a full disk leaves the old files whole and the key never takes an old file's mode.
  const staging = await mkdtemp(join(dir, '.new-'));
  try {
    for (const { path, text, mode } of files) await writeFile(join(staging, basename(path)), text, { mode });
    for (const { path } of files) await rename(join(staging, basename(path)), path);
  } finally {
    await rm(staging, { recursive: true });
  }
  return paths;
}
