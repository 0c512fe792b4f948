import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { metadataOf, templatedCrds, templatedObjects } from '../helm/contents.ts';
import type { Release } from '../helm/release.ts';
import { listReleases, readCurrent } from '../helm/store.ts';
import { checkoutsOf, noCrdError } from '../input/changes.ts';
import { renderChart } from '../input/chart.ts';
import { contentsOf, type InputContents, writtenMetadata } from '../input/contents.ts';
import { type DroppedCrds, type Effects, HELM_KEEP, isMarkedFor, whyHelmKeeps } from '../input/effects.ts';
import { installerNotes } from '../input/gitops/kinds.ts';
import {
  documentsOf,
  type HelmUpgrade,
  helmUpgrade,
  inRelease,
  manifestsOf,
  namesOf,
  type PlacedManifest,
} from '../input/manifests.ts';
import { originsIn } from '../input/origin.ts';
import type { Input } from '../input/read-input.ts';
import { stringifyExact } from '../kube/documents/exact-json.ts';
import { claimedFor, helmOwner, type ReleaseName, releaseTitle } from '../kube/ownership.ts';
import type { Baseline } from './baselines.ts';
import type { CheckRequest } from './request.ts';

/** Adds the request's chart to the effects of its base, as an upgrade of the release in one cluster. */
export type AddChart = (effects: Effects, baseline: Baseline) => Promise<Effects>;

type RenderChart = (release?: ReleaseName, values?: string) => Promise<InputContents>;

interface RenderedChart {
  contents: InputContents;
  notes: string[];
  release?: ReleaseName;
  /** That release, if it is known to be this chart's and could be read. */
  stored?: Release;
  /** The release is this chart's, and does not just have one of its CRDs. */
  isUpgrade: boolean;
}

/** Clusters whose releases have the same name and values share one rendering. */
export function chartAdder(request: CheckRequest, kubeVersion?: string): AddChart {
  const { chart } = request;
  if (!chart) return async (effects) => effects;
  const origins = originsIn(checkoutsOf(request));
  const rendered = new Map<string, Promise<InputContents>>();
  const render: RenderChart = (release, values) => {
    const key = JSON.stringify([release, values]);
    const options = {
      ...request,
      ...(release && { release: release.name, namespace: release.namespace }),
      kubeVersion,
    };
    const contents = rendered.get(key) ?? renderChart(chart, options, values).then(contentsOf);
    rendered.set(key, contents);
    return contents;
  };

  return async (effects, baseline) => {
    const { release, stored, isUpgrade, contents, notes } = await renderAsRelease(request, baseline, render);
    const held = stored && new Set(templatedCrds(stored).map((crd) => metadataOf(crd).name));
    if (contents.crds.length + effects.removals.length + (held?.size ?? 0) === 0 && !request.allowEmpty) {
      throw noCrdError(`chart ${chart} with these values`, notes);
    }
    const origin = origins.ofChart(chart, request.values?.[0]);
    const upgrade = release && helmUpgrade(release, contents);
    const manifests = manifestsOf(contents.crds, (crd) => ({
      ...origins.written(crd),
      markAt: crd.input.file ? undefined : origin.markAt,
    }));
    const [names, templated] = [namesOf(contents.crds), namesOf(inRelease(contents.crds))];
    const drop = (from: ReleaseName): DroppedCrds => ({
      ...origin,
      installer: `Helm release ${releaseTitle(from)}`,
      includes: (live) => !templated.has(live.name) && (held ? held.has(live.name) : isMarkedFor(from, live)),
      whyKept: whyHelmKeeps,
      objects: {
        before: stored && templatedObjects(stored),
        after: documentsOf(inRelease(contents.others)),
        namespace: from.namespace,
        owns: (live) => isMarkedFor(from, live),
        whyKept: whyHelmKeeps,
        keepAnnotation: HELM_KEEP,
      },
    });
    return {
      ...effects,
      manifests: await Promise.all(manifests.map((manifest) => asPartOf(upgrade, manifest, baseline))),
      removals: effects.removals.filter(({ name }) => !names.has(name)),
      drops: release && isUpgrade ? [drop(release)] : [],
      notes: [...notes, ...effects.notes],
    };
  };
}

/** A CRD template may name the release, as in a conversion webhook's Service, so the right release matters. */
async function renderAsRelease(request: CheckRequest, baseline: Baseline, render: RenderChart): Promise<RenderedChart> {
  const { release, stored, isUpgrade = false } = await findRelease(request, baseline, render);
  // As `helm upgrade` does when it is given no values.
  const reused = stored && !request.values && !request.set ? stringifyExact(stored.config ?? {}) : undefined;
  const contents = await render(release, reused);
  const notes = [...contents.notes, ...installerNotes(contents.others)];
  if (release && !request.release) {
    const title = releaseTitle(release);
    notes.push(`the chart is rendered as release ${title}, ${reused ? 'with' : 'without'} that release's values`);
    if (!isUpgrade)
      notes.push(`${title} may be another chart's release, so what it would lose is judged only with --release`);
  }
  return { contents, notes, release, stored, isUpgrade };
}

/** The release that is named, or else the one that owns one of the chart's CRDs. */
async function findRelease(
  request: CheckRequest,
  baseline: Baseline,
  render: RenderChart,
): Promise<{ release?: ReleaseName; stored?: Release; isUpgrade?: boolean }> {
  const { api } = baseline;
  if (request.release) {
    const release = { name: request.release, namespace: request.namespace ?? api?.namespace ?? 'default' };
    return { release, stored: api && (await storedRelease(api, release)), isUpgrade: true };
  }
  const { input, release } = (await ownedCrd(await render(), baseline, request.namespace)) ?? {};
  const stored = release && api && (await storedRelease(api, release));
  // Many charts bring along in `crds/` what another chart's release owns.
  const isUpgrade = stored ? stored.chart?.metadata?.name === input?.chartName : input?.chartFolder === 'templates';
  return { release, stored: isUpgrade ? stored : undefined, isUpgrade };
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

/** Helm refuses to install or upgrade a chart whose templates hold a CRD that exists without its release's marks. */
async function asPartOf(
  upgrade: HelmUpgrade | undefined,
  manifest: PlacedManifest,
  baseline: Baseline,
): Promise<PlacedManifest> {
  const { crd, templated, notes } = manifest;
  if (!templated) return manifest;
  if (await baseline.findCrd(crd.metadata.name)) return { ...manifest, upgrade };
  if (upgrade) return { ...manifest, crd: { ...crd, metadata: claimedFor(crd.metadata, upgrade.release) } };
  return {
    ...manifest,
    notes: [...notes, 'Helm adopts this templated CRD only if it is created with --release and --namespace'],
  };
}
