import pMap from 'p-map';
import type { Api } from '../../../cluster/api.ts';
import { hasCode } from '../../../cluster/errors.ts';
import { ownerFinder } from '../../../cluster/find-owner.ts';
import { type List, METADATA_LIST } from '../../../cluster/list.ts';
import { corePath } from '../../../cluster/paths.ts';
import { helmOwner, type ReleaseName } from '../../../kube/ownership.ts';
import { command } from '../../../kube/text.ts';
import type { Crd } from '../../../kube/types.ts';
import { CONCURRENCY } from '../../../util/progress.ts';
import type { ClusterCheck, Finding } from '../check.ts';

const ID = 'owner-gone';

export const ownerReferenceGone: ClusterCheck = {
  subject: 'owner references',
  async run({ api, crds, note }): Promise<Finding[]> {
    const find = ownerFinder(api);
    const references = crds.flatMap(({ metadata }) =>
      (metadata.ownerReferences ?? []).map((reference, index) => ({ crd: metadata.name, reference, index })),
    );
    const inspect = async ({ crd, reference, index }: (typeof references)[number]): Promise<Finding[]> => {
      const owner = await find(reference);
      const name = `${reference.kind} ${reference.name}`;
      if (owner === 'unknown') note(`${name}, which owns a CRD, could not be looked up`);
      if (owner === 'unknown' || (owner !== 'absent' && owner.uid === reference.uid)) return [];
      const path = `/metadata/ownerReferences/${index}`;
      const patch = [
        { op: 'test', path: `${path}/uid`, value: reference.uid },
        { op: 'remove', path },
      ];
      return [
        {
          id: ID,
          crd,
          message: `its owner ${name} is gone, and the garbage collector deletes a CRD that has no owner left`,
          fix: 'To keep the CRD, remove the reference',
          command: command('kubectl', 'patch', 'crd', crd, '--type=json', '-p', JSON.stringify(patch)),
        },
      ];
    };
    return (await pMap(references, inspect, { concurrency: CONCURRENCY })).flat();
  },
};

export const helmReleaseGone: ClusterCheck = {
  subject: 'Helm releases that own CRDs',
  async run({ api, crds, note }): Promise<Finding[]> {
    const lookups = new Map<string, Promise<boolean>>();
    const inspect = async ({ metadata }: Crd): Promise<Finding[]> => {
      const release = helmOwner(metadata);
      if (!release) return [];
      const name = `${release.namespace}/${release.name}`;
      const lookup =
        lookups.get(name) ??
        isStored(api, release).catch((error) => {
          // Few who may audit may also list Secrets.
          if (!hasCode(error, 403)) throw error;
          note(`Secrets may not be listed in ${release.namespace}, so its Helm releases were not looked up`);
          return true;
        });
      lookups.set(name, lookup);
      if (await lookup) return [];
      return [
        {
          id: ID,
          crd: metadata.name,
          message: `its Helm release ${name} is gone, so nothing upgrades it`,
          fix: 'Install the chart under that name again, which adopts the CRD, or see what deleting it would destroy',
          command: command('crd-keeper', 'check', '--delete', metadata.name),
        },
      ];
    };
    return (await pMap(crds, inspect, { concurrency: CONCURRENCY })).flat();
  },
};

async function isStored(api: Api, { namespace, name }: ReleaseName): Promise<boolean> {
  // Anything else is no release name, and would be read as part of the selector.
  if (!/^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$/.test(name) || !/^[-a-z0-9]+$/.test(namespace)) return false;
  const query = { labelSelector: `owner=helm,name=${name},status!=uninstalled,status!=superseded`, limit: 1 };
  for (const driver of ['secrets', 'configmaps']) {
    const { items } = await api.json<List<object>>({ path: corePath(namespace, driver), query, accept: METADATA_LIST });
    if (items?.length) return true;
  }
  return false;
}
