import type { Api } from '../client/api.ts';
import { approvalFor } from '../cluster/approved.ts';
import { changeCrd } from '../cluster/change-crd.ts';
import { findExactCrd, patchCrd } from '../cluster/crds.ts';
import type { Denial } from '../cluster/denial.ts';
import { waitUntilServed } from '../cluster/serving.ts';
import { stringifyExact } from '../kube/documents/exact-json.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import { argoCdOwner, helmOwner, isDeployedByGitOps, releaseTitle } from '../kube/ownership.ts';
import type { Crd, CrdSpec } from '../kube/types.ts';

export interface SwitchOptions {
  dryRun: boolean;
  /** The user has accepted the loss of fields, so a denial for that alone is approved. */
  dropFields: boolean;
}

const LOSSES = ['fields-pruned', 'minor-fields-pruned'];

export function storing({ spec }: Crd, version: string): CrdSpec {
  return { ...spec, versions: spec.versions.map((entry) => ({ ...entry, storage: entry.name === version })) };
}

/** Makes `version` the storage version. A dry run rejects if the server would deny that. */
export async function switchStorage(api: Api, crd: Crd, version: string, options: SwitchOptions): Promise<void> {
  const { name } = crd.metadata;
  const approves = ({ rules }: Denial): boolean => options.dropFields && rules.every((rule) => LOSSES.includes(rule));
  const edit = (live: Crd): { spec: Partial<CrdSpec> } => ({ spec: { versions: storing(live, version).versions } });
  if (options.dryRun) {
    const patch = stringifyExact(edit((await findExactCrd(api, name)) ?? crd));
    await approvalFor(
      api,
      name,
      ({ dryRun }) => patchCrd(api, name, patch, { fieldManager: FIELD_MANAGER, dryRun }),
      approves,
    );
    return;
  }
  await changeCrd(api, name, edit, { approves });
  await waitUntilServed(api, [name]);
}

/** Says so if the tool that deploys the CRD will undo a switch from `from` to `to`, and what to do. */
export function switchBackNotes({ metadata }: Crd, from: string, to: string): string[] {
  const release = helmOwner(metadata);
  if (isDeployedByGitOps(metadata)) {
    const tool = argoCdOwner(metadata) ? 'Argo CD' : 'Flux';
    return [
      `${tool} deploys this CRD, and will make ${from} the storage version again when it next applies it. Commit a CRD or chart that stores ${to}, or suspend it until you have`,
    ];
  }
  if (!release) return [];
  return [
    `Helm release ${releaseTitle(release)} holds this CRD, and an upgrade or rollback to a chart that stores ${from} makes that the storage version again. Upgrade straight to a chart that stores ${to}`,
  ];
}
