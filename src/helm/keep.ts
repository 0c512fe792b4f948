import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { findCrd, patchCrd } from '../cluster/crds.ts';
import { conversionService } from '../kube/crd.ts';
import { fluxOwner, HELM_RESOURCE_POLICY, type ReleaseName, releaseTitle } from '../kube/ownership.ts';
import type { Crd, ObjectMeta } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { CONCURRENCY } from '../util/progress.ts';
import { fluxOwnerOf, metadataOf, templatedCrds, templatedServices } from './contents.ts';
import { isKept, keptManifest } from './keep-manifest.ts';
import type { Release } from './release.ts';
import { type Revision, readRevision } from './store.ts';

export interface Keeping extends ReleaseName {
  revision: number;
  /** The CRDs in the release's manifest. */
  crds: string[];
  /** Whether the stored release or a live CRD lacked `keep`, and has it now. */
  changed: boolean;
  /** The kept CRDs that convert through a Service which an uninstall deletes, by that Service's `namespace/name`. */
  conversionServices: Map<string, string[]>;
  /** An uninstall has failed halfway. */
  uninstalling: boolean;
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
  const uninstalling = status === 'uninstalling';
  const result: Keeping = {
    name,
    namespace,
    revision,
    crds: [],
    changed: false,
    conversionServices: new Map(),
    uninstalling,
  };
  try {
    const { release, save } = await readRevision(api, stored);
    const templated = templatedCrds(release).map(metadataOf);
    result.crds = templated.map((metadata) => metadata.name);
    const crds = await liveCrds(api, result.crds);
    const live = crds.map(({ metadata }) => metadata);
    result.conversionServices = doomedServices(release, release.namespace ?? namespace, crds);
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

async function liveCrds(api: Api, names: string[]): Promise<Crd[]> {
  // Schemas are most of a CRD's size.
  const find = async (name: string): Promise<Crd[]> => {
    const crd = await findCrd(api, name);
    return crd ? [{ ...crd, spec: { ...crd.spec, versions: [] } }] : [];
  };
  return (await pMap(names, find, { concurrency: CONCURRENCY })).flat();
}

function doomedServices(release: Release, namespace: string, crds: Crd[]): Keeping['conversionServices'] {
  const deleted = templatedServices(release)
    .map(metadataOf)
    .filter((metadata) => !isKept(metadata));
  const users = deleted.map(({ name, namespace: own }): [string, string[]] => {
    const place = own || namespace;
    const uses = (crd: Crd): boolean =>
      conversionService(crd)?.name === name && conversionService(crd)?.namespace === place;
    return [`${place}/${name}`, crds.filter(uses).map(({ metadata }) => metadata.name)];
  });
  return new Map(users.filter(([, names]) => names.length > 0));
}

async function markLive(api: Api, crds: ObjectMeta[]): Promise<void> {
  for (const { name } of crds)
    await patchCrd(api, name, { metadata: { annotations: { [HELM_RESOURCE_POLICY]: 'keep' } } });
}
