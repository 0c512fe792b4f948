import pMap from 'p-map';
import { ownerFinder } from '../../cluster/owners.ts';
import { command } from '../../kube/command.ts';
import type { ObjectMeta, OwnerReference } from '../../kube/types.ts';
import { CONCURRENCY } from '../../util/progress.ts';
import type { ClusterCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';

interface Link {
  crd: ObjectMeta;
  reference: OwnerReference;
  index: number;
}

export const ownerReferences: ClusterCheck = {
  subject: 'owner references',
  async run({ api, crds, note }): Promise<AuditFinding[]> {
    const find = ownerFinder(api);
    const links = crds.flatMap(({ metadata }) =>
      (metadata.ownerReferences ?? []).map((reference, index): Link => ({ crd: metadata, reference, index })),
    );
    const inspect = async (link: Link): Promise<AuditFinding[]> => {
      const { crd, reference } = link;
      const owner = await find(reference);
      const name = `${reference.kind} ${reference.name}`;
      if (owner === 'unknown') {
        note(`${name}, which owns a CRD, could not be looked up`);
        return [];
      }
      const detach = { crd: crd.name, command: removalOf(link) };
      if (owner === 'absent' || owner.uid !== reference.uid) {
        const message = `its owner ${name} is gone, and the garbage collector deletes a CRD that has no owner left`;
        return [{ id: 'owner-gone', message, fix: 'To keep the CRD, remove the reference', ...detach }];
      }
      // An owner that is deleted in the foreground stays until every dependent that blocks it has gone.
      const isWaiting = owner.terminating && owner.finalizers.includes('foregroundDeletion');
      if (!isWaiting || !reference.blockOwnerDeletion || crd.deletionTimestamp) return [];
      const message = `its owner ${name} hangs in foreground deletion until this CRD goes, and the garbage collector keeps trying to delete it`;
      const fix = 'To keep the CRD and let the owner go, remove the reference';
      return [{ id: 'owner-stuck', message, fix, ...detach }];
    };
    return (await pMap(links, inspect, { concurrency: CONCURRENCY })).flat();
  },
};

function removalOf({ crd, reference, index }: Link): string {
  const path = `/metadata/ownerReferences/${index}`;
  const patch = [
    { op: 'test', path: `${path}/uid`, value: reference.uid },
    { op: 'remove', path },
  ];
  return command('kubectl', 'patch', 'crd', crd.name, '--type=json', '-p', JSON.stringify(patch));
}
