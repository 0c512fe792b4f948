import type { Api } from '../client/api.ts';
import { ApiError, hasCode } from '../client/errors.ts';
import { listCrdNames } from '../cluster/crd-manifests.ts';
import { findCrd } from '../cluster/crds.ts';
import { findGuard } from '../cluster/guard.ts';
import { whoAmI } from '../cluster/identity.ts';
import { clusterSource } from '../cluster/object-source.ts';
import { type ServerVersion, serverVersion } from '../cluster/version.ts';
import type { FileState } from '../input/current-state.ts';
import type { ChangeOptions } from '../input/options.ts';
import { type CrdNames, heldNames } from '../kube/documents/crd-names.ts';
import type { Crd } from '../kube/types.ts';
import { memorySource } from '../verdict/memory-source.ts';
import { DEFAULT_POLICY, type Policy, type User } from '../verdict/policy/policy.ts';
import type { ObjectSource } from '../verdict/source.ts';

export interface ChosenPolicy {
  policy: Policy;
  /** Where the policy is from: a file, a ConfigMap, or `default`. */
  policySource: string;
}

/** What changes are judged against: a cluster, or files. */
export interface Baseline extends ChosenPolicy {
  /** Absent for files. */
  api?: Api;
  kubernetes?: ServerVersion;
  user: User;
  /** One moment for the whole run, in milliseconds since the epoch. */
  now: number;
  objects: ObjectSource;
  findCrd(name: string): Promise<Crd | undefined>;
  /** The names that the CRDs hold. */
  listNames(): Promise<CrdNames[]>;
  notes: string[];
}

const DEFAULT: ChosenPolicy = { policy: DEFAULT_POLICY, policySource: 'default' };

export async function clusterBaseline(api: Api, flags: ChangeOptions, chosen?: ChosenPolicy): Promise<Baseline> {
  const notes: string[] = [];
  const policy = chosen ?? (await clusterPolicy(api, flags, notes));
  const user = await whoAmI(api).catch((error) => {
    if (!(error instanceof ApiError) || error.code === 401) throw error;
    notes.push('the API server did not say who you are, so no exception for a user or a group applies');
    return {};
  });
  const kubernetes = await serverVersion(api);
  if (flags.kubeVersion) notes.push(`--kube-version is not used, because the cluster runs ${kubernetes.gitVersion}`);
  return {
    ...policy,
    api,
    kubernetes,
    user,
    now: Date.now(),
    objects: clusterSource(api),
    findCrd: (name) => findCrd(api, name),
    listNames: () =>
      listCrdNames(api).catch((error) => {
        if (!hasCode(error, 403)) throw error;
        notes.push('CRDs may not be listed, so new names were not compared with theirs');
        return [];
      }),
    notes,
  };
}

async function clusterPolicy(api: Api, { requirePolicy }: ChangeOptions, notes: string[]): Promise<ChosenPolicy> {
  const { install, configMap, policy, problem } = await findGuard(api);
  if (install === 'absent') notes.push("crd-keeper's webhook is not installed, so nothing enforces these verdicts");
  if (policy) return { policy, policySource: `ConfigMap ${configMap}` };
  const elsewhere = install === 'unknown' ? ', and webhook configurations may not be listed to find another' : '';
  const cause = `${problem?.text}${elsewhere}; --policy names a file`;
  if (requirePolicy) throw new Error(`the cluster's policy is required, but ${cause}`);
  if (install !== 'absent') notes.push(`the default policy is used, because ${cause}`);
  return DEFAULT;
}

export function fileBaseline(
  { crds, objects, notes }: FileState,
  flags: ChangeOptions,
  chosen?: ChosenPolicy,
): Baseline {
  const { kubeVersion } = flags;
  return {
    ...(chosen ?? DEFAULT),
    kubernetes: kubeVersion ? { gitVersion: kubeVersion, minor: Number(kubeVersion.split('.')[1]) } : undefined,
    user: {},
    now: Date.now(),
    objects: memorySource(objects),
    findCrd: async (name) => crds.find(({ metadata }) => metadata.name === name),
    listNames: async () => crds.map(heldNames),
    notes,
  };
}
