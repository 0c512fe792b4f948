import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { releaseTitle } from '../kube/ownership.ts';
import { type Keeping, keepCrds } from './keep.ts';
import { findStoredElsewhere, listReleases, type Revision } from './store.ts';

export const ONLY_SECRETS = "only Helm's Secret storage driver is supported";

/** One release by its name, or else all. */
export interface ReleaseChoice {
  name?: string;
  namespace?: string;
}

/** The latest revision of each chosen release. */
export async function chooseReleases(api: Api, { name, namespace }: ReleaseChoice): Promise<Revision[]> {
  const driver = process.env.HELM_DRIVER ?? '';
  if (!['', 'secret', 'secrets'].includes(driver)) throw new Error(`HELM_DRIVER is ${driver}, and ${ONLY_SECRETS}`);
  if (name) return [await findNamed(api, name, namespace ?? api.namespace ?? 'default')];
  const histories = await listReleases(api, namespace);
  return histories.map(({ latest }) => latest).filter(({ status }) => status !== 'uninstalled');
}

/** A release of Flux's is edited only if the user has named it. */
export function keepEach(
  api: Api,
  revisions: Revision[],
  { name }: ReleaseChoice,
  dryRun: boolean,
): Promise<Keeping[]> {
  return pMap(revisions, (revision) => keepCrds(api, revision, { dryRun, editFlux: Boolean(name) }), {
    concurrency: 1,
  });
}

async function findNamed(api: Api, name: string, namespace: string): Promise<Revision> {
  const here = (await listReleases(api, namespace)).find((history) => history.name === name);
  if (here) return here.latest;
  const missing = `namespace ${namespace} has no Helm release ${name}`;
  const [found, ...others] = await findStoredElsewhere(api, { name, namespace }).catch((error) => {
    if (!hasCode(error, 403)) throw error;
    throw new Error(
      `${missing}, and other namespaces may not be searched: if Flux stores it in one, name that with -n`,
    );
  });
  if (!found) throw new Error(`${missing}; ${ONLY_SECRETS}`);
  if (others.length > 0)
    throw new Error(`${missing}: choose with -n from ${[found, ...others].map(releaseTitle).join(', ')}`);
  return found.latest;
}
