import type { Api } from '../../cluster/api.ts';
import { findCrd } from '../../cluster/crds.ts';
import { ApiError } from '../../cluster/errors.ts';
import { whoAmI } from '../../cluster/identity.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { ownersGone } from '../../cluster/owners.ts';
import type { Crd, KubeObject } from '../../kube/types.ts';
import { memorySource } from '../../verdict/memory-source.ts';
import { DEFAULT_POLICY, type Policy } from '../../verdict/policy/policy.ts';
import { findGuard } from '../shared/guard.ts';
import type { Baseline } from './check.ts';
import { dryRun } from './dry-run.ts';

export interface ChosenPolicy {
  policy: Policy;
  policySource: string;
}

const DEFAULT: ChosenPolicy = { policy: DEFAULT_POLICY, policySource: 'default' };

/** `patient`: wait for the webhook's verdict on a dry run, however long it takes to scan. */
export async function clusterBaseline(api: Api, chosen?: ChosenPolicy, { patient = false } = {}): Promise<Baseline> {
  const notes: string[] = [];
  const policy = chosen ?? (await clusterPolicy(api, notes));
  const user = await whoAmI(api).catch((error) => {
    if (!(error instanceof ApiError) || error.code === 401) throw error;
    notes.push('the API server did not say who you are, so no exception for a user or a group applies');
    return {};
  });
  return {
    ...policy,
    policyChosen: Boolean(chosen),
    user,
    notes,
    objects: clusterSource(api),
    findCrd: (name) => findCrd(api, name),
    dryRun: (request) => dryRun(api, request, patient),
    // Only adds a remark to a denial, so it is no reason to fail.
    ownersGone: ({ metadata }) => ownersGone(api, metadata).catch(() => false),
  };
}

async function clusterPolicy(api: Api, notes: string[]): Promise<ChosenPolicy> {
  const { install, configMap, policy, problem } = await findGuard(api);
  if (install === 'absent') notes.push("crd-keeper's webhook is not installed, so nothing enforces these verdicts");
  if (policy) return { policy, policySource: `ConfigMap ${configMap}` };
  if (install !== 'absent') {
    const elsewhere = install === 'unknown' ? ', and webhook configurations may not be listed to find another' : '';
    notes.push(`the default policy is used, because ${problem?.text}${elsewhere}; --policy names a file`);
  }
  return DEFAULT;
}

export function fileBaseline(crds: Crd[], objects: KubeObject[], chosen?: ChosenPolicy): Baseline {
  return {
    ...(chosen ?? DEFAULT),
    policyChosen: Boolean(chosen),
    user: {},
    notes: ['with no API server to ask, only its commonest refusals are checked'],
    objects: memorySource(objects),
    findCrd: async (name) => crds.find(({ metadata }) => metadata.name === name),
  };
}
