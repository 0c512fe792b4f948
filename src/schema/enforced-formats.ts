import type { Crd, Json, Schema } from '../kube/types.ts';

// Older API servers accept these formats in a schema and ignore them.

interface LateFormat {
  /** The first minor version of Kubernetes that enforces it. */
  since: number;
  type: string;
  accepts(value: Json): boolean;
}

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const MAX_FLOAT32 = 3.4028235677973366e38;

function name(pattern: string, maxLength: number): LateFormat['accepts'] {
  const whole = new RegExp(`^${pattern}$`);
  return (value) => typeof value !== 'string' || (value.length <= maxLength && whole.test(value));
}

function within(low: number, high: number): LateFormat['accepts'] {
  return (value) => typeof value !== 'number' || (value > low && value < high);
}

const LATE_FORMATS = new Map<string, LateFormat>([
  ['k8s-short-name', { since: 35, type: 'string', accepts: name(LABEL, 63) }],
  ['k8s-long-name', { since: 35, type: 'string', accepts: name(`${LABEL}(\\.${LABEL})*`, 253) }],
  ['int32', { since: 36, type: 'integer', accepts: within(-(2 ** 31) - 1, 2 ** 31) }],
  ['float', { since: 36, type: 'number', accepts: within(-MAX_FLOAT32, MAX_FLOAT32) }],
]);

export function fitsEnforcedFormat({ enforcedFormat = '' }: Schema, value: Json): boolean {
  return LATE_FORMATS.get(enforcedFormat)?.accepts(value) ?? true;
}

/** The CRD with `enforcedFormat` on each node whose format this release of Kubernetes enforces. */
export function withEnforcedFormats(crd: Crd, kubernetes: number): Crd {
  if ([...LATE_FORMATS.values()].every(({ since }) => kubernetes < since)) return crd;
  const versions = structuredClone(crd.spec.versions);
  const pending = versions.flatMap(({ schema }) => schema?.openAPIV3Schema ?? []);
  for (const node of pending) {
    const format = LATE_FORMATS.get(node.format ?? '');
    if (format && kubernetes >= format.since && (node.type ?? 'string') === format.type) {
      node.enforcedFormat = node.format;
    }
    const { properties = {}, items, additionalProperties, allOf = [], anyOf = [], oneOf = [], not } = node;
    const children = [...Object.values(properties), items, additionalProperties, ...allOf, ...anyOf, ...oneOf, not];
    for (const child of children) if (typeof child === 'object') pending.push(child);
  }
  return { ...crd, spec: { ...crd.spec, versions } };
}
