import type { Logger } from 'pino';
import type { Api } from '../client/api.ts';
import { followObject } from '../client/follow.ts';
import { type ApiPath, corePath } from '../client/paths.ts';
import { reconcileForever } from '../client/reconcile.ts';
import { tlsSecretName } from '../kube/names.ts';
import { messageOf } from '../util/errors.ts';
import { type CertificateFiles, fileSource } from './file-source.ts';
import { followFile } from './follow-file.ts';
import { issuerFor } from './issue.ts';
import { type Lifetimes, lifetimes } from './lifetimes.ts';
import { createPublisher, type Publisher } from './publisher.ts';
import { type CertificateStatus, createReplica } from './replica.ts';
import { decodeSecret, encodeSecret } from './secret-format.ts';
import { readTlsSecret } from './secret-requests.ts';
import { secretSource } from './secret-source.ts';
import type { Source } from './source.ts';
import { serviceHost } from './trust.ts';
import { type ConfigurationKind, readRegistration, WEBHOOK_CONFIGURATIONS } from './webhook-configurations.ts';
import { chainPem, parseCertificates, toPem } from './x509.ts';

export type { CertificateStatus };

export interface CertificateOptions {
  api: Api;
  name: string;
  namespace: string;
  log: Logger;
  signal: AbortSignal;
  /** Serve these and keep no Secret. Without `ca`, the caBundles are left to someone else. */
  files?: CertificateFiles;
  caLifetimeMs?: number;
  certLifetimeMs?: number;
  /** Gets each pair that is to be served from now on. */
  onPair(pair: { cert: string; key: string }): void;
}

/** Keeps a trusted pair served until the signal aborts. Returns at once, and throws only on a bad option. */
export function keepCertificates(options: CertificateOptions): { status(): CertificateStatus } {
  const { name, namespace, files, log } = options;
  // A signal of our own, because Node warns once a shared one has more than ten listeners.
  const signal = AbortSignal.any([options.signal]);
  const times = lifetimes(options.caLifetimeMs, options.certLifetimeMs);
  const host = serviceHost(name, namespace);
  const secrets = corePath(namespace, 'secrets');
  const replica = createReplica({
    source: files ? fileSource(files) : sharedSecret(options, host, times),
    publishers: {
      validating: publisher(options, 'validating', times),
      mutating: publisher(options, 'mutating', times),
    },
    host,
    settleMs: times.settleMs,
    now: Date.now,
    serve(pair): void {
      options.onPair({ cert: chainPem(pair), key: pair.key });
      const { id, notAfter } = pair.certificate;
      log.info({ fingerprint: id, expires: new Date(notAfter) }, 'serving a new certificate');
    },
  });

  const prompt = reconcileForever({
    reconcile: replica.reconcile,
    watch,
    onProblem: (problem) => log.warn({ problem }, 'cannot keep the certificates up to date; retrying'),
    signal,
  });

  // A watch only prompts a round, which reads for itself and so never acts on a stale copy.
  function watch(): void {
    const onError = (error: unknown): void => log.debug({ problem: messageOf(error) }, 'a certificate watch failed');
    const follow = (collection: ApiPath, object: string): void =>
      void followObject(options.api, collection, object, { onValue: prompt, onError, signal });
    for (const collection of Object.values(WEBHOOK_CONFIGURATIONS)) follow(collection, name);
    if (!files) follow(secrets, tlsSecretName(name));
    for (const file of [files?.cert, files?.key, files?.ca]) {
      if (file) followFile(file, { onText: prompt, onError: prompt, signal });
    }
  }

  return { status: replica.status };
}

function sharedSecret(options: CertificateOptions, host: string, times: Lifetimes): Source {
  return secretSource({
    issuer: issuerFor([host]),
    lifetimes: times,
    log: options.log,
    read: async (signal) => {
      const secret = await readTlsSecret(options.api, options, signal);
      return { stored: decodeSecret(secret), save: (next) => secret.write(encodeSecret(next)) };
    },
  });
}

function publisher(options: CertificateOptions, kind: ConfigurationKind, { settleMs }: Lifetimes): Publisher {
  return createPublisher({
    now: Date.now,
    settleMs,
    read: async (signal) => {
      const { webhooks, patch } = await readRegistration(options.api, kind, options, signal);
      return {
        bundles: webhooks.map(({ name, pem = '' }) => ({ webhook: name, cas: parseCertificates(pem) })),
        save: async (changed) => {
          await patch(changed.map(({ webhook, cas }) => ({ name: webhook, pem: toPem(cas) })));
          options.log.info({ configuration: kind, webhooks: changed.map(({ webhook }) => webhook) }, 'wrote caBundle');
        },
      };
    },
  });
}
