import type { Api } from '../client/api.ts';
import { apiPath } from '../client/paths.ts';
import type { Capabilities } from '../input/gitops/installer.ts';
import type { Baseline } from './baselines.ts';

/** All of discovery in one answer. */
const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json';

interface DiscoveredGroup {
  metadata: { name: string };
  versions?: { version: string; resources?: { responseKind?: { kind: string } }[] }[];
}

/** A chart is rendered once for all clusters: for the oldest Kubernetes among them, and with the APIs of any. */
export async function capabilitiesOf(baselines: Baseline[]): Promise<Capabilities> {
  const served = await Promise.all(baselines.flatMap(({ api }) => (api ? servedApis(api) : [])));
  return { kubeVersion: oldestVersion(baselines), apiVersions: [...new Set(served.flat())] };
}

export function oldestVersion(baselines: Baseline[]): string | undefined {
  return baselines.flatMap(({ kubernetes }) => kubernetes ?? []).sort((a, b) => a.minor - b.minor)[0]?.gitVersion;
}

/** As Helm lists them: `apps/v1` and `apps/v1/Deployment`. */
async function servedApis(api: Api): Promise<string[]> {
  const { items = [] } = await api.json<{ items?: DiscoveredGroup[] }>({ path: apiPath`/apis`, accept: AGGREGATED });
  return items.flatMap(({ metadata, versions = [] }) =>
    versions.flatMap(({ version, resources = [] }) => {
      const apiVersion = `${metadata.name}/${version}`;
      return [
        apiVersion,
        ...resources.flatMap(({ responseKind }) => (responseKind ? `${apiVersion}/${responseKind.kind}` : [])),
      ];
    }),
  );
}
