import { lacksPermission } from '../../cluster/failures.ts';
import { probeServer } from '../../cluster/probe.ts';
import { command } from '../../kube/text.ts';
import type { Cluster, ClusterCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';

/** A server that hangs holds each probe for the whole timeout of a webhook that fails open. */
const MAX_PROBES = 10;

export const guardDown: ClusterCheck = {
  subject: "crd-keeper's server",
  async run(cluster): Promise<AuditFinding[]> {
    const { install } = cluster.guard;
    if (install === 'unknown') throw new Error('the permission to list validatingwebhookconfigurations is missing');
    if (install === 'absent') {
      const fix = 'Install it from manifests/install.yaml or the Helm chart';
      return [{ id: 'guard-missing', message: 'crd-keeper is not installed, so no CRD is protected', fix }];
    }
    const isNarrowed = install.conditions.length > 0;
    if (isNarrowed)
      cluster.note(
        `what the webhook's match conditions (${install.conditions.join(', ')}) exempt is not protected, whatever the table says`,
      );
    const cause = install.hasCaBundle
      ? await whyNoAnswer(cluster, isNarrowed ? MAX_PROBES : 1)
      : 'it has no caBundle yet';
    if (!cause) return [];
    return [
      {
        id: 'guard-not-answering',
        message: `crd-keeper is registered but its server does not answer: ${cause}`,
        fix: 'Look at its pods',
        command: command('kubectl', 'logs', '-n', install.namespace, `deployment/${install.name}`),
      },
    ];
  },
};

export const policyInvalid: ClusterCheck = {
  subject: 'the policy',
  run({ guard: { install, problem }, note }): AuditFinding[] {
    if (typeof install !== 'object' || !problem) return [];
    if (problem.kind === 'invalid') {
      return [{ id: 'policy-invalid', message: problem.text, fix: 'Correct it: the server ignores it until then' }];
    }
    note(`the policy is not known, because ${problem.text}`);
    return [];
  },
};

/** Tries CRDs of different groups, since a match condition may exempt some. */
async function whyNoAnswer({ api, everyCrd, note }: Cluster, probes: number): Promise<string | undefined> {
  const names = [...new Map(everyCrd.map(({ spec, metadata }) => [spec.group, metadata.name])).values()].slice(
    0,
    probes,
  );
  if (names.length === 0) {
    note('there is no CRD with which to test whether the server answers');
    return undefined;
  }
  try {
    for (const name of names) {
      const result = await probeServer(api, name);
      if (result.outcome === 'answered') return undefined;
      if (result.outcome === 'unreachable') return result.cause;
    }
    return `a dry run on ${names.join(', ')} went through unchecked`;
  } catch (error) {
    if (!lacksPermission(error)) throw error;
    note('whether the server answers was not tested, because that takes the permission to patch CRDs (as a dry run)');
    return undefined;
  }
}
