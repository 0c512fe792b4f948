import type { Api } from '../client/api.ts';
import type { ReleaseName } from '../kube/ownership.ts';
import { fluxOwnerOf } from './contents.ts';
import { compareNumbered } from './numbered.ts';
import { decodeRelease, encodeRelease, type Release } from './release.ts';
import { getHelmSecret, listHelmRecords, patchHelmSecret } from './storage.ts';

export interface Revision extends ReleaseName {
  revision: number;
  status: string;
  secret: string;
  /** When Helm stored it. */
  created?: string;
}

export interface History extends ReleaseName {
  /** What an uninstall reads. */
  latest: Revision;
  /** What an upgrade starts from. */
  deployed?: Revision;
  revisions: Revision[];
}

export interface StoredRelease {
  release: Release;
  /** Rejects with 409 if Helm has written the revision since it was read. */
  save(release: Release): Promise<void>;
}

/** The releases that Helm's Secret driver holds, in one namespace or in all, found without reading any of them. */
export async function listReleases(api: Api, namespace?: string): Promise<History[]> {
  const histories = new Map<string, History>();
  for (const metadata of await listHelmRecords(api, 'secrets', namespace)) {
    const { name, version, status = '' } = metadata.labels ?? {};
    if (!name || !version) continue;
    const id = { name, namespace: metadata.namespace ?? '' };
    const found = {
      ...id,
      revision: Number(version),
      status,
      secret: metadata.name,
      created: metadata.creationTimestamp,
    };
    const key = `${id.namespace}/${name}`;
    histories.set(key, withRevision(histories.get(key) ?? { ...id, latest: found, revisions: [] }, found));
  }
  return [...histories.values()];
}

/**
 * Finds a release that is not stored in the namespace by which it is known. Flux stores one where its HelmRelease
 * says, which need be neither the HelmRelease's own namespace nor the one that the release's objects name.
 */
export async function findStoredElsewhere(api: Api, { name, namespace }: ReleaseName): Promise<History[]> {
  const found: History[] = [];
  for (const history of await listReleases(api)) {
    if (history.name !== name || history.namespace === namespace) continue;
    const { release } = await readRevision(api, history.latest);
    if (release.namespace === namespace || fluxOwnerOf(release)?.namespace === namespace) found.push(history);
  }
  return found;
}

function withRevision(history: History, found: Revision): History {
  const later = (other?: Revision): Revision => (other && other.revision > found.revision ? other : found);
  const deployed = found.status === 'deployed' ? later(history.deployed) : history.deployed;
  return { ...history, latest: later(history.latest), deployed, revisions: [...history.revisions, found] };
}

export async function readRevision(api: Api, revision: Revision): Promise<StoredRelease> {
  const secret = await getHelmSecret(api, revision.namespace, revision.secret);
  return {
    release: await decodeRelease(secret),
    save: async (release) => patchHelmSecret(api, secret.metadata, await encodeRelease(release)),
  };
}

/** The contents of the two revisions that Helm still acts on. They are usually one. */
export async function readCurrent(api: Api, history: History): Promise<{ latest: Release; deployed: Release }> {
  const { release: latest } = await readRevision(api, history.latest);
  if (!history.deployed || history.deployed === history.latest) return { latest, deployed: latest };
  return { latest, deployed: (await readRevision(api, history.deployed)).release };
}

/** Whether an earlier revision had a later chart than this one, as after a rollback. It reads them all. */
export async function wasDowngraded(api: Api, history: History, { chart }: Release): Promise<boolean> {
  const { revision: current } = history.deployed ?? history.latest;
  for (const earlier of history.revisions.filter(({ revision }) => revision < current)) {
    const { release } = await readRevision(api, earlier);
    if (compareNumbered(release.chart?.metadata?.version, chart?.metadata?.version) > 0) return true;
  }
  return false;
}
