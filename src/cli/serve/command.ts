import { Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_NAME, DEFAULT_NAMESPACE } from '../../kube/names.ts';
import type { ServeOptions } from '../../server/serve.ts';
import { boundHeap, keepSoftLimit } from '../../util/heap.ts';
import { collect, duration, withExamples } from '../shared/flags.ts';

interface ServeFlags {
  kubeconfig?: string;
  context?: string;
  namespace: string;
  name: string;
  host?: string;
  port: number;
  healthPort: number;
  policy?: string;
  tlsCertFile?: string;
  tlsKeyFile?: string;
  tlsCaFile?: string;
  clientCaFile?: string;
  clientName?: string[];
  caLifetime?: number;
  certLifetime?: number;
  pathLifetime: number;
  snapshotMaxAge: number;
  snapshotMaxSize: number;
  holdDuration: number;
  shutdownDelay: number;
  logLevel: string;
}

export function serveCommand(): Command {
  const shutdownDelay = new Option('--shutdown-delay <duration>', 'how long to keep serving after SIGTERM');
  const pathLifetime = new Option(
    '--path-lifetime <duration>',
    "how often to replace the secret in the webhooks' paths",
  );
  const maxAge = new Option('--snapshot-max-age <duration>', 'how long to keep a snapshot');
  const maxSize = new Option('--snapshot-max-size <bytes>', 'how much all snapshots may take, compressed');
  const hold = new Option('--hold-duration <duration>', 'how long after a denied delete its caller is held');
  const logLevel = new Option('--log-level <level>', 'least severe level to log');
  const command = new Command('serve')
    .description('Run the admission webhook.')
    .option('--kubeconfig <file>', "kubeconfig to use (default: as kubectl, or the pod's account)")
    .option('--context <name>', 'kubeconfig context to use')
    .option('-n, --namespace <name>', 'namespace of the install', DEFAULT_NAMESPACE)
    .option('--name <name>', 'name of the Service and of the webhook configurations', DEFAULT_NAME)
    .option('--host <ip>', 'address to listen on (default: all)')
    .option('--port <number>', 'HTTPS port for reviews', port, 10250)
    .option('--health-port <number>', 'HTTP port for /healthz, /readyz and /metrics', port, 8080)
    .option('--policy <file>', 'read the policy from this file instead of the ConfigMap')
    .option('--tls-cert-file <file>', 'serve this certificate instead of keeping one in a Secret')
    .option('--tls-key-file <file>', 'the key of that certificate')
    .option('--tls-ca-file <file>', 'its CA, to inject as caBundle')
    .option('--client-ca-file <file>', 'accept only callers with a certificate from this CA')
    .option('--client-name <name>', 'accept only this common name (repeatable)', collect)
    .option('--ca-lifetime <duration>', 'lifetime of a CA that the server makes', duration)
    .option('--cert-lifetime <duration>', 'lifetime of a serving certificate that it makes', duration)
    .addOption(pathLifetime.argParser(duration).default(duration('10m'), '10m'))
    .addOption(maxAge.argParser(duration).default(duration('7d'), '7d'))
    .addOption(maxSize.argParser(bytes).default(bytes('128Mi'), '128Mi'))
    .addOption(hold.argParser(duration).default(duration('1m'), '1m'))
    .addOption(shutdownDelay.argParser(duration).default(5000, '5s'))
    .addOption(logLevel.choices(['trace', 'debug', 'info', 'warn', 'error']).default('info'))
    .action(async (flags: ServeFlags) => {
      const options = serveOptions(flags);
      const { serve } = await import('../../server/serve.ts');
      boundHeap();
      keepSoftLimit();
      await serve(options);
      // Kept connections and unwritten Events must not hold up a pod's end.
      process.exit(0);
    });
  return withExamples(
    command,
    'serve --namespace crd-keeper',
    'serve --tls-cert-file certs/tls.crt --tls-key-file certs/tls.key --tls-ca-file certs/ca.crt',
  );
}

function serveOptions(flags: ServeFlags): ServeOptions {
  const { kubeconfig, context, tlsCertFile: cert, tlsKeyFile: key, tlsCaFile: ca, clientCaFile, clientName } = flags;
  const files = cert && key ? { cert, key, ca } : undefined;
  if (!files && (cert || key || ca)) throw new Error('serving from files needs --tls-cert-file and --tls-key-file');
  if (clientName && !clientCaFile) throw new Error('--client-name needs --client-ca-file');
  return {
    ...flags,
    cluster: { kubeconfig, context },
    policyFile: flags.policy,
    tls: { files, caLifetimeMs: flags.caLifetime, certLifetimeMs: flags.certLifetime },
    clientAuth: clientCaFile ? { caFile: clientCaFile, names: clientName } : undefined,
    safeguards: { maxAgeMs: flags.snapshotMaxAge, maxBytes: flags.snapshotMaxSize, holdMs: flags.holdDuration },
    pathLifetimeMs: flags.pathLifetime,
    shutdownDelayMs: flags.shutdownDelay,
  };
}

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Expected a port number.');
  return Number(text);
}

const BYTE_UNITS: Record<string, number> = { k: 1e3, M: 1e6, G: 1e9, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30 };

function bytes(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)(k|M|G|[KMG]i)?$/.exec(text) ?? [];
  if (!amount) throw new InvalidArgumentError('Expected a size such as 128Mi or 1Gi.');
  return Math.floor(Number(amount) * (BYTE_UNITS[unit] ?? 1));
}
