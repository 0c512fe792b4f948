import { FORMATS } from '../../kube/formats.ts';
import type { Meter } from '../cost.ts';
import { undecidable } from '../errors.ts';
import { type Kinds, optional } from '../values.ts';
import { define, type Overload } from './overload.ts';

/** How many complaints the API server has about a text. */
type CountComplaints = (text: string) => number;

const isDnsLabel = (text: string): boolean => /^[a-z\d]([a-z\d-]*[a-z\d])?$/.test(text);
const isName = (text: string): boolean => /^[a-z\d]([\w.-]*[a-z\d])?$/i.test(text);

function limited(maxBytes: number, test: (text: string) => boolean): CountComplaints {
  return (text) => Number(Buffer.byteLength(text) > maxBytes) + Number(!test(text));
}

const DNS = {
  dns1123Label: limited(63, isDnsLabel),
  dns1035Label: limited(63, (text) => isDnsLabel(text) && !/^\d/.test(text)),
  dns1123Subdomain: limited(253, (text) => text.split('.').every(isDnsLabel)),
};

function qualifiedName(text: string): number {
  const [name = '', prefix, excess] = text.split('/').reverse();
  if (excess !== undefined) return 1;
  return (prefix === undefined ? 0 : DNS.dns1123Subdomain(prefix)) + Number(name === '') + limited(63, isName)(name);
}

const CHECKS = new Map<string, CountComplaints>([
  ...Object.entries(DNS),
  // The API server swaps a final dash for a letter, and takes the character before it too.
  ...Object.entries(DNS).map(([name, check]): [string, CountComplaints] => [
    `${name}Prefix`,
    (text) => check(text.replace(/[\0-\x7f]-$/, 'a')),
  ]),
  ['qualifiedName', qualifiedName],
  ['labelValue', limited(63, (text) => text === '' || isName(text))],
  ...['uri', 'uuid', 'byte', 'date', 'datetime'].map((name): [string, CountComplaints] => [
    name,
    (text) => Number(!FORMATS[name]?.(text)),
  ]),
]);

function validate({ id }: Kinds['format'], text: string, meter: Meter): Kinds['optional'] {
  meter.charge(Math.ceil(text.length / 10) * (id === 'uri' ? 276 : 21));
  meter.work(50 + text.length * 3);
  const size = (CHECKS.get(id) as CountComplaints)(text);
  return optional(size > 0 ? { kind: 'list', size, at: () => undecidable("a format's error message") } : undefined);
}

export const formats: Overload[] = [
  ...Array.from(CHECKS.keys(), (id) => define(`format.${id}`, [], () => ({ kind: 'format', id }))),
  define('format.named', ['string'], (id) => optional(CHECKS.has(id) ? { kind: 'format', id } : undefined)),
  define('.validate', ['format', 'string'], validate),
];
