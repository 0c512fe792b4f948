import { type Api, MERGE_PATCH } from '../cluster/api.ts';
import { listPages } from '../cluster/list.ts';
import { type ApiPath, apiPath, corePath, subPath } from '../cluster/paths.ts';
import type { ReleaseName } from '../kube/ownership.ts';
import { decodeRelease, encodeRelease, type Release, type Secret } from './release.ts';

export interface Revision extends ReleaseName {
  revision: number;
  status: string;
  secret: string;
}

export interface History extends ReleaseName {
  /** What an uninstall reads. */
  latest: Revision;
  /** What an upgrade starts from. */
  deployed?: Revision;
}

export interface StoredRelease {
  release: Release;
  /** Rejects with 409 if Helm has written the revision since it was read. */
  save(release: Release): Promise<void>;
}

/** The releases that Helm's Secret driver holds, in one namespace or in all, found without reading any of them. */
export async function listReleases(api: Api, namespace?: string): Promise<History[]> {
  const path = namespace ? corePath(namespace, 'secrets') : apiPath`/api/v1/secrets`;
  const histories = new Map<string, History>();
  for await (const { objects } of listPages(api, path, {
    metadataOnly: true,
    query: { labelSelector: 'owner=helm' },
  })) {
    for (const { metadata } of objects) {
      const { name, version, status = '' } = metadata.labels ?? {};
      if (!name || !version) continue;
      const id = { name, namespace: metadata.namespace ?? '' };
      const found = { ...id, revision: Number(version), status, secret: metadata.name };
      const key = `${id.namespace}/${name}`;
      histories.set(key, withRevision(histories.get(key) ?? { ...id, latest: found }, found));
    }
  }
  return [...histories.values()];
}

function withRevision(history: History, found: Revision): History {
  const later = (other?: Revision): Revision => (other && other.revision > found.revision ? other : found);
  const deployed = found.status === 'deployed' ? later(history.deployed) : history.deployed;
  return { ...history, latest: later(history.latest), deployed };
}

export async function readRevision(api: Api, revision: Revision): Promise<StoredRelease> {
  const path: ApiPath = subPath(corePath(revision.namespace, 'secrets'), revision.secret);
  const secret = await api.json<Secret>({ path });
  return {
    release: await decodeRelease(secret),
    async save(release): Promise<void> {
      const metadata = { resourceVersion: secret.metadata.resourceVersion };
      const body = { metadata, data: { release: await encodeRelease(release) } };
      await api.text({ method: 'PATCH', path, body, contentType: MERGE_PATCH });
    },
  };
}
