import { text } from 'node:stream/consumers';
import { type Api, MERGE_PATCH } from '../../../cluster/api.ts';
import { ApiError } from '../../../cluster/errors.ts';
import { lacksPermission } from '../../../cluster/failures.ts';
import { GUARD_UNREACHABLE } from '../../../cluster/install.ts';
import { crdPath } from '../../../cluster/paths.ts';
import { APPROVAL_ANNOTATION } from '../../../kube/names.ts';
import { command } from '../../../kube/text.ts';
import type { Cluster, ClusterCheck, Finding } from '../check.ts';

export const GUARD_NOT_ANSWERING = 'guard-not-answering';

/** The webhook refuses this under any policy, so its objection proves that it answers, also where it fails open. */
const OVERLONG_APPROVAL = `update.${'0'.repeat(24)}.9999-01-01T00:00:00Z`;
const OBJECTION = '[approval-refused]';
/** A webhook that hangs and fails open holds each probe for its whole timeout. */
const MAX_PROBES = 10;

export const guardDown: ClusterCheck = {
  subject: "crd-keeper's webhook",
  async run(cluster): Promise<Finding[]> {
    const { install } = cluster.guard;
    if (install === 'unknown') throw new Error('the permission to list validatingwebhookconfigurations is missing');
    if (install === 'absent') {
      const fix = 'Install it from manifests/install.yaml or the Helm chart';
      return [{ id: 'guard-missing', message: "crd-keeper's webhook is not installed, so no CRD is protected", fix }];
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
        id: GUARD_NOT_ANSWERING,
        message: `crd-keeper's webhook is registered but does not answer: ${cause}`,
        fix: 'Look at its pods',
        command: command('kubectl', 'logs', '-n', install.namespace, `deployment/${install.name}`),
      },
    ];
  },
};

export const policyInvalid: ClusterCheck = {
  subject: 'the policy',
  run({ guard: { install, problem }, note }): Finding[] {
    if (typeof install !== 'object' || !problem) return [];
    if (problem.kind === 'invalid') {
      return [{ id: 'policy-invalid', message: problem.text, fix: 'Correct it: the webhook ignores it until then' }];
    }
    note(`the policy is not known, because ${problem.text}`);
    return [];
  },
};

/** Tries CRDs of different groups, since a match condition may exempt some. */
async function whyNoAnswer({ api, crds, note }: Cluster, probes: number): Promise<string | undefined> {
  const names = [...new Map(crds.map(({ spec, metadata }) => [spec.group, metadata.name])).values()].slice(0, probes);
  if (names.length === 0) {
    note('there is no CRD with which to test whether the webhook answers');
    return undefined;
  }
  try {
    for (const name of names) if ((await probe(api, name)).includes(OBJECTION)) return undefined;
    return `a dry run on ${names.join(', ')} went through unchecked`;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.message.includes(OBJECTION)) return undefined;
    if (GUARD_UNREACHABLE.test(error.message)) return error.message;
    if (!lacksPermission(error)) throw error;
    note('whether the webhook answers was not tested, because that takes the permission to patch CRDs (as a dry run)');
    return undefined;
  }
}

/** Returns the warnings, which carry the objection in warn mode. */
async function probe(api: Api, name: string): Promise<string> {
  const response = await api.stream({
    method: 'PATCH',
    path: crdPath(name),
    contentType: MERGE_PATCH,
    query: { dryRun: 'All' },
    body: { metadata: { annotations: { [APPROVAL_ANNOTATION]: OVERLONG_APPROVAL } } },
  });
  await text(response);
  return response.headers.warning ?? '';
}
