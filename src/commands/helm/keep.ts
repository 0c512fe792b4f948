import { type Api, MERGE_PATCH } from '../../cluster/api.ts';
import { findCrd } from '../../cluster/crds.ts';
import { crdPath } from '../../cluster/paths.ts';
import { templatedCrds } from '../../helm/contents.ts';
import { keptManifest, metadataOf } from '../../helm/keep-manifest.ts';
import { type Revision, readRevision } from '../../helm/store.ts';
import { HELM_RESOURCE_POLICY, type ReleaseName } from '../../kube/ownership.ts';
import { messageOf } from '../../util/errors.ts';

export interface Keeping extends ReleaseName {
  revision: number;
  /** The CRDs in the release's manifest. */
  crds: string[];
  /** Whether the stored release or a live CRD lacked `keep`. */
  changed: boolean;
  failure?: string;
}

/** Marks a release's CRDs to be kept: in its stored manifest, for an uninstall, and on the live CRDs, for an upgrade. */
export async function keepCrds(api: Api, stored: Revision, dryRun: boolean): Promise<Keeping> {
  const { name, namespace, revision, status } = stored;
  const result: Keeping = { name, namespace, revision, crds: [], changed: false };
  try {
    const { release, save } = await readRevision(api, stored);
    result.crds = templatedCrds(release).map((document) => metadataOf(document).name);
    const manifest = keptManifest(release);
    if (manifest !== (release.manifest ?? '')) {
      // Helm would write its own copy over ours when it finishes.
      if (status.startsWith('pending-')) throw new Error(`it is ${status}: run this again when Helm has finished`);
      if (!dryRun) await save({ ...release, manifest });
      result.changed = true;
    }
    for (const crd of result.crds) if (await keepLive(api, crd, dryRun)) result.changed = true;
    return result;
  } catch (error) {
    return { ...result, failure: messageOf(error) };
  }
}

async function keepLive(api: Api, name: string, dryRun: boolean): Promise<boolean> {
  const live = await findCrd(api, name);
  if (!live || live.metadata.annotations?.[HELM_RESOURCE_POLICY] === 'keep') return false;
  const body = { metadata: { annotations: { [HELM_RESOURCE_POLICY]: 'keep' } } };
  if (!dryRun) await api.text({ method: 'PATCH', path: crdPath(name), body, contentType: MERGE_PATCH });
  return true;
}
