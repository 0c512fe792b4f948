import { BlockList, isIP } from 'node:net';

/**
 * The proxy that the environment names for a server, by the rules that kubectl has from Go. Node's libraries for this
 * differ from those rules on subdomains, on CIDR ranges and on a proxy without a scheme.
 */
export function environmentProxy(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const proxy = read(server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const direct = ['127.0.0.0/8', '::1', ...read('NO_PROXY').toLowerCase().split(',')];
  if (!proxy || server.hostname === 'localhost' || direct.some((entry) => covers(entry.trim(), server))) {
    return undefined;
  }
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** An entry is `*`, a CIDR range, or an address or domain with an optional port. */
function covers(entry: string, server: URL): boolean {
  if (entry === '*') return true;
  const [, name = entry, port] = /^(\[.+\]|[^:]+):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (server.port || (server.protocol === 'https:' ? '443' : '80'))) return false;
  const host = withoutBrackets(server.hostname);
  if (isIP(host)) return isInRange(host, withoutBrackets(name));
  // `corp.example` is that host and its subdomains. `.corp.example` and `*.corp.example` are only the subdomains.
  const domain = name.replace(/^\*?\./, '');
  return domain !== '' && (host === name || host.endsWith(`.${domain}`));
}

function isInRange(address: string, range: string): boolean {
  const [family, bits] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [, network = range, prefix = bits] = /^(.+)\/(\d+)$/.exec(range) ?? [];
  if (isIP(network) !== isIP(address) || Number(prefix) > bits) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(prefix), family);
  return list.check(address, family);
}

function withoutBrackets(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}
