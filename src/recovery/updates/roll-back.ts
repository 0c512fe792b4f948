import type { Api } from '../../client/api.ts';
import { type CrdEdit, changeCrd } from '../../cluster/change-crd.ts';
import { patchCrd, requireCrd } from '../../cluster/crds.ts';
import { type Denial, readDenial } from '../../cluster/denial.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { waitUntilServed } from '../../cluster/serving.ts';
import { findVersion, storedVersions } from '../../kube/crd.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import { jsonEqual } from '../../kube/json.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import { APPROVAL_ANNOTATION } from '../../kube/names.ts';
import type { Crd, CrdSpec } from '../../kube/types.ts';
import { RULES } from '../../rules/all.ts';
import { messageOf } from '../../util/errors.ts';
import type { Decision } from '../../verdict/decide.ts';
import { judge } from '../../verdict/judge.ts';
import { rulingLine } from '../../verdict/message.ts';
import { DEFAULT_POLICY } from '../../verdict/policy/policy.ts';
import { oldSpec, widenedSpec } from './old-spec.ts';

function losesData(id: string): boolean {
  return RULES.some((rule) => rule.id === id && rule.losesData);
}

export interface Rollback {
  spec: CrdSpec;
  /** The old schema would have lost or broken what was written since, so it keeps the newer fields too. */
  widened: boolean;
  /** What it does to the live objects, none of which is a loss. */
  warnings: string[];
}

/** Undefined if the live CRD is already what a rollback would make it. Throws if every rollback would lose data. */
export async function planRollback(api: Api, saved: Crd, live: Crd): Promise<Rollback | undefined> {
  const judged = (spec: CrdSpec): Promise<Decision> => {
    const circumstances = { policy: DEFAULT_POLICY, user: {}, now: Date.now() };
    return judge({ type: 'update', before: live, after: { ...live, spec } }, clusterSource(api), circumstances);
  };
  let spec = oldSpec(saved, live);
  let decision = await judged(spec);
  const wide = widenedSpec(spec, live);
  const widened =
    !isSame(wide, spec) && decision.rulings.some(({ rule }) => losesData(rule) || rule === 'objects-stuck');
  if (widened) [spec, decision] = [wide, await judged(wide)];
  if (isSame(spec, live.spec)) return undefined;

  const lines = (rulings: Decision['rulings']): string[] =>
    rulings.map((ruling) => rulingLine(ruling, { ...decision, verdict: 'warn' }));
  // Objects that cannot be read now are what a rollback repairs, and a schema with room for both loses nothing.
  const isUnchecked = decision.rulings.some(({ rule }) => rule === 'check-incomplete');
  if (isUnchecked && !isSame(wide, spec)) return { spec: wide, widened: true, warnings: lines(decision.rulings) };
  const losses = decision.rulings.filter(({ rule }) => losesData(rule));
  if (losses.length > 0) throw new Error(`putting the old schema back would lose data: ${lines(losses).join('; ')}`);
  return { spec, widened, warnings: lines(decision.rulings) };
}

/** A key whose value is undefined counts as absent. */
function isSame(a: CrdSpec, b: CrdSpec): boolean {
  return jsonEqual(JSON.parse(stringifyExact(a)), JSON.parse(stringifyExact(b)));
}

/** Writes the planned spec. If the server denies it for anything but a loss, it is approved with the denial's token. */
export async function rollBack(api: Api, live: Crd, { spec }: Rollback): Promise<void> {
  const { name, generation } = live.metadata;
  const edit = ({ metadata }: Crd): CrdEdit => {
    if (metadata.generation !== generation) throw new Error('the CRD was changed after the plan was made');
    return { spec };
  };
  const isLossless = ({ rules }: Denial): boolean => !rules.some(losesData);
  await changeCrd(api, name, edit, { approves: isLossless }).catch((error: unknown) => {
    const denial = readDenial(error);
    if (!denial || denial.retry !== undefined || isLossless(denial)) throw error;
    throw new Error(`putting the old schema back would lose data: ${messageOf(error)}`);
  });
  await waitUntilServed(api, [name]);
}

/** Lists these versions in `status.storedVersions` again, so that nobody removes one that objects still need. */
export async function restoreStoredVersions(api: Api, name: string, versions: string[]): Promise<void> {
  await retryConflicts(async () => {
    const live = await requireCrd(api, name);
    const stored = new Set([...versions.filter((version) => findVersion(live, version)), ...storedVersions(live)]);
    const metadata = { resourceVersion: live.metadata.resourceVersion, annotations: { [APPROVAL_ANNOTATION]: null } };
    const options = { subresource: 'status', fieldManager: FIELD_MANAGER } as const;
    await patchCrd(api, name, { metadata, status: { storedVersions: [...stored] } }, options);
  });
}
