import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { listHelmRecords } from '../../helm/storage.ts';
import { findStoredElsewhere } from '../../helm/store.ts';
import { command } from '../../kube/command.ts';
import { fluxOwner, helmOwner, type ReleaseName, releaseTitle } from '../../kube/ownership.ts';
import type { Crd } from '../../kube/types.ts';
import { CONCURRENCY } from '../../util/progress.ts';
import type { Cluster, ClusterCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';

export const helmReleaseGone: ClusterCheck = {
  subject: 'Helm releases that own CRDs',
  async run(cluster): Promise<AuditFinding[]> {
    const lookups = new Map<string, Promise<boolean>>();
    const inspect = async ({ metadata }: Crd): Promise<AuditFinding[]> => {
      const release = helmOwner(metadata);
      if (!release) return [];
      const title = releaseTitle(release);
      const flux = fluxOwner(metadata);
      const key = `${title} ${flux?.namespace}`;
      if (!lookups.has(key)) lookups.set(key, isGone(cluster, release, flux));
      if (!(await lookups.get(key))) return [];
      return [
        {
          id: 'owner-gone',
          crd: metadata.name,
          message: `its Helm release ${title} is gone, so nothing upgrades it`,
          fix: `Install the chart again, as ${release.name} or under another name with --take-ownership, or see what a delete would destroy`,
          command: command('crd-keeper', 'check', '--delete', metadata.name),
          commandForAll: (crds) => command('crd-keeper', 'check', '--delete', ...crds),
        },
      ];
    };
    return (await pMap(cluster.crds, inspect, { concurrency: CONCURRENCY })).flat();
  },
};

/** `flux` is the HelmRelease that made the release, which Flux may store in any namespace. */
async function isGone({ api, note }: Cluster, release: ReleaseName, flux?: ReleaseName): Promise<boolean> {
  try {
    if (await isStoredIn(api, release)) return false;
    if (flux && (await isStoredIn(api, { ...release, namespace: flux.namespace }))) return false;
    const elsewhere = await findStoredElsewhere(api, release).catch((error: unknown) => {
      // Helm itself stores a release in its own namespace, so without Flux the answer is known well enough.
      if (flux || !hasCode(error, 403)) throw error;
      return [];
    });
    return elsewhere.every(({ latest }) => latest.status === 'uninstalled');
  } catch (error) {
    // Few who may audit may also list Secrets.
    if (!hasCode(error, 403)) throw error;
    note(`Secrets may not be listed, so Helm release ${releaseTitle(release)} was not looked up`);
    return false;
  }
}

async function isStoredIn(api: Api, { namespace, name }: ReleaseName): Promise<boolean> {
  // An annotation may hold any text.
  if (!/^[-a-z0-9]+$/.test(namespace)) return false;
  for (const driver of ['secrets', 'configmaps'] as const) {
    const revisions = (await listHelmRecords(api, driver, namespace)).filter(({ labels }) => labels?.name === name);
    if (revisions.some(({ labels }) => !['uninstalled', 'superseded'].includes(labels?.status ?? ''))) return true;
  }
  return false;
}
