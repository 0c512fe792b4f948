import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import type { Meter } from '../cost.ts';
import { runtimeError } from '../errors.ts';
import type { Address, Kinds } from '../values.ts';
import { define, type Overload } from './overload.ts';

const PARSE_COST = 200;

function parseIp(text: string, meter: Meter): Kinds['ip'] | undefined {
  meter.work(PARSE_COST);
  // ipaddr.js also takes zones and octal, and would read `::1.2.3.4` as IPv4-mapped.
  if (text.length > 45 || text.includes('%') || !isIP(text)) return undefined;
  const address = ipaddr.parse(text.replace(/^::(?=\d+\.)/, '0::'));
  if (address instanceof ipaddr.IPv6 && address.isIPv4MappedAddress()) return undefined;
  return { kind: 'ip', id: address.toString(), address };
}

function cidrOf(address: Address, prefix: number): Kinds['cidr'] {
  return { kind: 'cidr', id: `${address}/${prefix}`, address, prefix };
}

function parseCidr(text: string, meter: Meter): Kinds['cidr'] | undefined {
  const [, ip = '', prefix] = /^([^/]*)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const address = parseIp(ip, meter)?.address;
  return address && Number(prefix) <= address.toByteArray().length * 8 ? cidrOf(address, Number(prefix)) : undefined;
}

const toIp = (text: string, meter: Meter): Kinds['ip'] => parseIp(text, meter) ?? runtimeError();
const toCidr = (text: string, meter: Meter): Kinds['cidr'] => parseCidr(text, meter) ?? runtimeError();

function containsIp(cidr: Kinds['cidr'], { address }: { address: Address }): boolean {
  return address.kind() === cidr.address.kind() && address.match(cidr.address, cidr.prefix);
}

function containsCidr(outer: Kinds['cidr'], inner: Kinds['cidr']): boolean {
  return outer.prefix <= inner.prefix && containsIp(outer, inner);
}

function within(...ranges: string[]): (ip: Kinds['ip'], meter: Meter) => boolean {
  const cidrs = ranges.map((range) => cidrOf(...ipaddr.parseCIDR(range)));
  return (ip, meter) => {
    meter.work(cidrs.length * 3);
    return cidrs.some((cidr) => containsIp(cidr, ip));
  };
}

const isUnspecified = within('0.0.0.0/32', '::/128');
const isLoopback = within('127.0.0.0/8', '::1/128');
const isLinkLocalUnicast = within('169.254.0.0/16', 'fe80::/10');
const isMulticastOrBroadcast = within('224.0.0.0/4', 'ff00::/8', '255.255.255.255/32');
const isLinkLocalMulticast = within('224.0.0.0/24', ...Array.from('0123456789abcdef', (flags) => `ff${flags}2::/16`));

export const network: Overload[] = [
  define('isIP', ['string'], (text, meter) => parseIp(text, meter) !== undefined),
  define('ip', ['string'], toIp),
  define('ip.isCanonical', ['string'], (text, meter) => toIp(text, meter).id === text),
  define('string', ['ip'], ({ id }) => id),
  define('.family', ['ip'], ({ address }) => (address.kind() === 'ipv4' ? 4n : 6n)),
  define('.isUnspecified', ['ip'], isUnspecified),
  define('.isLoopback', ['ip'], isLoopback),
  define('.isLinkLocalUnicast', ['ip'], isLinkLocalUnicast),
  define('.isLinkLocalMulticast', ['ip'], isLinkLocalMulticast),
  define('.isGlobalUnicast', ['ip'], (ip, meter) =>
    [isUnspecified, isLoopback, isLinkLocalUnicast, isMulticastOrBroadcast].every((test) => !test(ip, meter)),
  ),

  define('isCIDR', ['string'], (text, meter) => parseCidr(text, meter) !== undefined),
  define('cidr', ['string'], toCidr),
  define('string', ['cidr'], ({ id }) => id),
  define('.ip', ['cidr'], ({ address }, meter) => toIp(address.toString(), meter)),
  define('.prefixLength', ['cidr'], ({ prefix }) => BigInt(prefix)),
  define('.masked', ['cidr'], ({ id, address, prefix }, meter) => {
    meter.work(2 * PARSE_COST);
    return cidrOf((address.kind() === 'ipv4' ? ipaddr.IPv4 : ipaddr.IPv6).networkAddressFromCIDR(id), prefix);
  }),
  define('.containsIP', ['cidr', 'ip'], containsIp),
  define('.containsIP', ['cidr', 'string'], (cidr, text, meter) => containsIp(cidr, toIp(text, meter))),
  define('.containsCIDR', ['cidr', 'cidr'], containsCidr),
  define('.containsCIDR', ['cidr', 'string'], (cidr, text, meter) => containsCidr(cidr, toCidr(text, meter))),
];
