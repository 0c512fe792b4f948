import { type Api, connect } from '../../client/api.ts';
import { poll } from '../../client/poll.ts';
import { applyCrd } from '../../cluster/crd-manifests.ts';
import { deleteCrd } from '../../cluster/crds.ts';
import { probeServer } from '../../cluster/probe.ts';
import { waitUntilServed } from '../../cluster/serving.ts';
import { whyUnreachable } from '../../cluster/unreachable.ts';
import type { Crd } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { EXIT } from '../../util/exit.ts';
import type { ClusterFlags } from '../shared/flags.ts';
import { finish, type Line, noteLines } from '../shared/output.ts';

/** A Service leads to a replica a moment after that has become ready. */
const PATIENCE_MS = 5000;
const RETRY_MS = 500;

/** The chart's roles name this CRD. */
const PROBE_NAME = 'selftests.crd-keeper.internal';
const PROBE_CRD: Crd = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: PROBE_NAME },
  spec: {
    group: 'crd-keeper.internal',
    scope: 'Cluster',
    names: { plural: 'selftests', kind: 'SelfTest' },
    versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
  },
};

const UNCHECKED =
  'a change went through unchecked. Either the webhook configuration is missing, or a match condition exempts ' +
  `${PROBE_NAME}, or the call failed and webhook.failurePolicy is Ignore`;

export async function runSelfTest(flags: ClusterFlags): Promise<void> {
  const api = connect(flags);
  // RBAC can limit a create to one name only if it is an apply.
  await applyCrd(api, PROBE_CRD);
  await waitUntilServed(api, [PROBE_NAME]);
  const problem = await routeProblem(api);
  const cause = problem && (await whyUnreachable(api, problem));
  const notes = await removeProbeCrd(api);
  const verdict: Line = problem
    ? { text: `The API server does not reach crd-keeper: ${problem}`, tone: 'bad' }
    : { text: 'The API server reaches crd-keeper, and trusts its certificate.', tone: 'good' };
  finish(flags, {
    kind: 'SelfTestResult',
    data: { reached: !problem, problem, cause, notes },
    lines: [verdict, ...(cause ? [cause] : []), ...noteLines(notes)],
    exitCode: problem ? EXIT.found : EXIT.ok,
  });
}

async function routeProblem(api: Api): Promise<string | undefined> {
  let problem: string | undefined;
  for await (const _ of poll({ everyMs: RETRY_MS, patienceMs: PATIENCE_MS })) {
    const result = await probeServer(api, PROBE_NAME);
    if (result.outcome === 'answered') return undefined;
    problem = result.outcome === 'unreachable' ? result.cause : UNCHECKED;
  }
  return problem;
}

/** Returns a note if the CRD has to stay, as it does under `protectEmpty` or while the server cannot be reached. */
async function removeProbeCrd(api: Api): Promise<string[]> {
  try {
    // A dry run first, because a real denial would set off an alert.
    await deleteCrd(api, PROBE_NAME, { dryRun: true });
    await deleteCrd(api, PROBE_NAME);
    return [];
  } catch (error) {
    const [cause] = messageOf(error).split('\n');
    return [`the empty CRD ${PROBE_NAME} stays, and the next test will use it again: ${cause}`];
  }
}
