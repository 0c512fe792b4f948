import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { findCrd, patchCrd } from '../cluster/crds.ts';
import { fluxOwner, HELM_RESOURCE_POLICY, type ReleaseName, releaseTitle } from '../kube/ownership.ts';
import type { ObjectMeta } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { CONCURRENCY } from '../util/progress.ts';
import { fluxOwnerOf, metadataOf, templatedCrds } from './contents.ts';
import { isKept, keptManifest } from './keep-manifest.ts';
import { type Revision, readRevision } from './store.ts';

export interface Keeping extends ReleaseName {
  revision: number;
  /** The CRDs in the release's manifest. */
  crds: string[];
  /** Whether the stored release or a live CRD lacked `keep`, and has it now. */
  changed: boolean;
  /** The HelmRelease, as `namespace/name`, if Flux manages the release and its manifest lacked `keep`. */
  flux?: string;
  /** It was left alone, because Flux manages it. */
  skipped?: true;
  failure?: string;
}

export interface KeepOptions {
  dryRun: boolean;
  /** Flux takes an edit of its stored release for tampering: it drops the history, and upgrades the release. */
  editFlux: boolean;
}

/** Marks a release's CRDs to be kept: in its stored manifest, for an uninstall, and on the live CRDs, for an upgrade. */
export async function keepCrds(api: Api, stored: Revision, { dryRun, editFlux }: KeepOptions): Promise<Keeping> {
  const { name, namespace, revision, status } = stored;
  const result: Keeping = { name, namespace, revision, crds: [], changed: false };
  try {
    const { release, save } = await readRevision(api, stored);
    const templated = templatedCrds(release).map(metadataOf);
    result.crds = templated.map((metadata) => metadata.name);
    const live = await liveMetadata(api, result.crds);
    if (!templated.every(isKept)) {
      const flux = fluxOwnerOf(release) ?? live.map(fluxOwner).find(Boolean);
      result.flux = flux && releaseTitle(flux);
      if (flux && !editFlux) return { ...result, skipped: true };
      // Helm would write its own copy over ours when it finishes.
      if (status.startsWith('pending-')) throw new Error(`it is ${status}: run this again when Helm has finished`);
      const manifest = keptManifest(release);
      if (!dryRun) await save({ ...release, manifest });
      result.changed = true;
    }
    const unmarked = live.filter(({ annotations }) => annotations?.[HELM_RESOURCE_POLICY] !== 'keep');
    if (!dryRun) await markLive(api, unmarked);
    return { ...result, changed: result.changed || unmarked.length > 0 };
  } catch (error) {
    return { ...result, failure: messageOf(error) };
  }
}

async function liveMetadata(api: Api, names: string[]): Promise<ObjectMeta[]> {
  const found = await pMap(names, async (name) => (await findCrd(api, name))?.metadata, { concurrency: CONCURRENCY });
  return found.filter((metadata) => metadata !== undefined);
}

async function markLive(api: Api, crds: ObjectMeta[]): Promise<void> {
  for (const { name } of crds)
    await patchCrd(api, name, { metadata: { annotations: { [HELM_RESOURCE_POLICY]: 'keep' } } });
}
