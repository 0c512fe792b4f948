import { isDeepStrictEqual } from 'node:util';
import type { Api } from '../client/api.ts';
import { applyCrd, overwriteCrd } from '../cluster/crd-manifests.ts';
import { deleteCrd } from '../cluster/crds.ts';
import { ownersGone } from '../cluster/owners.ts';
import type { PlacedManifest } from '../input/manifests.ts';
import type { Origin } from '../input/origin.ts';
import type { CrdNames } from '../kube/documents/crd-names.ts';
import { predict } from '../kube/documents/predict.ts';
import type { Change, Crd, Update } from '../kube/types.ts';
import type { Dependents } from '../recovery/dependents.ts';
import type { Progress } from '../util/progress.ts';
import type { Decision } from '../verdict/decide.ts';
import { judge } from '../verdict/judge.ts';
import type { Finding } from '../verdict/report.ts';
import type { Baseline } from './baselines.ts';
import { bodyToApply, bodyToOverwrite } from './bodies.ts';
import { caBundleFaults } from './ca-bundle.ts';
import type { KeptCrd } from './deletions.ts';
import { askCluster, type ClusterAnswer } from './dry-run.ts';
import { nameFaults } from './names.ts';
import { type Fault, offlineRefusals, refusalAdvice } from './refusals.ts';
import type { FindStranded } from './stranded.ts';

export interface CheckOptions {
  strict?: boolean;
  /** The CRDs are about to be written, ahead of whatever else the input holds. */
  applying?: boolean;
  progress: Progress;
  /** Every CRD's names, as they will be after the whole change. */
  allNames(): Promise<CrdNames[]>;
  findStranded: FindStranded;
}

/** The facts about one change, each as its source gave it. `conclusionOf` derives the verdict from them. */
export interface Checked extends Pick<ClusterAnswer, 'denial' | 'obstacle'> {
  crd: string;
  operation: 'create' | 'update' | 'delete';
  manifest?: PlacedManifest;
  /** Where the manifest is, or for a delete where `--base` has the CRD. */
  origin?: Origin;
  /** For a delete that takes only some objects, and leaves the CRD. */
  kept?: KeptCrd;
  /** The write would change nothing. */
  unchanged?: boolean;
  /** Why the API server refuses it. Nothing is judged then. */
  refusals: Fault[];
  /** The way past those refusals. */
  advice: string[];
  warnings: Fault[];
  /** The policy's decision on what was found with the user's credentials. */
  decision?: Decision;
  dependents?: Dependents;
  ownersGone?: boolean;
  notes: string[];
}

export async function checkDelete(baseline: Baseline, before: Crd, options: CheckOptions): Promise<Checked> {
  const crd = before.metadata.name;
  const dryRun = (api: Api): Promise<void> => deleteCrd(api, crd, { dryRun: true });
  // With no uid, it is from a file, and the cluster does not have it.
  const { refusals = [], ...answer } = before.metadata.uid ? await ask(baseline, dryRun, options) : {};
  const checked: Checked = {
    ...answer,
    crd,
    operation: 'delete',
    refusals: refusals.map((message) => ({ message })),
    advice: [],
    warnings: [],
    notes: [],
  };
  if (refusals.length > 0) return checked;

  const decision = await judgeIn(baseline, { type: 'delete', before }, options);
  if (!baseline.api || !(decision.approval || answer.denial)) return { ...checked, decision };
  // It only adds a remark to a denial, so it is no reason to fail.
  return { ...checked, decision, ownersGone: await ownersGone(baseline.api, before.metadata).catch(() => false) };
}

export async function checkManifest(
  baseline: Baseline,
  manifest: PlacedManifest,
  options: CheckOptions,
): Promise<Checked> {
  const crd = manifest.crd.metadata.name;
  const kubernetes = baseline.kubernetes?.minor;
  const before = await baseline.findCrd(crd);
  const prediction = predict(manifest, before);
  const { after } = prediction;
  const unchanged = before && isDeepStrictEqual(essence(before), essence(after));
  const dryRun = (api: Api): Promise<Crd> =>
    before
      ? overwriteCrd(api, bodyToOverwrite(prediction), { dryRun: true })
      : applyCrd(api, bodyToApply(manifest, prediction), { dryRun: true });
  const { refusals = offlineRefusals(after, before), ...answer }: ClusterAnswer = unchanged
    ? { refusals: [] }
    : await ask(baseline, dryRun, options);
  const faults = await nameFaults(after, before, options.allNames);
  faults[options.strict ? 'refusals' : 'warnings'].push(...caBundleFaults(manifest.crd, before, kubernetes));
  const checked: Checked = {
    ...answer,
    crd,
    operation: before ? 'update' : 'create',
    manifest,
    origin: manifest,
    unchanged,
    refusals: [...refusals.map((message) => ({ message })), ...faults.refusals],
    advice: before ? refusalAdvice(before, after) : [],
    warnings: faults.warnings,
    notes: [...manifest.notes, ...remarks(before, prediction.kept)],
  };
  if (!before || checked.refusals.length > 0) return checked;

  const update: Update = { type: 'update', before, after, kubernetes };
  const { findings, notes } = await options.findStranded(update, options.applying ? undefined : manifest.upgrade);
  const decision = await judgeIn(baseline, update, options, findings);
  return { ...checked, decision, notes: [...checked.notes, ...notes] };
}

async function ask(
  { api }: Baseline,
  dryRun: (api: Api) => Promise<unknown>,
  options: CheckOptions,
): Promise<ClusterAnswer> {
  return api ? askCluster(() => dryRun(api), { patient: options.applying }) : {};
}

function judgeIn(
  { objects, policy, user, now }: Baseline,
  change: Change,
  options: CheckOptions,
  findings?: Finding[],
): Promise<Decision> {
  const onProgress = (done: number, total?: number): void =>
    options.progress(`checking ${change.before.metadata.name}`, done, total);
  return judge(change, objects, { policy, user, now }, { strict: options.strict, onProgress, findings });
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
