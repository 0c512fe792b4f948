import type { Crd, Json, Schema } from '../kube/types.ts';
import { withChildren, withRoot } from './rewrite.ts';
import { childrenOf, nodesOf } from './structure.ts';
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

/**
 * The CRD with `enforcedFormat` and `refusesNumbers` on each node to which they apply in this release of Kubernetes.
 * A schema may take most of the scan thread's heap, so only those nodes and their ancestors are copied.
 */
export function withEnforcedFormats(crd: Crd, kubernetes: number): Crd {
  if ([...LATE_FORMATS.values()].every(({ since }) => kubernetes < since)) return crd;
  const copies = new Map<Schema, Schema>();
  const marked = (node: Schema): Schema => copies.get(node) ?? node;
  // In this order, a node comes after its children.
  for (const node of nodesOf(crd.spec.versions).reverse()) {
    const marks = marksOf(node, kubernetes);
    if (marks || childrenOf(node).some((child) => copies.has(child))) {
      copies.set(node, Object.assign(withChildren(node, marked), marks));
    }
  }
  const versions = crd.spec.versions.map((version) => withRoot(version, marked));
  return { ...crd, spec: { ...crd.spec, versions } };
}

function marksOf(node: Schema, kubernetes: number): Schema | undefined {
  const format = LATE_FORMATS.get(node.format ?? '');
  const isEnforced = format && kubernetes >= format.since && (node.type ?? 'string') === format.type;
  const marks = isEnforced ? { enforcedFormat: node.format } : undefined;
  return kubernetes >= BOUNDS_MUST_FIT_SINCE && unfitKeyword(node) ? { ...marks, refusesNumbers: true } : marks;
}
