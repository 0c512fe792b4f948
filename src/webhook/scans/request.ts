import { hash } from 'node:crypto';
import { skipsCleanup, trimmedVersions } from '../../crd/change.ts';
import { STORAGE_RECORD_ANNOTATION } from '../../crd/names.ts';
import type { Change, Crd, Schema } from '../../crd/types.ts';
import type { RuleId } from '../../rules/rule.ts';

export interface ScanRequest {
  /** Equal for requests that can share a scan. */
  key: string;
  change: Change;
  ignored: readonly RuleId[];
  /** A harmed object under one of these rules settles the verdict, so the rest of the scan is not waited for. */
  denying: readonly RuleId[];
  /** When to answer with whatever is known, in milliseconds since the epoch. */
  deadline: number;
}

export function scanRequest({ change, ...rest }: Omit<ScanRequest, 'key'>): ScanRequest {
  const after = change.type === 'update' && { after: essentials(change.after) };
  const lean = { ...change, before: essentials(change.before), ...after };
  return { ...rest, key: keyOf(lean, rest.ignored), change: lean };
}

/** The API server writes equal specs alike, so this is spared the canonical form that makes `changeDigest` slow. */
function keyOf(change: Change, ignored: readonly RuleId[]): string {
  const { metadata, spec, status } = change.before;
  const record = metadata.annotations?.[STORAGE_RECORD_ANNOTATION];
  const live = [metadata.uid, metadata.generation, spec, status?.storedVersions, record];
  const update = change.type === 'update' && [change.after.spec, trimmedVersions(change), skipsCleanup(change)];
  return hash('sha256', JSON.stringify([live, update, ignored]));
}

/** Descriptions are most of a real CRD, and some charts make a new `caBundle` each time. No scan looks at either. */
function essentials(crd: Crd): Crd {
  const versions = crd.spec.versions.map(({ schema, ...version }) => ({
    ...version,
    schema: schema?.openAPIV3Schema && { openAPIV3Schema: bare(schema.openAPIV3Schema) },
  }));
  const conversion = structuredClone(crd.spec.conversion);
  delete conversion?.webhook?.clientConfig?.caBundle;
  return { ...crd, spec: { ...crd.spec, versions, conversion } };
}

function bare({ description, ...schema }: Schema): Schema {
  if (schema.items) schema.items = bare(schema.items);
  if (typeof schema.additionalProperties === 'object') schema.additionalProperties = bare(schema.additionalProperties);
  if (schema.properties) {
    schema.properties = Object.fromEntries(Object.entries(schema.properties).map(([key, child]) => [key, bare(child)]));
  }
  return schema;
}
