import { listOwned, type Owned, type OwnedObjects } from '../cluster/owned.ts';
import { type Holding, type Holdings, isHoldingOf, readHoldings } from '../helm/holdings.ts';
import { objectName, servedVersions } from '../kube/crd.ts';
import { releaseTitle } from '../kube/ownership.ts';
import { numeral } from '../kube/text.ts';
import type { Crd } from '../kube/types.ts';
import { leadsTo, unlistedSentences } from '../recovery/dependents.ts';
import type { Progress } from '../util/progress.ts';
import { type Settings, settingsFor } from '../verdict/policy/policy.ts';
import { SAMPLES } from '../verdict/report.ts';
import type { Baseline } from './baselines.ts';
import type { ChartManifests } from './chart-manifests.ts';
import type { Checked, Stranding } from './check.ts';

export const STRANDING_RULE = 'served-version-dropped';

interface StrandedOptions {
  /** The input, unless its CRDs are written ahead of whatever else it holds. */
  upgrade?: ChartManifests;
  progress: Progress;
}

/** A version that a change stops serving. */
interface DroppedVersion {
  checked: Checked;
  crd: Crd;
  version: string;
  settings: Settings;
}

/** Adds what each change would strand. The cluster is searched only if a version goes, and then once for all. */
export async function withStranded(all: Checked[], baseline: Baseline, options: StrandedOptions): Promise<Checked[]> {
  const dropped = all.flatMap((checked) => droppedVersions(checked, baseline));
  if (!baseline.api || dropped.length === 0) return all;
  const [releases, owned] = await Promise.all([readHoldings(baseline.api), listOwned(baseline.api, options.progress)]);
  return all.map((checked) => {
    const own = dropped.filter((one) => one.checked === checked);
    if (own.length === 0) return checked;
    return {
      ...checked,
      stranded: own.flatMap((one) => [...strandedReleases(one, releases, options), ...strandedChildren(one, owned)]),
      notes: [...checked.notes, ...releases.unread, ...unlistedSentences(owned.unlisted)],
    };
  });
}

/** No approval or waiver helps then: the server would let the change through, and the release would be stuck. */
export function strandsRelease({ stranded = [] }: Checked): boolean {
  return stranded.some(({ action }) => action === 'deny');
}

function droppedVersions(checked: Checked, { policy, user }: Baseline): DroppedVersion[] {
  const change = checked.decision?.change;
  const settings = settingsFor(policy, checked.crd, user);
  if (change?.type !== 'update' || settings.rules[STRANDING_RULE] === 'ignore') return [];
  return servedVersions(change.before)
    .filter((version) => !servedVersions(change.after).includes(version))
    .map((version) => ({ checked, crd: change.before, version, settings }));
}

function strandedReleases(dropped: DroppedVersion, { holdings }: Holdings, { upgrade }: StrandedOptions): Stranding[] {
  const { checked, crd, version, settings } = dropped;
  const denies = settings.mode === 'enforce' && settings.rules[STRANDING_RULE] === 'deny';
  return holdings
    .filter((holding) => isHoldingOf(crd, holding) && holding.version === version)
    .map((holding): Stranding => {
      const release = releaseTitle(holding.release);
      const holds = `Helm release ${release} holds a ${holding.kind} at ${version}`;
      const about = { version, release, samples: [] };
      if (checked.manifest?.templated && upgrade && movesOn(upgrade, holding)) {
        const message = `${holds}, and this chart no longer does, so only that release's own upgrade may stop serving it`;
        const advice = 'Make this change with "helm upgrade", and do not apply the CRD ahead of it.';
        return { ...about, action: 'warn', message, advice };
      }
      return {
        ...about,
        action: denies ? 'deny' : 'warn',
        message: `${holds}, and could be neither upgraded nor uninstalled once ${version} is not served`,
        advice: `First upgrade Helm release ${release} to a chart that holds no ${holding.kind} at ${version}, while ${version} is still served. No approval or waiver lifts this.`,
      };
    });
}

/** Helm reads the stored manifest before it writes any template, so one upgrade can move objects and drop a version. */
function movesOn({ release, otherTypes }: ChartManifests, holding: Holding): boolean {
  if (!release || releaseTitle(release) !== releaseTitle(holding.release)) return false;
  return !otherTypes.has(`${holding.group}/${holding.version}/${holding.kind}`);
}

/** The garbage collector looks an owner up at the version in the reference, and gives up if that is not served. */
function strandedChildren({ crd, version, settings }: DroppedVersion, { objects }: OwnedObjects): Stranding[] {
  const apiVersion = `${crd.spec.group}/${version}`;
  const children = objects.filter((object) =>
    object.ownerReferences.some((owner) => owner.apiVersion === apiVersion && leadsTo(crd, owner, object)),
  );
  const count = children.length;
  if (count === 0) return [];
  const samples = settings.showObjectNames ? children.slice(0, SAMPLES).map(titleOf) : [];
  const named = samples.length > 0 ? ` (${[...samples, ...(count > SAMPLES ? ['...'] : [])].join(', ')})` : '';
  const subject = count === 1 ? `1 object${named} has` : `${numeral(count)} objects${named} have`;
  const message = `${subject} an owner reference at ${apiVersion}, and would never be garbage-collected once ${version} is not served`;
  const advice = `First have their controller write those owner references at a version other than ${version}.`;
  return [{ action: 'warn', version, message, advice, count, samples }];
}

function titleOf(child: Owned): string {
  return `${child.kind} ${objectName(child)}`;
}
