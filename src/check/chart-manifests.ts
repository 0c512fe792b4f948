import { type ChartOptions, renderChart } from '../input/chart.ts';
import { type ManifestSet, type PlacedManifest, readManifests } from '../input/manifests.ts';
import { claimedFor, helmOwner, type ReleaseName, releaseTitle } from '../kube/ownership.ts';
import type { Crd } from '../kube/types.ts';
import type { Baseline } from './baselines.ts';

export interface ChartManifests extends ManifestSet {
  /** The release that the chart was rendered as, if one is known. */
  release?: ReleaseName;
}

/** A CRD template may name the release, as in a conversion webhook's Service, so the right release matters. */
export async function chartManifests(chart: string, flags: ChartOptions, baseline: Baseline): Promise<ChartManifests> {
  const kubeVersion = baseline.kubernetes?.gitVersion;
  const render = async (release?: ReleaseName): Promise<ChartManifests> => {
    const asRelease = release && { release: release.name, namespace: release.namespace };
    return { ...(await readManifests(await renderChart(chart, { ...flags, ...asRelease, kubeVersion }))), release };
  };
  const namespace = flags.namespace ?? baseline.api?.namespace ?? 'default';
  let rendered = await render(flags.release ? { name: flags.release, namespace } : undefined);
  const owner = flags.release ? undefined : await owningRelease(rendered.manifests, baseline, flags.namespace);
  if (owner) {
    rendered = await render(owner);
    rendered.notes.push(`the chart is rendered as release ${releaseTitle(owner)}, without that release's values`);
  }
  for (const manifest of rendered.manifests.filter(({ templated }) => templated)) {
    markForHelm(manifest, await baseline.findCrd(manifest.crd.metadata.name), rendered.release);
  }
  return rendered;
}

async function owningRelease(
  manifests: PlacedManifest[],
  baseline: Baseline,
  namespace?: string,
): Promise<ReleaseName | undefined> {
  for (const { crd } of manifests) {
    const live = await baseline.findCrd(crd.metadata.name);
    const owner = live && helmOwner(live.metadata);
    if (owner && (!namespace || namespace === owner.namespace)) return owner;
  }
  return undefined;
}

/** Helm refuses to install or upgrade a chart whose templates hold a CRD that exists without these marks. */
function markForHelm({ crd, notes }: PlacedManifest, live?: Crd, release?: ReleaseName): void {
  if (live) return;
  if (release) crd.metadata = claimedFor(crd.metadata, release);
  else notes.push('Helm adopts this templated CRD only if it is created with --release and --namespace');
}
