import { existsSync, readFileSync } from 'node:fs';
import type http from 'node:http';
import type https from 'node:https';
import { createSecureContext } from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../util/errors.ts';
import { withoutLogins } from '../util/logins.ts';
import { createAgent, systemCas } from './agent.ts';
import { type PluginCredential, runPlugin } from './exec-plugin.ts';
import { impersonationHeaders } from './impersonation.ts';
import { type ClusterOptions, findContext, type KubeconfigContext, type KubeconfigUser } from './kubeconfig.ts';
import { environmentProxy } from './proxy.ts';

/** A kubelet rotates a token minutes before it expires, so once a minute is often enough to look. */
const REFRESH_MS = 60_000;

export interface Credentials {
  /** For requests only, since it may hold a login. */
  readonly url: URL;
  readonly server: string;
  /** The name of the kubeconfig's context. A pod's own account has none. */
  readonly context?: string;
  /** The namespace of the kubeconfig's context, or of the pod. */
  readonly namespace?: string;
  /** The kubeconfig names the cluster's CA. */
  readonly hasOwnCa: boolean;
  /** The headers, certificates and agent for a request. */
  current(): Promise<https.RequestOptions>;
  /** After a 401 on `refused`: read the kubeconfig again, and run its plugin again. */
  discard(refused: https.RequestOptions): void;
}

/** One reading of the kubeconfig, which lasts until the API server refuses it. */
interface Login {
  context: KubeconfigContext;
  /** The client library applies certificates, tokens and auth providers. */
  config: KubeConfig;
  /** Kept until it expires, since a plugin may ask the user to sign in each time. */
  issued?: PluginCredential;
}

export function loadCredentials(options: ClusterOptions): Credentials {
  const first = readLogin(options);
  // Pinned, so that a `kubectl config use-context` in another terminal cannot move a running command.
  const pinned = { ...options, context: first.context.name };
  const server = String(first.context.cluster.server).replace(/\/+$/, '');
  const url = new URL(server);
  const { cluster } = first.context;
  const hasOwnCa = Boolean(cluster['certificate-authority'] || cluster['certificate-authority-data']);
  const usesSystemCas = url.protocol === 'https:' && !hasOwnCa && !cluster['insecure-skip-tls-verify'];
  const trust = usesSystemCas && { ca: systemCas() };
  let agent: http.Agent | undefined;
  let login: Login | undefined = first;
  let cached: { until: number; value: Promise<https.RequestOptions> } | undefined;
  let latest: https.RequestOptions | undefined;

  async function refresh(): Promise<https.RequestOptions> {
    try {
      login ??= readLogin(pinned);
      const request = { ...(await authenticate(login, options)), ...trust };
      agent ??= createAgent(url, cluster['proxy-url'] || environmentProxy(url, process.env), request);
      // Node would otherwise parse the certificates again for each connection.
      const secureContext = createSecureContext(request);
      latest = Object.assign({ ...request, agent }, { secureContext });
      const until = Math.min(Date.now() + REFRESH_MS, login.issued?.expires ?? Number.POSITIVE_INFINITY);
      cached = { until, value: Promise.resolve(latest) };
      return latest;
    } catch (error) {
      cached = undefined;
      throw new Error(`cannot get credentials from the kubeconfig: ${messageOf(error).trim()}`);
    }
  }

  return {
    url,
    server: withoutLogins(server),
    hasOwnCa,
    context: first.context.name || undefined,
    namespace: first.context.namespace,
    current(): Promise<https.RequestOptions> {
      if (!cached || Date.now() > cached.until) {
        // Requests share one refresh, however long a sign-in takes.
        latest = undefined;
        cached = { until: Number.POSITIVE_INFINITY, value: Promise.resolve().then(refresh) };
      }
      return cached.value;
    },
    discard(refused): void {
      if (refused !== latest) return;
      login = cached = latest = undefined;
    },
  };
}

function readLogin(options: ClusterOptions): Login {
  const context = findContext(options) ?? podContext();
  const { cluster } = context;
  const { server = '' } = cluster;
  if (!/^https?:\/\//i.test(server) || !URL.canParse(server)) {
    throw new Error(
      `the kubeconfig's server ${JSON.stringify(withoutLogins(server))} is not a URL such as https://HOST:6443`,
    );
  }
  const url = new URL(server);
  const isPlain = url.protocol === 'http:';
  // Like kubectl, it sends no credentials in the clear, unless the kubeconfig has given up on TLS in so many words.
  const user = isPlain && !cluster['insecure-skip-tls-verify'] ? withoutCredentials(context.user) : context.user;
  const forLibrary = {
    ...cluster,
    server: url.href,
    'proxy-url': undefined,
    // The library refuses plain HTTP without this.
    ...(isPlain && { 'insecure-skip-tls-verify': true }),
  };
  const config = new KubeConfig();
  config.loadFromString(
    JSON.stringify({
      clusters: [{ name: 'only', cluster: forLibrary }],
      users: [{ name: 'only', user: { ...user, exec: undefined, as: undefined } }],
      contexts: [{ name: 'only', context: { cluster: 'only', user: 'only' } }],
      'current-context': 'only',
    }),
  );
  return { context: { ...context, user }, config };
}

/** The pod's own service account, as a context with no name. */
function podContext(): KubeconfigContext {
  const pod = new KubeConfig();
  pod.loadFromCluster();
  const { server, caFile } = pod.getCurrentCluster() ?? {};
  return {
    name: '',
    namespace: pod.getContextObject(pod.getCurrentContext())?.namespace,
    cluster: { server, 'certificate-authority': caFile },
    user: { tokenFile: pod.getCurrentUser()?.authProvider.config.tokenFile },
  };
}

function withoutCredentials(user: KubeconfigUser): KubeconfigUser {
  return Object.fromEntries(Object.entries(user).filter(([key]) => key === 'as' || key.startsWith('as-')));
}

async function authenticate(login: Login, flags: ClusterOptions): Promise<https.RequestOptions> {
  const { cluster, user } = login.context;
  const headers: http.OutgoingHttpHeaders = impersonationHeaders(user, flags);
  if (user.exec && !hasOwnCredentials(user) && Date.now() > (login.issued?.expires ?? 0)) {
    login.issued = await runPlugin(user.exec, cluster);
  }
  const { cert, key, token = tokenFromFile(user) } = login.issued ?? {};
  // Go trusts any certificate that it is given as a CA. OpenSSL wants a root, unless it is told otherwise.
  const request = { headers, cert, key, allowPartialTrustChain: true };
  await login.config.applyToHTTPSOptions(request);
  if (token) headers.Authorization = `Bearer ${token}`;
  return request;
}

/** kubectl does not run the plugin of such a user. */
function hasOwnCredentials(user: KubeconfigUser): boolean {
  const { token, tokenFile, username } = user;
  return Boolean(token || tokenFile || username || user['client-certificate'] || user['client-certificate-data']);
}

/** The file outranks a `token` beside it, which stands in while the file is missing. */
function tokenFromFile({ token, tokenFile }: KubeconfigUser): string | undefined {
  if (!tokenFile || (token && !existsSync(tokenFile))) return undefined;
  return readFileSync(tokenFile, 'utf8').trim();
}
