import type { Api } from '../client/api.ts';
import { ApiError, hasCode } from '../client/errors.ts';
import { listPages } from '../client/list.ts';
import { CRDS } from '../client/paths.ts';
import { listHeldNames } from '../cluster/crd-manifests.ts';
import { findCrd } from '../cluster/crds.ts';
import { findGuard } from '../cluster/guard.ts';
import { whoAmI } from '../cluster/identity.ts';
import { clusterSource } from '../cluster/object-source.ts';
import { type ServerVersion, serverVersion } from '../cluster/version.ts';
import { noCrdError } from '../input/changes.ts';
import { type FileState, readState } from '../input/current-state.ts';
import { type CrdNames, heldNames } from '../kube/documents/crd-names.ts';
import type { Crd, ObjectMeta } from '../kube/types.ts';
import { memorySource } from '../verdict/memory-source.ts';
import { DEFAULT_POLICY, type User } from '../verdict/policy/policy.ts';
import type { ObjectSource } from '../verdict/source.ts';
import type { CheckRequest, ChosenPolicy } from './request.ts';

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
  listMetadata(): Promise<ObjectMeta[]>;
  notes: string[];
}

export interface ClusterBaseline extends Baseline {
  api: Api;
}

const DEFAULT: ChosenPolicy = { policy: DEFAULT_POLICY, policySource: 'default' };

export async function clusterBaseline(
  api: Api,
  request: CheckRequest,
  chosen?: ChosenPolicy,
): Promise<ClusterBaseline> {
  const notes: string[] = [];
  const policy = chosen ?? (await clusterPolicy(api, request, notes));
  const user = await whoAmI(api).catch((error) => {
    if (!(error instanceof ApiError) || error.code === 401) throw error;
    notes.push('the API server did not say who you are, so no exception for a user or a group applies');
    return {};
  });
  const kubernetes = await serverVersion(api);
  if (request.kubeVersion) notes.push(`--kube-version is not used, because the cluster runs ${kubernetes.gitVersion}`);
  return {
    ...asRequested(policy, request),
    api,
    kubernetes,
    user,
    now: Date.now(),
    objects: clusterSource(api),
    findCrd: (name) => findCrd(api, name),
    listNames: () =>
      listHeldNames(api).catch((error) => {
        if (!hasCode(error, 403)) throw error;
        notes.push('CRDs may not be listed, so new names were not compared with theirs');
        return [];
      }),
    listMetadata: () => crdMetadata(api),
    notes,
  };
}

async function crdMetadata(api: Api): Promise<ObjectMeta[]> {
  const all: ObjectMeta[] = [];
  for await (const { objects } of listPages(api, CRDS, { metadataOnly: true }))
    all.push(...objects.map(({ metadata }) => metadata));
  return all;
}

/** With `enforce`, warn mode ends everywhere, in the exceptions too. */
function asRequested(chosen: ChosenPolicy, { enforce }: CheckRequest): ChosenPolicy {
  if (!enforce) return chosen;
  const exceptions = chosen.policy.exceptions?.map((exception) => ({ ...exception, mode: 'enforce' as const }));
  return { ...chosen, policy: { ...chosen.policy, mode: 'enforce', exceptions } };
}

async function clusterPolicy(api: Api, { requirePolicy }: CheckRequest, notes: string[]): Promise<ChosenPolicy> {
  const { install, configMap, policy, problem } = await findGuard(api);
  if (install === 'absent') notes.push("crd-keeper's webhook is not installed, so nothing enforces these verdicts");
  if (policy) return { policy, policySource: `ConfigMap ${configMap}` };
  const elsewhere = install === 'unknown' ? ', and webhook configurations may not be listed to find another' : '';
  const cause = `${problem?.text}${elsewhere}; --policy names a file`;
  if (requirePolicy) throw new Error(`the cluster's policy is required, but ${cause}`);
  if (install !== 'absent') notes.push(`the default policy is used, because ${cause}`);
  return DEFAULT;
}

export async function fileBaseline(paths: string[], request: CheckRequest, chosen?: ChosenPolicy): Promise<Baseline> {
  if (request.requirePolicy && !chosen)
    throw new Error('with --from there is no cluster, so --require-policy needs --policy');
  const { crds, objects, notes } = await readState(paths, request);
  if (crds.length === 0 && !request.allowEmpty) throw noCrdError(paths.join(', '), notes);
  notes.unshift('with no API server to ask, only its commonest refusals are checked');
  if (objects.length === 0 && !request.strict)
    notes.push('--from holds no objects; --strict reports every risky change');
  return baselineOf({ crds, objects, notes }, request, chosen);
}

/** For a request with nothing to check, which needs no cluster. */
export function emptyBaseline(request: CheckRequest, chosen?: ChosenPolicy): Baseline {
  return baselineOf({ crds: [], objects: [], notes: [] }, request, chosen);
}

function baselineOf({ crds, objects, notes }: FileState, request: CheckRequest, chosen = DEFAULT): Baseline {
  const { kubeVersion } = request;
  return {
    ...asRequested(chosen, request),
    kubernetes: kubeVersion ? { gitVersion: kubeVersion, minor: Number(kubeVersion.split('.')[1]) } : undefined,
    user: {},
    now: Date.now(),
    objects: memorySource(objects),
    findCrd: async (name) => crds.find(({ metadata }) => metadata.name === name),
    listNames: async () => crds.map(heldNames),
    listMetadata: async () => crds.map(({ metadata }) => metadata),
    notes,
  };
}
