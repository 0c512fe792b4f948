/** Finds the installed release that a chart would upgrade. */
import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import type { Release } from '../helm/release.ts';
import { listReleases, readCurrent } from '../helm/store.ts';
import { distinctBy } from '../impact/check.ts';
import { type InputContents, writtenMetadata } from '../input/contents.ts';
import { inRelease } from '../input/manifests.ts';
import type { Input } from '../input/read-input.ts';
import { helmOwner, type ReleaseName, releaseTitle } from '../kube/ownership.ts';
import type { Baseline } from './baselines.ts';
import type { CheckRequest } from './request.ts';

export interface FoundRelease {
  release?: ReleaseName;
  /** That release, if it is known to be this chart's and could be read. */
  stored?: Release;
  /** The release is this chart's, and does not just have one of its CRDs. */
  isUpgrade?: boolean;
  notes?: string[];
}

/** The release that the user named. If it cannot be read, its marks on CRDs show that it exists. */
export async function namedRelease(
  name: string,
  { namespace }: CheckRequest,
  baseline: Baseline,
): Promise<FoundRelease> {
  const { api } = baseline;
  const release = { name, namespace: namespace ?? api?.namespace ?? 'default' };
  const stored = api && (await storedRelease(api, release));
  if (stored || !api) return { release, stored, isUpgrade: true };
  const namesakes = (await crdOwners(baseline, namespace))?.filter((owner) => owner.name === name);
  if (!namesakes || namesakes.some((owner) => owner.namespace === release.namespace))
    return { release, isUpgrade: true };
  const elsewhere = namesakes.map(releaseTitle).join(', ');
  // Guessing would be wrong for a second install under the same name.
  if (elsewhere)
    throw new Error(`there is no Helm release ${releaseTitle(release)}, but ${elsewhere}: name its namespace with -n`);
  return {
    release,
    notes: [`no Helm release ${releaseTitle(release)} was found, so the chart is judged as a new install`],
  };
}

/** The release that owns one of the chart's CRDs. */
export async function owningRelease(
  contents: InputContents,
  { namespace }: CheckRequest,
  baseline: Baseline,
): Promise<FoundRelease> {
  const { api } = baseline;
  const { input, release } = (await ownedCrd(contents, baseline, namespace)) ?? {};
  const stored = release && api && (await storedRelease(api, release));
  // Many charts bring along in `crds/` what another chart's release owns.
  const isUpgrade = stored ? stored.chart?.metadata?.name === input?.chartName : input?.chartFolder === 'templates';
  return { release, stored: isUpgrade ? stored : undefined, isUpgrade };
}

/** A release of a chart with this name that owns CRDs. The new chart may have dropped every one of them. */
export async function releaseOfChart(
  { crds, others }: InputContents,
  { namespace }: CheckRequest,
  baseline: Baseline,
): Promise<FoundRelease> {
  const { api } = baseline;
  const chart = (crds[0] ?? others[0])?.input.chartName;
  if (!api || !chart) return {};
  const matching: FoundRelease[] = [];
  const owners = await crdOwners(baseline, namespace);
  let isUnknown = !owners;
  for (const release of owners ?? []) {
    // Another release that cannot be decoded is no reason to fail.
    const stored = await storedRelease(api, release).catch(() => undefined);
    isUnknown ||= !stored;
    if (stored?.chart?.metadata?.name === chart) matching.push({ release, stored, isUpgrade: true });
  }
  const [only, another] = matching;
  if (another) throw new Error(`several releases of chart ${chart} own CRDs: name one with --release and -n`);
  const unknown =
    'no release of this chart could be found, so what an upgrade would delete is judged only with --release';
  return only ?? { notes: isUnknown ? [unknown] : [] };
}

async function ownedCrd(
  contents: InputContents,
  baseline: Baseline,
  namespace?: string,
): Promise<{ input: Input; release: ReleaseName } | undefined> {
  for (const { input, document } of new Set([...inRelease(contents.crds), ...contents.crds])) {
    const { name } = writtenMetadata(document);
    const live = name ? await baseline.findCrd(name) : undefined;
    const release = live && helmOwner(live.metadata);
    if (release && (!namespace || namespace === release.namespace)) return { input, release };
  }
  return undefined;
}

/** Undefined if CRDs may not be listed. */
async function crdOwners(baseline: Baseline, namespace?: string): Promise<ReleaseName[] | undefined> {
  try {
    const owners = (await baseline.listMetadata()).flatMap((metadata) => helmOwner(metadata) ?? []);
    return distinctBy(owners, releaseTitle).filter((owner) => !namespace || owner.namespace === namespace);
  } catch (error) {
    if (hasCode(error, 403)) return undefined;
    throw error;
  }
}

/** Undefined if there is none, or if Secrets may not be read. */
async function storedRelease(api: Api, { name, namespace }: ReleaseName): Promise<Release | undefined> {
  try {
    const history = (await listReleases(api, namespace)).find((one) => one.name === name);
    return history && history.latest.status !== 'uninstalled' ? (await readCurrent(api, history)).deployed : undefined;
  } catch (error) {
    if (hasCode(error, 403)) return undefined;
    throw error;
  }
}
