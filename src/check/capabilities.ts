import type { Api } from '../client/api.ts';
import { apiPath } from '../client/paths.ts';
import type { Capabilities } from '../input/gitops/installer.ts';
import type { Baseline } from './baselines.ts';

/** All of discovery in one answer. */
const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json';

interface DiscoveredGroup {
  /** The core group has no name. */
  metadata?: { name?: string };
  versions?: { version: string; resources?: { responseKind?: { kind: string } }[] }[];
}

/** A chart is rendered once for all clusters: for the oldest Kubernetes among them, and with the APIs of any. */
export async function capabilitiesOf(baselines: Baseline[]): Promise<Capabilities> {
  const served = await Promise.all(baselines.flatMap(({ api }) => (api ? servedApis(api) : [])));
  return { kubeVersion: oldestVersion(baselines), apiVersions: [...new Set(served.flat())] };
}

function oldestVersion(baselines: Baseline[]): string | undefined {
  return baselines.flatMap(({ kubernetes }) => kubernetes ?? []).sort((a, b) => a.minor - b.minor)[0]?.gitVersion;
}

/** As Helm lists them: `apps/v1` and `apps/v1/Deployment`. */
async function servedApis(api: Api): Promise<string[]> {
  const lists = await Promise.all(
    [apiPath`/api`, apiPath`/apis`].map((path) =>
      api.json<{ items?: DiscoveredGroup[] }>({ path, accept: AGGREGATED }),
    ),
  );
  return lists
    .flatMap(({ items = [] }) => items)
    .flatMap(({ metadata, versions = [] }) =>
      versions.flatMap(({ version, resources = [] }) => {
        const apiVersion = metadata?.name ? `${metadata.name}/${version}` : version;
        return [
          apiVersion,
          ...resources.flatMap(({ responseKind }) => (responseKind ? `${apiVersion}/${responseKind.kind}` : [])),
        ];
      }),
    );
}
