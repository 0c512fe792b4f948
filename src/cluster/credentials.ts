import https from 'node:https';
import { urlToHttpOptions } from 'node:url';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../util/errors.ts';
import { type ClusterOptions, loadKubeConfig } from './kubeconfig.ts';

/** A kubelet rotates a token minutes before it expires, so once a minute is often enough to look. */
const REFRESH_MS = 60_000;

export interface Credentials {
  readonly server: string;
  /** The namespace of the kubeconfig's context, or of the pod. */
  readonly namespace?: string;
  /** The address, headers and agent for a request. Its `path` is the prefix of every path. */
  current(): Promise<https.RequestOptions>;
  /** After a 401 on `refused`: read the kubeconfig again, and run its plugin again. */
  discard(refused: https.RequestOptions): void;
}

export function loadCredentials(options: ClusterOptions): Credentials {
  const first = loadKubeConfig(options);
  // Pinned, so that a `kubectl config use-context` in another terminal cannot move a running command.
  const pinned = { ...options, context: first.getCurrentContext() };
  const server = (first.getCurrentCluster()?.server ?? '').replace(/\/+$/, '');
  const address = addressOf(server);
  // The library makes an agent per request, which costs a TLS handshake each time.
  const agent = new https.Agent({ keepAlive: true, maxFreeSockets: 16 });
  let config: KubeConfig | undefined = first;
  let cached: { at: number; value: Promise<https.RequestOptions> } | undefined;
  let latest: https.RequestOptions | undefined;

  async function authenticate(): Promise<https.RequestOptions> {
    const request = { ...address };
    try {
      config ??= loadKubeConfig(pinned);
      await config.applyToHTTPSOptions(request);
    } catch (error) {
      cached = undefined;
      throw new Error(`cannot get credentials from the kubeconfig: ${messageOf(error).trim()}`);
    }
    if (options.as) Object.assign(request.headers ?? {}, { 'Impersonate-User': options.as });
    if (options.asGroup) Object.assign(request.headers ?? {}, { 'Impersonate-Group': options.asGroup });
    const cluster = config.getCurrentCluster();
    latest = cluster?.proxyUrl || cluster?.server.startsWith('http:') ? request : { ...request, agent };
    return latest;
  }

  return {
    server,
    namespace: first.getContextObject(first.getCurrentContext())?.namespace,
    current(): Promise<https.RequestOptions> {
      if (!cached || Date.now() - cached.at > REFRESH_MS) {
        cached = { at: Date.now(), value: Promise.resolve().then(authenticate) };
      }
      return cached.value;
    },
    discard(refused): void {
      if (refused !== latest) return;
      config = cached = latest = undefined;
    },
  };
}

function addressOf(server: string): https.RequestOptions {
  if (!/^https?:\/\//i.test(server) || !URL.canParse(server)) {
    throw new Error(`the kubeconfig's server ${JSON.stringify(server)} is not a URL such as https://HOST:6443`);
  }
  const { protocol, hostname, port, auth, path } = urlToHttpOptions(new URL(server));
  return { protocol, hostname, port, auth, path: path?.replace(/\/$/, '') };
}
