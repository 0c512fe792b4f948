import type { Api } from '../client/api.ts';
import { type Deployer, deployerOf, handBack } from '../cluster/change-crd.ts';
import { applyCrd, type ManifestWriteOptions, overwriteCrd } from '../cluster/crd-manifests.ts';
import { findCrd } from '../cluster/crds.ts';
import { retryConflicts, retryWhileChecking } from '../cluster/failures.ts';
import { waitUntilServed } from '../cluster/serving.ts';
import { changeDigest } from '../kube/change.ts';
import type { Manifest } from '../kube/documents/manifest.ts';
import { predict } from '../kube/documents/predict.ts';
import { lostFields } from '../kube/lost-fields.ts';
import { helmOwner } from '../kube/ownership.ts';
import type { Crd } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import type { Progress } from '../util/progress.ts';
import { decide } from '../verdict/decide.ts';
import { sentence } from '../verdict/sentences.ts';
import type { Baseline, ClusterBaseline } from './baselines.ts';
import { bodyToApply, bodyToOverwrite } from './bodies.ts';
import type { Checked } from './check.ts';

const HELM: Deployer = { manager: 'helm', operation: 'Apply' };

/** Writes CRDs that have passed their checks, and waits until objects of each can be created. */
export async function applyAll(baseline: ClusterBaseline, all: Checked[], progress: Progress): Promise<Checked[]> {
  const { api } = baseline;
  const warningsByCrd = new Map<string, string[]>();
  const applied: string[] = [];
  for (const checked of all) {
    const { crd, manifest, unchanged } = checked;
    if (!manifest || unchanged) continue;
    progress(`applying ${crd}`, applied.length, all.length);
    const warnings: string[] = [];
    warningsByCrd.set(crd, warnings);
    try {
      await retryWhileChecking(
        () => retryConflicts(() => write(api, manifest, checked, { onWarning: (text) => warnings.push(text) })),
        () => progress(`waiting for the webhook to check ${crd}`, applied.length, all.length),
      );
    } catch (error) {
      throw new Error(`cannot apply ${crd} (applied so far: ${applied.join(', ') || 'none'}): ${messageOf(error)}`);
    }
    applied.push(crd);
  }
  progress('waiting for discovery', all.length, all.length);
  await waitUntilServed(
    api,
    all.map(({ crd }) => crd),
  );
  return all.map((checked) => asApplied(checked, warningsByCrd.get(checked.crd) ?? [], baseline));
}

/** Throws if something other than a denial would stop one of the writes. */
export function requireNoObstacle(all: Checked[]): void {
  const blocked = all.find(({ obstacle }) => obstacle);
  if (blocked) throw new Error(`nothing was applied: ${blocked.crd}: ${blocked.obstacle}`);
}

/**
 * The facts about a change once it has been made, so that its findings no longer say "would". The warnings that the
 * write drew become notes, since only the server knows whether it took a snapshot, and how to undo the change with it.
 */
function asApplied(checked: Checked, warnings: string[], { policy, user, now }: Baseline): Checked {
  const asked = checked.decision;
  const decision = asked && decide(asked.change, asked.report, { policy, user, now, real: true });
  const said = decision?.rulings.map((ruling) => sentence(ruling, decision)) ?? [];
  const news = [...new Set(warnings)].filter((warning) => !said.some((text) => warning.includes(text)));
  return { ...checked, decision, notes: [...checked.notes, ...news] };
}

async function write(
  api: Api,
  manifest: Manifest,
  { crd, decision }: Checked,
  options: ManifestWriteOptions,
): Promise<void> {
  let live = await findCrd(api, crd);
  const prediction = predict(manifest, live);
  const now = live && changeDigest({ type: 'update', before: live, after: prediction.after });
  if (now !== (decision && changeDigest(decision.change))) {
    throw new Error('it was changed after it was checked: run this again');
  }
  const deployer = live ? deployerOf(live) : helmOwner(manifest.crd.metadata) && HELM;
  // A server-side apply cannot remove a field that another manager owns.
  if (live && removesFields(live, prediction.after)) {
    live = await overwriteCrd(api, bodyToOverwrite(prediction, live.metadata.resourceVersion), options);
    // The change is made, so a write by someone else since then is no reason to start again.
    live.metadata.resourceVersion = undefined;
  }
  await applyCrd(api, bodyToApply(manifest, prediction, live), options);
  await handBack(api, crd, deployer);
}

/** `spec.versions` is left out, since an apply replaces that list as a whole. */
function removesFields(live: Crd, after: Crd): boolean {
  return lostFields({ metadata: live.metadata, spec: { ...live.spec, versions: [] } }, after).length > 0;
}
