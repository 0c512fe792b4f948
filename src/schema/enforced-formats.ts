import type { Crd, Json, Schema } from '../kube/types.ts';
import { nodesOf } from './structure.ts';
import { BOUNDS_MUST_FIT_SINCE, fitsRange, unfitKeyword } from './unfit-bounds.ts';

// Older API servers accept these formats in a schema and ignore them.

interface LateFormat {
  /** The first minor version of Kubernetes that enforces it. */
  since: number;
  type: string;
  accepts(value: Json): boolean;
}

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';

function name(pattern: string, maxLength: number): LateFormat['accepts'] {
  const whole = new RegExp(`^${pattern}$`);
  return (value) => typeof value !== 'string' || (value.length <= maxLength && whole.test(value));
}

function range(type: string, format: string): [string, LateFormat] {
  // A fraction in an integer is reported as a wrong type.
  const accepts = (value: Json): boolean => typeof value !== 'number' || fitsRange({ type, format }, Math.trunc(value));
  return [format, { since: 36, type, accepts }];
}

const LATE_FORMATS = new Map<string, LateFormat>([
  ['k8s-short-name', { since: 35, type: 'string', accepts: name(LABEL, 63) }],
  ['k8s-long-name', { since: 35, type: 'string', accepts: name(`${LABEL}(\\.${LABEL})*`, 253) }],
  range('integer', 'int32'),
  range('number', 'float'),
]);

export function fitsEnforcedFormat({ enforcedFormat = '' }: Schema, value: Json): boolean {
  return LATE_FORMATS.get(enforcedFormat)?.accepts(value) ?? true;
}

/** The CRD with `enforcedFormat` and `refusesNumbers` on each node to which they apply in this release of Kubernetes. */
export function withEnforcedFormats(crd: Crd, kubernetes: number): Crd {
  if ([...LATE_FORMATS.values()].every(({ since }) => kubernetes < since)) return crd;
  const versions = structuredClone(crd.spec.versions);
  for (const node of nodesOf(versions)) {
    const format = LATE_FORMATS.get(node.format ?? '');
    if (format && kubernetes >= format.since && (node.type ?? 'string') === format.type) {
      node.enforcedFormat = node.format;
    }
    if (kubernetes >= BOUNDS_MUST_FIT_SINCE && unfitKeyword(node)) node.refusesNumbers = true;
  }
  return { ...crd, spec: { ...crd.spec, versions } };
}
