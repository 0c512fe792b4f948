import { metadataOf, templatedCrds, templatedObjects } from '../helm/contents.ts';
import { checkoutsOf, noCrdError } from '../input/changes.ts';
import { renderChart } from '../input/chart.ts';
import { contentsOf, type InputContents } from '../input/contents.ts';
import { type DroppedCrds, type Effects, HELM_KEEP, isMarkedFor, whyHelmKeeps } from '../input/effects.ts';
import type { AskCapabilities } from '../input/gitops/installer.ts';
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
import { stringifyExact } from '../kube/documents/exact-json.ts';
import { claimedFor, type ReleaseName, releaseTitle } from '../kube/ownership.ts';
import type { ObjectMeta } from '../kube/types.ts';
import { withoutLogins } from '../util/logins.ts';
import type { Baseline } from './baselines.ts';
import { capabilitiesOf } from './capabilities.ts';
import { type FoundRelease, namedRelease, owningRelease, releaseOfChart } from './chart-release.ts';
import type { CheckRequest } from './request.ts';

/** Adds the request's chart to the effects of its base, as an upgrade of the release in one cluster. */
export type AddChart = (effects: Effects, baseline: Baseline) => Promise<Effects>;

/** With `upgrading`, it is rendered as an upgrade in that cluster. */
type RenderChart = (release?: ReleaseName, values?: string, upgrading?: Baseline) => Promise<InputContents>;

interface RenderedChart extends FoundRelease {
  contents: InputContents;
  notes: string[];
}

/** `applying`: this program writes the CRDs, and not an upgrade. Clusters share each rendering that asks none of them. */
export function chartAdder(request: CheckRequest, capabilities: AskCapabilities, { applying = false } = {}): AddChart {
  const { chart } = request;
  if (!chart) return async (effects) => effects;
  const origins = originsIn(checkoutsOf(request));
  const rendered = new Map<string, Promise<InputContents>>();
  const render: RenderChart = async (release, values, upgrading) => {
    const options = { ...request, ...(release && { release: release.name, namespace: release.namespace }) };
    if (upgrading) {
      const cluster = { ...(await capabilitiesOf([upgrading])), context: upgrading.api?.context, asUpgrade: true };
      return contentsOf(await renderChart(chart, { ...options, ...cluster }, values));
    }
    // Some charts render a CRD only while its API is missing, and `apply` is there to upgrade it all the same.
    const shared = { ...options, ...(await capabilities()), ...(applying && { apiVersions: undefined }) };
    const key = JSON.stringify([release, values]);
    const contents = rendered.get(key) ?? renderChart(chart, shared, values).then(contentsOf);
    rendered.set(key, contents);
    return contents;
  };

  return async (effects, baseline) => {
    const { release, stored, isUpgrade, contents, notes } = await renderAsRelease(request, baseline, render, applying);
    const held = stored && new Set(templatedCrds(stored).map((crd) => metadataOf(crd).name));
    if (contents.crds.length + effects.removals.length + (held?.size ?? 0) === 0 && !request.allowEmpty) {
      throw noCrdError(`chart ${withoutLogins(chart)} with these values`, notes);
    }
    const origin = origins.ofChart(withoutLogins(chart), request.values?.[0]);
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
    const drops = release && isUpgrade ? [drop(release)] : [];
    // What the base had and the installed release holds is Helm's to keep or delete.
    const whyKept = (live: ObjectMeta): string | undefined =>
      !request.strict && drops.some(({ includes }) => includes(live)) ? whyHelmKeeps(live) : undefined;
    return {
      ...effects,
      manifests: await Promise.all(manifests.map((manifest) => asPartOf(upgrade, manifest, baseline))),
      removals: effects.removals.filter(({ name }) => !names.has(name)).map((removal) => ({ ...removal, whyKept })),
      drops,
      notes: [...notes, ...effects.notes],
    };
  };
}

/** A CRD template may name the release, as in a conversion webhook's Service, so the right release matters. */
async function renderAsRelease(
  request: CheckRequest,
  baseline: Baseline,
  render: RenderChart,
  applying: boolean,
): Promise<RenderedChart> {
  const found = await findRelease(request, baseline, render, applying);
  const { release, stored, isUpgrade } = found;
  const notes = [...(found.notes ?? [])];
  // As `helm upgrade` does when it is given no values.
  const reused = stored && !request.values && !request.set ? stringifyExact(stored.config ?? {}) : undefined;
  const asked = isUpgrade && !applying && baseline.api;
  // Helm's error is dropped, since it may quote a Secret that a template has looked up.
  const upgraded = asked ? await render(release, reused, baseline).catch(() => undefined) : undefined;
  const contents = upgraded ?? (await render(release, reused));
  if (asked && !upgraded)
    notes.push(
      'Helm could not render the chart against the cluster, so it is rendered as an install in which lookup finds nothing',
    );
  if (release && !request.release) {
    const title = releaseTitle(release);
    notes.push(`the chart is rendered as release ${title}, ${reused ? 'with' : 'without'} that release's values`);
    if (!isUpgrade)
      notes.push(`${title} may be another chart's release, so what it would lose is judged only with --release`);
  }
  return { ...found, contents, notes: [...contents.notes, ...installerNotes(contents.others), ...notes] };
}

async function findRelease(
  request: CheckRequest,
  baseline: Baseline,
  render: RenderChart,
  applying: boolean,
): Promise<FoundRelease> {
  if (request.release) return namedRelease(request.release, request, baseline);
  const contents = await render();
  const owning = await owningRelease(contents, request, baseline);
  // A chart's name is too weak a sign on which to mark a new CRD as a release's.
  if (owning.isUpgrade || applying) return owning;
  const named = await releaseOfChart(contents, request, baseline);
  return named.release || !owning.release ? named : owning;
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
