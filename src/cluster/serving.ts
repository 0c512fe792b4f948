import { createHash } from 'node:crypto';
import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { apiPath } from '../client/paths.ts';
import { poll } from '../client/poll.ts';
import { hasCondition, servedVersions, storageVersion } from '../kube/crd.ts';
import type { Crd } from '../kube/types.ts';
import { requireCrd } from './crds.ts';

const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json';
const PATIENCE_MS = 120_000;
const POLL_MS = 100;

interface ResourceList {
  resources?: { name: string; storageVersionHash?: string }[];
}

interface Groups {
  /** Absent on a server too old for aggregated discovery. */
  items?: { metadata: { name: string }; versions?: { version: string; resources?: { resource: string }[] }[] }[];
}

/** Returns once each CRD is established, and both forms of discovery list it at every served version. */
export async function waitUntilServed(api: Api, names: string[]): Promise<void> {
  let groups: Groups = { items: [] };
  const obstacleTo = async (name: string): Promise<string | undefined> => {
    const crd = await requireCrd(api, name);
    refuseNameConflict(crd);
    if (!hasCondition(crd, 'Established')) return `${name} is not established`;
    if (!isListed(groups, crd)) groups = await api.json({ path: apiPath`/apis`, accept: AGGREGATED });
    return isListed(groups, crd) && (await isDiscovered(api, crd)) ? undefined : `discovery does not list ${name}`;
  };
  for (const name of names) {
    let obstacle: string | undefined;
    for await (const _ of poll({ everyMs: POLL_MS, patienceMs: PATIENCE_MS })) {
      obstacle = await obstacleTo(name);
      if (!obstacle) break;
    }
    if (obstacle) throw new Error(`after ${PATIENCE_MS / 1000} s, ${obstacle}`);
  }
}

function refuseNameConflict(crd: Crd): void {
  const refusal = crd.status?.conditions?.find(({ type, status }) => type === 'NamesAccepted' && status === 'False');
  if (refusal && !hasCondition(crd, 'Established')) {
    throw new Error(`${crd.metadata.name} cannot be established: ${refusal.message}`);
  }
}

function isListed({ items }: Groups, crd: Crd): boolean {
  if (!items) return true;
  const versions = items.find(({ metadata }) => metadata.name === crd.spec.group)?.versions ?? [];
  return servedVersions(crd).every((name) =>
    versions.some(
      ({ version, resources }) =>
        version === name && resources?.some(({ resource }) => resource === crd.spec.names.plural),
    ),
  );
}

/** The hash shows that discovery has the current storage version. Writes may take it up a moment later. */
async function isDiscovered(api: Api, crd: Crd): Promise<boolean> {
  const { group, names } = crd.spec;
  const digest = createHash('sha256').update(`${group}/${storageVersion(crd)}/${names.kind}`);
  const hash = digest.digest().toString('base64', 0, 8);
  try {
    for (const version of servedVersions(crd)) {
      const { resources } = await api.json<ResourceList>({ path: apiPath`/apis/${group}/${version}` });
      const resource = resources?.find(({ name }) => name === names.plural);
      if (!resource || (resource.storageVersionHash ?? hash) !== hash) return false;
    }
    return true;
  } catch (error) {
    if (hasCode(error, 404, 503)) return false;
    throw error;
  }
}
