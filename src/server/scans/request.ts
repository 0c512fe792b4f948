import { changeDigest } from '../../kube/change.ts';
import { STORAGE_RECORD_ANNOTATION } from '../../kube/names.ts';
import type { Change, Crd, Schema } from '../../kube/types.ts';
import type { RuleId } from '../../rules/all.ts';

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
  const { metadata, status } = change.before;
  const record = metadata.annotations?.[STORAGE_RECORD_ANNOTATION];
  const after = change.type === 'update' && { after: withoutProse(change.after) };
  const lean = { ...change, before: withoutProse(change.before), ...after };
  // The digest is canonical, so the Helm preflight's scan also serves the update that follows it.
  const state = [metadata.generation, status?.storedVersions, record, change.type === 'update' && change.kubernetes];
  const key = JSON.stringify([changeDigest(lean), ...state, rest.ignored]);
  return { ...rest, key, change: lean };
}

/** Descriptions are most of a real CRD, and would be digested and copied to the scan thread. */
function withoutProse(crd: Crd): Crd {
  const versions = crd.spec.versions.map(({ schema, ...version }) => ({
    ...version,
    schema: schema?.openAPIV3Schema && { openAPIV3Schema: bare(schema.openAPIV3Schema) },
  }));
  return { ...crd, spec: { ...crd.spec, versions } };
}

function bare({ description, ...schema }: Schema): Schema {
  if (schema.items) schema.items = bare(schema.items);
  if (typeof schema.additionalProperties === 'object') schema.additionalProperties = bare(schema.additionalProperties);
  if (schema.properties) {
    schema.properties = Object.fromEntries(Object.entries(schema.properties).map(([key, child]) => [key, bare(child)]));
  }
  return schema;
}
