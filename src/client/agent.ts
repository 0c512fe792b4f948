import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { checkServerIdentity } from 'node:tls';
import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { systemCertsSync } from 'system-ca';

/** The client library makes an agent for each request, which costs a TLS handshake each time. */
const POOL = { keepAlive: true, maxFreeSockets: 32 };

/** Which certificates are accepted. As in kubectl, the same goes for an `https://` proxy. */
export type Trust = Pick<https.RequestOptions, 'ca' | 'rejectUnauthorized'>;

export function createAgent(server: URL, proxy: string | undefined, { ca, rejectUnauthorized }: Trust): http.Agent {
  const isPlain = server.protocol === 'http:';
  if (!proxy) return new (isPlain ? http : https).Agent(POOL);
  // kubectl has the proxy resolve the server's name, which the library does only for socks5h.
  if (/^socks5h?:/i.test(proxy)) return new SocksAgent(proxy.replace(/^socks5:/i, 'socks5h:'), POOL);
  if (!/^https?:/i.test(proxy) || !URL.canParse(proxy)) {
    // The URL is not quoted, since it may hold a password.
    throw new Error('the proxy is not a URL that starts with http://, https:// or socks5://');
  }
  const proxyRequestOptions = {
    ca: ca ? [ca].flat().map(String) : undefined,
    rejectUnauthorized: rejectUnauthorized ?? true,
  };
  return new (isPlain ? HttpProxyAgent : HttpsProxyAgent)({ ...POOL, proxy, proxyRequestOptions });
}

/** The library checks the certificate of a server that is given by its address against `localhost`. */
class SocksAgent extends SocksProxyAgent {
  override connect(
    ...[request, options]: Parameters<SocksProxyAgent['connect']>
  ): ReturnType<SocksProxyAgent['connect']> {
    if (!options.secureEndpoint) return super.connect(request, options);
    const name = options.servername || options.host || '';
    return super.connect(request, { ...options, checkServerIdentity: (_, cert) => checkServerIdentity(name, cert) });
  }
}

/** What is trusted where the kubeconfig names no CA. Undefined, and so Node's own list, on a system with no store. */
export function systemCas(): string[] | undefined {
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  try {
    return [...systemCertsSync({ includeNodeCertificates: true }), ...(extra ? [readFileSync(extra, 'utf8')] : [])];
  } catch {
    return undefined;
  }
}
