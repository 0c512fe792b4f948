import { changeDigest } from '../../kube/change.ts';
import { STORAGE_RECORD_ANNOTATION } from '../../kube/names.ts';
import type { Change, Crd } from '../../kube/types.ts';
import type { RuleId } from '../../rules/all.ts';
import { type Rewrite, rewriteVersion } from '../../schema/rewrite.ts';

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
  const bare: Rewrite = ({ description, ...node }) => node;
  return { ...crd, spec: { ...crd.spec, versions: crd.spec.versions.map((version) => rewriteVersion(version, bare)) } };
}
