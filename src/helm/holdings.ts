import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { type ReleaseName, releaseTitle } from '../kube/ownership.ts';
import type { Crd } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { templatedObjects } from './contents.ts';
import type { Release } from './release.ts';
import { listReleases, readCurrent } from './store.ts';

/**
 * A type of object in a release's manifest. Helm reads the stored manifest at that version on every upgrade and
 * uninstall, and can do neither once the version is not served.
 */
export interface Holding {
  release: ReleaseName;
  group: string;
  version: string;
  kind: string;
}

export interface Holdings {
  holdings: Holding[];
  /** A sentence for whatever could not be read, and may hold more. */
  unread: string[];
}

/** What all of the cluster's releases hold. It reads each release, so call it once, and only when a version goes. */
export async function readHoldings(api: Api): Promise<Holdings> {
  const result: Holdings = { holdings: [], unread: [] };
  const histories = await listReleases(api).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    result.unread.push('Secrets may not be listed, so Helm releases were not looked at');
    return [];
  });
  for (const history of histories.filter(({ latest }) => latest.status !== 'uninstalled')) {
    try {
      result.holdings.push(...holdingsOf(history, Object.values(await readCurrent(api, history))));
    } catch (error) {
      result.unread.push(`Helm release ${releaseTitle(history)} could not be read: ${messageOf(error)}`);
    }
  }
  return result;
}

/** The types in these revisions of one release, each once. The core group is left out, since no CRD is in it. */
export function holdingsOf({ name, namespace }: ReleaseName, revisions: Release[]): Holding[] {
  const documents = [...new Set(revisions)].flatMap(templatedObjects);
  const types = new Set(documents.map(({ object }) => `${object.apiVersion}/${object.kind}`));
  return [...types].flatMap((type) => {
    const [group = '', version = '', kind] = type.split('/');
    return kind ? { release: { name, namespace }, group, version, kind } : [];
  });
}

export function isHoldingOf({ spec }: Crd, { group, kind }: Holding): boolean {
  return spec.group === group && spec.names.kind === kind;
}
