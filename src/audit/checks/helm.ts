import { hasCode } from '../../client/errors.ts';
import { findCrd } from '../../cluster/crds.ts';
import { fluxOwnerOf, folderCrds, metadataOf, templatedCrds } from '../../helm/contents.ts';
import { holdingsOf, isHoldingOf } from '../../helm/holdings.ts';
import { isKept } from '../../helm/keep-manifest.ts';
import type { Release } from '../../helm/release.ts';
import { type Newer, newerOf, staleness } from '../../helm/stale.ts';
import { type History, listReleases, readCurrent, wasDowngraded } from '../../helm/store.ts';
import { command } from '../../kube/command.ts';
import { findVersion } from '../../kube/crd.ts';
import { toCrd } from '../../kube/documents/crd.ts';
import { fluxOwner, type ReleaseName, releaseTitle } from '../../kube/ownership.ts';
import { messageOf } from '../../util/errors.ts';
import type { Cluster, ClusterCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';
import { protectionOf } from '../row.ts';

type Fix = Pick<AuditFinding, 'fix' | 'command'>;

export const helmReleases: ClusterCheck = {
  subject: 'Helm releases',
  async run(cluster): Promise<AuditFinding[]> {
    const findings: AuditFinding[] = [];
    const histories = await listReleases(cluster.api).catch((error: unknown) => {
      // Few who may audit may also list Secrets.
      if (!hasCode(error, 403)) throw error;
      cluster.note('Secrets may not be listed, so Helm releases were not compared with the cluster');
      return [];
    });
    for (const history of histories) {
      if (history.latest.status === 'uninstalled') continue;
      cluster.note("Helm does not store subcharts' crds/, so they were not compared");
      try {
        const { latest, deployed } = await readCurrent(cluster.api, history);
        findings.push(
          ...(await staleCrds(history, deployed, cluster)),
          ...unkeptCrds(history, latest, cluster),
          ...unservedObjects(history, [latest, deployed], cluster),
        );
      } catch (error) {
        cluster.gap(`could not check Helm release ${releaseTitle(history)}: ${messageOf(error)}`);
      }
    }
    return findings;
  },
};

async function staleCrds(history: History, release: Release, { api }: Cluster): Promise<AuditFinding[]> {
  const { name: chart = 'CHART', version } = release.chart?.metadata ?? {};
  const chartFlags = ['--chart', `REPO/${chart}`, ...(version ? ['--version', version] : [])];
  const fixes: Record<Newer, Fix> = {
    chart: {
      fix: "Upgrade it, with the chart's repository or path, which Helm does not record",
      command: command('crd-keeper', 'apply', ...chartFlags),
    },
    cluster: {
      fix: `The cluster's CRD is the newer one, so the chart's would be a downgrade. Move release ${releaseTitle(history)} to a chart that fits it`,
    },
    unknown: {
      fix: "The cluster's CRD may be the newer one. Before you apply the chart's, see what that would do",
      command: command('crd-keeper', 'check', ...chartFlags),
    },
  };
  const findings: AuditFinding[] = [];
  const time = (history.deployed ?? history.latest).created;
  let downgraded: boolean | undefined;
  for (const document of folderCrds(release)) {
    const shipped = toCrd(document);
    const live = await findCrd(api, shipped.metadata.name);
    const behind = staleness(shipped, live);
    if (!behind) continue;
    downgraded ??= await wasDowngraded(api, history, release);
    findings.push({
      id: 'stale-crd',
      crd: shipped.metadata.name,
      message: `compared with crds/ in Helm release ${releaseTitle(history)}, it ${behind}`,
      ...fixes[newerOf(shipped, live, { time, downgraded })],
    });
  }
  return findings;
}

/** Where the server denies the delete, only an uninstall that has already failed on it needs attention. */
function unkeptCrds(history: History, release: Release, cluster: Cluster): AuditFinding[] {
  const isHalfGone = history.latest.status === 'uninstalling';
  const unkept = templatedCrds(release)
    .map(metadataOf)
    .filter((metadata) => !isKept(metadata))
    .flatMap(({ name }) => cluster.crds.find(({ metadata }) => metadata.name === name) ?? [])
    .filter((crd) => isHalfGone || protectionOf(crd, cluster).protection !== 'enforce')
    .map(({ metadata }) => metadata);
  if (unkept.length === 0) return [];
  const flux = fluxOwnerOf(release) ?? unkept.map(fluxOwner).find(Boolean);
  const title = releaseTitle(history);
  const message = isHalfGone
    ? `Helm release ${title} is half uninstalled, and can neither finish nor be installed again while it tries to delete this CRD`
    : `uninstalling Helm release ${title} would delete it, and the server may not stop that`;
  return unkept.map(({ name }) => ({ id: 'helm-would-delete', crd: name, message, ...keepFix(history, flux) }));
}

function keepFix({ name, namespace, latest }: History, flux?: ReleaseName): Fix {
  const keep = command('crd-keeper', 'helm', 'keep', name, '-n', namespace);
  if (latest.status === 'uninstalling') return { fix: 'Have Helm keep it, and then uninstall again', command: keep };
  if (!flux) return { fix: 'Have Helm keep it', command: keep };
  return {
    fix: `Flux manages that release, so have the values or postRenderers of HelmRelease ${releaseTitle(flux)} put helm.sh/resource-policy: keep on its CRDs (see docs/upgrade.md)`,
  };
}

function unservedObjects(history: History, revisions: Release[], { crds }: Cluster): AuditFinding[] {
  return holdingsOf(history, revisions).flatMap((holding) => {
    const { kind, version } = holding;
    const crd = crds.find((candidate) => isHoldingOf(candidate, holding));
    if (!crd || findVersion(crd, version)?.served) return [];
    return {
      id: 'helm-version-unserved',
      crd: crd.metadata.name,
      message: `Helm release ${releaseTitle(history)} holds a ${kind} at ${version}, which is not served, so it can be neither upgraded nor uninstalled`,
      fix: `Serve ${version} again, then upgrade the release to a chart that uses another version`,
      command: command('kubectl', 'edit', 'crd', crd.metadata.name),
    };
  });
}
