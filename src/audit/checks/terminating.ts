import { command } from '../../kube/command.ts';
import { CLEANUP_FINALIZER, servedVersions } from '../../kube/crd.ts';
import type { Crd } from '../../kube/types.ts';
import type { Cluster, CrdCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';
import { tally } from '../tally.ts';

export const stuckTerminating: CrdCheck = {
  subject: 'what holds its deletion',
  async run(crd, cluster): Promise<AuditFinding[]> {
    const { name, deletionTimestamp } = crd.metadata;
    if (!deletionTimestamp) return [];
    return [
      {
        id: 'stuck-terminating',
        message: `it has been Terminating since ${deletionTimestamp}, held by ${await holders(crd, cluster)}`,
        fix: "To finish the deletion, run the finalizers' controller. To take it back, stop that controller, and then",
        command: command('crd-keeper', 'rescue', name, '--to', './backup'),
      },
    ];
  },
};

async function holders(crd: Crd, { api }: Cluster): Promise<string> {
  const own = (crd.metadata.finalizers ?? []).filter((finalizer) => finalizer !== CLEANUP_FINALIZER);
  const onObjects =
    servedVersions(crd).length > 0 &&
    (await tally(api, crd, ({ metadata }) => metadata.finalizers ?? []).then(
      (finalizers) => finalizers && `finalizers on its objects: ${finalizers}`,
      (error) => `objects that cannot be read: ${error.message}`,
    ));
  const causes = [onObjects, own.length > 0 && `its own finalizers: ${own.join(', ')}`].filter(Boolean);
  return causes.join('; and ') || "the API server's cleanup of its objects";
}
