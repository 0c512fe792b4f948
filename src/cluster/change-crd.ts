import type { Api } from '../client/api.ts';
import { stringifyExact } from '../kube/documents/exact-json.ts';
import { ownersOf } from '../kube/documents/predict.ts';
import { FIELD_MANAGER, moveEntries } from '../kube/managed-fields.ts';
import type { Crd, CrdSpec, ManagedFieldsEntry } from '../kube/types.ts';
import { writeApproved } from './approved.ts';
import { findExactCrd, patchCrd, requireCrd } from './crds.ts';
import type { Denial } from './denial.ts';
import { retryConflicts } from './failures.ts';

export interface CrdEdit {
  /** A JSON merge patch of the spec. */
  spec: Partial<CrdSpec>;
  /** Null removes an annotation. */
  annotations?: Record<string, string | null>;
}

export interface ChangeCrdOptions {
  /** Whether to lift this denial with an approval in the user's name. By default none is lifted. */
  approves?(denial: Denial): boolean;
}

/**
 * Changes a CRD that some other tool deploys, and leaves its fields with that tool. `edit` gets the live CRD, and is
 * called again if someone else writes first. It may throw.
 */
export async function changeCrd(
  api: Api,
  name: string,
  edit: (live: Crd) => CrdEdit,
  { approves = () => false }: ChangeCrdOptions = {},
): Promise<void> {
  let before: Crd | undefined;
  const write = async ({ dryRun }: { dryRun: boolean }): Promise<Crd> => {
    before = (await findExactCrd(api, name)) ?? (await requireCrd(api, name));
    const { spec, annotations } = edit(before);
    const patch = { metadata: { resourceVersion: before.metadata.resourceVersion, annotations }, spec };
    return patchCrd(api, name, stringifyExact(patch), { fieldManager: FIELD_MANAGER, dryRun });
  };
  await writeApproved(api, name, (options) => retryConflicts(() => write(options)), approves);
  await handBack(api, name, before && deployerOf(before));
}

export type Deployer = Pick<ManagedFieldsEntry, 'manager' | 'operation'>;

/** The field manager that owns the CRD's versions. One that applies server-side comes first. */
export function deployerOf(crd: Crd): Deployer | undefined {
  const owners = ownersOf(crd, ['versions']);
  return owners.find(({ operation }) => operation === 'Apply') ?? owners[0];
}

/**
 * Gives the fields that this program has written to the CRD's deployer. Helm 4, Argo CD and Flux apply server-side,
 * and their next change would otherwise conflict with those fields.
 */
export async function handBack(api: Api, name: string, deployer?: Deployer): Promise<void> {
  if (!deployer || deployer.manager === FIELD_MANAGER) return;
  const { manager, operation } = deployer;
  // What `apply` has applied stays its own where nobody else applies, so that its next run can remove those fields.
  const goesBack = (entry: ManagedFieldsEntry): boolean =>
    entry.manager === FIELD_MANAGER && !entry.subresource && (operation === 'Apply' || entry.operation === 'Update');
  await retryConflicts(async () => {
    const { apiVersion, metadata } = await requireCrd(api, name);
    const { resourceVersion, managedFields = [] } = metadata;
    if (!managedFields.some(goesBack)) return;
    const entries = managedFields.map((entry) => (goesBack(entry) ? { ...entry, manager, operation } : entry));
    await patchCrd(api, name, { metadata: { resourceVersion, managedFields: moveEntries(entries, apiVersion) } });
  });
}
