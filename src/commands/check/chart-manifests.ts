import type { Api } from '../../cluster/api.ts';
import { apiPath } from '../../cluster/paths.ts';
import type { Manifest } from '../../kube/documents/manifest.ts';
import { claimedFor, helmOwner, type ReleaseName } from '../../kube/ownership.ts';
import type { Crd } from '../../kube/types.ts';
import { type ChartFlags, renderChart } from './chart.ts';
import type { Baseline } from './check.ts';
import { readManifests } from './manifests.ts';

/** A CRD template may name the release, as in a conversion webhook's Service, so the right release matters. */
export async function chartManifests(
  chart: string,
  flags: ChartFlags,
  baseline: Baseline,
  api?: Api,
): Promise<Manifest[]> {
  const kubeVersion = (await api?.json<{ gitVersion: string }>({ path: apiPath`/version` }))?.gitVersion;
  const render = async (release?: ReleaseName): Promise<Manifest[]> => {
    const chosen = release ? { ...flags, release: release.name, namespace: release.namespace } : flags;
    return readManifests([await renderChart(chart, chosen, kubeVersion)], [`chart ${chart} with these values`], true);
  };
  let release = flags.release
    ? { name: flags.release, namespace: flags.namespace ?? api?.namespace ?? 'default' }
    : undefined;
  let manifests = await render(release);
  if (!release) {
    release = await owningRelease(manifests, baseline, flags.namespace);
    if (release) manifests = await render(release);
  }
  for (const manifest of manifests.filter(({ templated }) => templated)) {
    markForHelm(manifest, await baseline.findCrd(manifest.crd.metadata.name), release);
  }
  return manifests;
}

async function owningRelease(
  manifests: Manifest[],
  baseline: Baseline,
  namespace?: string,
): Promise<ReleaseName | undefined> {
  for (const { crd } of manifests) {
    const live = await baseline.findCrd(crd.metadata.name);
    const owner = live && helmOwner(live.metadata);
    if (!owner || (namespace && namespace !== owner.namespace)) continue;
    baseline.notes.push(
      `the chart is rendered as release ${owner.namespace}/${owner.name}, without that release's values`,
    );
    return owner;
  }
  return undefined;
}

/** Helm refuses to install or upgrade a chart whose templates hold a CRD that exists without these marks. */
function markForHelm({ crd, notes }: Manifest, live?: Crd, release?: ReleaseName): void {
  if (live) return;
  if (release) crd.metadata = claimedFor(crd.metadata, release);
  else notes.push('Helm adopts this templated CRD only if it is created with --release and --namespace');
}
