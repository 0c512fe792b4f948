import { type CertificateFileOptions, writeCertificates } from '../../tls/write-files.ts';
import { EXIT } from '../../util/exit.ts';
import type { OutputFlags } from '../shared/flags.ts';
import { finish } from '../shared/output.ts';

export async function runCerts(flags: OutputFlags & CertificateFileOptions & { host?: string[] }): Promise<void> {
  const files = await writeCertificates({ ...flags, hosts: flags.host });
  const lines = Object.values(files).map((path) => `wrote ${path}`);
  finish(flags, { kind: 'CertsResult', data: { files }, lines, exitCode: EXIT.ok });
}
