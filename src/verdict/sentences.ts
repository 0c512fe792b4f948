import { servedVersions } from '../kube/crd.ts';
import { clip, countOf, numeral, oneLine, pluralKind } from '../kube/text.ts';
import type { Decision } from './decide.ts';
import type { Ruling } from './rulings.ts';

interface Parts extends Ruling {
  decision: Decision;
  crd: string;
  /** Such as "42 Certificates (prod/api, prod/web, ops/vault and 39 more)". */
  objects: string;
  /** Such as "spec.size at v1 fails maximum". */
  flaw: string;
}

const SENTENCES: Record<Ruling['rule'], (parts: Parts) => string> = {
  'objects-deleted': ({ crd, count, objects }) =>
    count === 0
      ? `the policy protects ${crd} from deletion, with or without objects`
      : `deleting ${crd} would destroy ${objects}`,
  'cleanup-skipped': ({ crd, objects }) =>
    `removing the cleanup finalizer of ${crd} would strand ${objects} in etcd, to reappear if the CRD is created again`,
  'served-version-dropped': droppedVersion,
  'fields-pruned': pruned,
  'minor-fields-pruned': pruned,
  'objects-stuck': ({ crd, objects, flaw }) => `updating ${crd} would block writes to ${objects}: ${flaw}`,
  'objects-invalid': ({ crd, objects, flaw }) =>
    `updating ${crd} would leave ${objects} invalid, so that re-creating or restoring would fail: ${flaw}`,
  'apply-broken': ({ crd, version, objects, writers }) =>
    `removing ${version} from ${crd} would break server-side apply on ${objects}, whose managedFields name it${by(writers)}`,
  'objects-unmigrated': ({ crd, version, objects, unproven }) =>
    `trimming the storedVersions of ${crd} would disown ${objects} ${
      unproven ? `that may still be stored at ${version}; there is no record to tell` : `still stored at ${version}`
    }`,
  'conversion-unreachable': ({ crd, reason }) =>
    `the conversion webhook of ${crd} names the Service ${reason}, which does not exist`,
  'not-evaluated': ({ crd, objects, flaw }) => `the update of ${crd} was not fully judged for ${objects}: ${flaw}`,
  'check-incomplete': incomplete,
  'stored-version-removed': ({ crd, version }) =>
    `the API server would refuse to remove ${version} from ${crd}, since status.storedVersions still lists it`,
  'approval-refused': ({ crd, reason }) => `the approval on ${crd} is refused: ${reason}`,
};

/** What a ruling means, on one line, without its rule id. */
export function sentence(ruling: Ruling, decision: Decision): string {
  const flaw = [field(ruling), ruling.reason && clip(ruling.reason, 200)].filter(Boolean).join(' ');
  const crd = decision.change.before.metadata.name;
  return oneLine(SENTENCES[ruling.rule]({ ...ruling, decision, crd, objects: objectsOf(ruling, decision), flaw }));
}

function objectsOf({ rule, count, samples }: Ruling, { change, report }: Decision): string {
  if (count === undefined) return `any existing ${pluralKind(change.before)}`;
  const isPartial = report.gap?.open.some((open) => open.rule === rule);
  const more = count > samples.length ? ` and ${numeral(count - samples.length)} more` : '';
  const names = samples.length > 0 ? ` (${samples.join(', ')}${more})` : '';
  return `${isPartial ? 'at least ' : ''}${countOf(change.before, count)}${names}`;
}

function field({ path, version }: Ruling): string {
  return `${path ? clip(path, 200) : 'the object'}${version ? ` at ${version}` : ''}`;
}

function by(writers?: string[]): string {
  return writers ? ` (written by ${writers.map((writer) => clip(writer, 60)).join(', ')})` : '';
}

function pruned(parts: Parts): string {
  const { crd, objects, reason } = parts;
  return `updating ${crd} would erase ${field(parts)} from ${objects}${reason ? ` ${reason}` : ''}`;
}

function droppedVersion({ decision, crd, version, count, objects, writers }: Parts): string {
  const { change, report } = decision;
  const isLast = change.type === 'update' && servedVersions(change.after).length === 0;
  const harm = `${crd} would stop serving ${version}, which breaks its clients${isLast ? ' and leaves no version to reach the objects by' : ''}`;
  if (count) return `${harm}: ${objects} ${count === 1 ? 'was' : 'were'} written at it${by(writers)}`;
  return count === 0 && !report.gap ? `${harm}: no object was written at it, but readers leave no trace` : harm;
}

function incomplete({ decision, crd, reason = '' }: Parts): string {
  const { checked, total } = decision.report;
  const progress = total === undefined ? '' : `checked ${checked} of ${total}, `;
  const action = decision.change.type === 'delete' ? 'deleting' : 'updating';
  return `cannot tell what ${action} ${crd} would do to its objects: ${progress}${clip(reason, 400)}`;
}
