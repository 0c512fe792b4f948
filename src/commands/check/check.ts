import { isDeepStrictEqual } from 'node:util';
import type { ApiRequest } from '../../cluster/api.ts';
import { crdPath } from '../../cluster/paths.ts';
import type { Manifest } from '../../kube/documents/manifest.ts';
import { predict } from '../../kube/documents/predict.ts';
import type { Change, Crd } from '../../kube/types.ts';
import type { Progress } from '../../util/progress.ts';
import type { Decision } from '../../verdict/decide.ts';
import { judge } from '../../verdict/judge.ts';
import type { Policy, User } from '../../verdict/policy/policy.ts';
import type { ObjectSource } from '../../verdict/source.ts';
import { applyRequest, replaceRequest } from '../apply/requests.ts';
import { type Answer, isOnlyIncomplete } from './dry-run.ts';
import { offlineRefusals, storedVersionAdvice } from './refusals.ts';

/** What changes are judged against: a cluster, or files. */
export interface Baseline {
  findCrd(name: string): Promise<Crd | undefined>;
  objects: ObjectSource;
  policy: Policy;
  /** Where the policy is from: a file, a ConfigMap, or `default`. */
  policySource: string;
  /** The user chose the policy, so the webhook's own verdict does not count. */
  policyChosen: boolean;
  user: User;
  notes: string[];
  dryRun?(request: ApiRequest): Promise<Answer>;
  ownersGone?(crd: Crd): Promise<boolean>;
}

export interface CheckOptions {
  strict?: boolean;
  progress: Progress;
}

export interface Checked extends Pick<Answer, 'denial' | 'webhookToken' | 'obstacle'> {
  crd: string;
  operation: 'create' | 'update' | 'delete';
  /** `refused`: by the API server, before the webhook is asked. */
  verdict: Decision['verdict'] | 'refused';
  manifest?: Manifest;
  /** The write would change nothing. */
  unchanged?: boolean;
  decision?: Decision;
  ownersGone?: boolean;
  refusals: string[];
  advice: string[];
  notes: string[];
}

export async function checkDelete(baseline: Baseline, name: string, options: CheckOptions): Promise<Checked> {
  const before = await baseline.findCrd(name);
  if (!before) throw new Error(`there is no CRD named ${name} to delete`);
  // No body: the API server would take the options from it, and ignore the query that makes this a dry run.
  const answer = await baseline.dryRun?.({ method: 'DELETE', path: crdPath(name) });
  const refusals = answer?.refusals ?? [];
  const checked: Checked = {
    crd: name,
    operation: 'delete',
    verdict: 'refused',
    obstacle: answer?.obstacle,
    refusals,
    advice: [],
    notes: [],
  };
  if (refusals.length > 0) return checked;

  const decision = await judgeIn(baseline, { type: 'delete', before }, options);
  const ownersGone = (decision.approval || answer?.denial) && (await baseline.ownersGone?.(before));
  return withVerdict(baseline, { ...checked, ownersGone }, decision, answer);
}

export async function checkManifest(baseline: Baseline, manifest: Manifest, options: CheckOptions): Promise<Checked> {
  const crd = manifest.crd.metadata.name;
  const before = await baseline.findCrd(crd);
  const prediction = predict(manifest, before);
  const { after } = prediction;
  const unchanged = before && isDeepStrictEqual(essence(before), essence(after));
  const request = before ? replaceRequest(prediction) : applyRequest(manifest, prediction);
  const answer = unchanged ? { refusals: [] } : await baseline.dryRun?.(request);
  const refusals = answer?.refusals ?? offlineRefusals(after, before);
  const checked: Checked = {
    crd,
    operation: before ? 'update' : 'create',
    verdict: refusals.length > 0 ? 'refused' : 'allow',
    manifest,
    unchanged,
    obstacle: answer?.obstacle,
    refusals,
    advice: before ? storedVersionAdvice(before, after) : [],
    notes: [...manifest.notes, ...remarks(before, prediction.kept)],
  };
  if (!before || refusals.length > 0) return checked;

  const decision = await judgeIn(baseline, { type: 'update', before, after }, options);
  return withVerdict(baseline, checked, decision, answer);
}

/** Joins the check's own decision and the webhook's answer to the dry run. */
function withVerdict(
  baseline: Baseline,
  checked: Checked,
  own: Decision,
  { denial, webhookToken }: Answer = {},
): Checked {
  const decision = own.approval && webhookToken ? { ...own, approval: { ...own.approval, token: webhookToken } } : own;
  if (decision.verdict === 'deny' || !denial) return { ...checked, decision, verdict: decision.verdict };
  const knowsBetter = isOnlyIncomplete(denial) && !decision.report.gap;
  const notes = knowsBetter
    ? [...checked.notes, 'a check with your credentials is complete, and finds nothing to deny']
    : checked.notes;
  return {
    ...checked,
    decision,
    denial,
    webhookToken,
    notes,
    verdict: baseline.policyChosen ? decision.verdict : 'deny',
  };
}

function judgeIn({ objects, policy, user }: Baseline, change: Change, options: CheckOptions): Promise<Decision> {
  const onProgress = (done: number, total?: number): void =>
    options.progress(`checking ${change.before.metadata.name}`, done, total);
  return judge(change, objects, { policy, user, now: Date.now() }, { strict: options.strict, onProgress });
}

function essence({ spec, metadata: { labels = {}, annotations = {} } }: Crd): object {
  return { spec, labels, annotations };
}

function remarks(before: Crd | undefined, kept: string[][]): string[] {
  const notes: string[] = [];
  if (before?.metadata.deletionTimestamp) notes.push('this CRD is being deleted, and an update does not stop that');
  if (kept.some((path) => path.join() === 'conversion')) {
    notes.push('the manifest has no spec.conversion, so the conversion webhook that was added in the cluster stays');
  }
  return notes;
}
