import { isIPv6 } from 'node:net';
import { FORMATS } from '../../kube/formats.ts';
import type { Meter } from '../cost.ts';
import { runtimeError, undecidable } from '../errors.ts';
import { type Kinds, listOf, type Mapping, mappingOf } from '../values.ts';
import { define, type Overload } from './overload.ts';

// Go's URLs are not the web's: nothing is normalised, and a path alone is a URL.

const BAD_ESCAPE = /%(?![\da-f]{2})/i;

function isUrl(text: string, meter: Meter): boolean {
  meter.work(30 + text.length);
  const host = /^[a-z][a-z\d+.-]*:\/\/(?:[^/?]*@)?([^/?]*)/i.exec(text)?.[1] ?? '';
  const literal = /^\[([\da-f:.]{2,45})(%25\w+)?\](:\d*)?$/i.exec(host)?.[1] ?? '';
  // What else may stand in brackets changes between patch releases of Go.
  if (host.includes('[') && !isIPv6(literal)) undecidable('a URL has brackets that hold no IPv6 address');
  return FORMATS.uri?.(text) === true;
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return undecidable('a URL escapes bytes that are not UTF-8');
  }
}

/** The path as it was written if that is fully escaped, and otherwise escaped afresh. */
function escapePath(path: string): string {
  if (!/[^\w.~!$&'()*+,;=:@[\]%/-]/.test(path)) return path;
  const hex = (character: string): string => Buffer.from(character).toString('hex').toUpperCase();
  return decode(path).replace(/[^\w.~$&+,/:;=@-]/gu, (character) => hex(character).replace(/../g, '%$&'));
}

function parseUrl(text: string, meter: Meter): Kinds['url'] {
  if (!isUrl(text, meter)) runtimeError();
  meter.work(50 + text.length * 10);
  const [, written, rest = '', query, fragment = ''] =
    /^(?:([a-z][a-z\d+.-]*):)?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/is.exec(text) ?? [];
  const scheme = written?.toLowerCase() ?? '';
  const authority = (scheme ? /^\/\/[^/]*/ : /^\/\/(?!\/)[^/]*/).exec(rest)?.[0] ?? '';
  // The check above took a fragment for part of the path or query, and `//host` for a path.
  if (BAD_ESCAPE.test(fragment) || !isUrl(`x:${authority}`, meter)) runtimeError();
  const isOpaque = scheme !== '' && !rest.startsWith('/');
  const path = isOpaque ? '' : escapePath(rest.slice(authority.length));
  return {
    kind: 'url',
    id: JSON.stringify([scheme, isOpaque ? rest : authority + path, query, fragment]),
    scheme,
    host: decode(authority.slice(2).split('@').at(-1) as string),
    path,
    query: query ?? '',
  };
}

function splitHost({ host }: Kinds['url'], meter: Meter): { name: string; port: string } {
  meter.work(10 + host.length);
  const port = /:(\d*)$/.exec(host);
  return { name: host.slice(0, port?.index).replace(/^\[(.*)\]$/s, '$1'), port: port?.[1] ?? '' };
}

function queryOf({ query }: Kinds['url'], meter: Meter): Mapping {
  meter.work(50 + query.length * 20);
  const values = new Map<string, string[]>();
  for (const pair of query.replaceAll('+', ' ').split('&')) {
    if (pair === '' || pair.includes(';') || BAD_ESCAPE.test(pair)) continue;
    const [key = '', ...rest] = pair.split('=').map(decode);
    const list = values.get(key) ?? [];
    list.push(rest.join('='));
    values.set(key, list);
  }
  return mappingOf(Array.from(values, ([key, list]) => [key, listOf(list)]));
}

export const url: Overload[] = [
  define('isURL', ['string'], isUrl),
  define('url', ['string'], parseUrl),
  define('.getScheme', ['url'], ({ scheme }) => scheme),
  define('.getHost', ['url'], ({ host }) => host),
  define('.getHostname', ['url'], (parsed, meter) => splitHost(parsed, meter).name),
  define('.getPort', ['url'], (parsed, meter) => splitHost(parsed, meter).port),
  define('.getEscapedPath', ['url'], ({ path }) => path),
  define('.getQuery', ['url'], queryOf),
];
