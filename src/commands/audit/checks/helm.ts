import { findCrd } from '../../../cluster/crds.ts';
import { hasCode } from '../../../cluster/errors.ts';
import { documentsIn, folderCrds, manifestParts, templatedCrds } from '../../../helm/contents.ts';
import { isKept, metadataOf } from '../../../helm/keep-manifest.ts';
import type { Release } from '../../../helm/release.ts';
import { staleness } from '../../../helm/stale.ts';
import { type History, listReleases, readRevision } from '../../../helm/store.ts';
import { findVersion } from '../../../kube/crd.ts';
import { toCrd } from '../../../kube/documents/crd.ts';
import { command } from '../../../kube/text.ts';
import { messageOf } from '../../../util/errors.ts';
import type { Cluster, ClusterCheck, Finding } from '../check.ts';

export const helmReleases: ClusterCheck = {
  subject: 'Helm releases',
  async run(cluster): Promise<Finding[]> {
    const findings: Finding[] = [];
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
        findings.push(...(await inspect(history, cluster)));
      } catch (error) {
        cluster.gap(`could not check Helm release ${titleOf(history)}: ${messageOf(error)}`);
      }
    }
    return findings;
  },
};

async function inspect(history: History, cluster: Cluster): Promise<Finding[]> {
  const { latest, deployed = latest } = history;
  const { release } = await readRevision(cluster.api, latest);
  const running = deployed === latest ? release : (await readRevision(cluster.api, deployed)).release;
  return [
    ...(await staleCrds(history, running, cluster)),
    ...unkeptCrds(history, release, cluster),
    ...unservedObjects(history, running, cluster),
  ];
}

async function staleCrds(history: History, release: Release, { api }: Cluster): Promise<Finding[]> {
  const { name = 'CHART', version } = release.chart?.metadata ?? {};
  const findings: Finding[] = [];
  for (const document of folderCrds(release)) {
    const shipped = toCrd(document);
    const behind = staleness(shipped, await findCrd(api, shipped.metadata.name));
    if (!behind) continue;
    findings.push({
      id: 'stale-crd',
      crd: shipped.metadata.name,
      message: `compared with crds/ in Helm release ${titleOf(history)}, it ${behind}`,
      fix: "Upgrade it, with the chart's repository or path, which Helm does not record",
      command: command('crd-keeper', 'apply', '--chart', `REPO/${name}`, ...(version ? ['--version', version] : [])),
    });
  }
  return findings;
}

function unkeptCrds(history: History, release: Release, { crds }: Cluster): Finding[] {
  return templatedCrds(release)
    .map(metadataOf)
    .filter((metadata) => !isKept(metadata) && crds.some((crd) => crd.metadata.name === metadata.name))
    .map(({ name }) => ({
      id: 'helm-would-delete',
      crd: name,
      message: `uninstalling Helm release ${titleOf(history)} would try to delete it`,
      fix: 'Have Helm keep it',
      command: command('crd-keeper', 'helm', 'keep', history.name, '-n', history.namespace),
    }));
}

function unservedObjects(history: History, release: Release, { crds }: Cluster): Finding[] {
  const parts = manifestParts(release).filter((part) => !/^kind: CustomResourceDefinition$/m.test(part));
  const types = new Set(parts.flatMap(documentsIn).map(({ object }) => `${object.apiVersion}/${object.kind}`));
  return [...types].flatMap((type) => {
    const [group, version = '', kind] = type.split('/');
    const crd = crds.find(({ spec }) => spec.group === group && spec.names.kind === kind);
    if (!crd || findVersion(crd, version)?.served) return [];
    return {
      id: 'helm-version-unserved',
      crd: crd.metadata.name,
      message: `Helm release ${titleOf(history)} holds a ${kind} at ${version}, which is not served, so it can be neither upgraded nor uninstalled`,
      fix: `Serve ${version} again, then upgrade the release to a chart that uses another version`,
      command: command('kubectl', 'edit', 'crd', crd.metadata.name),
    };
  });
}

function titleOf({ namespace, name }: History): string {
  return `${namespace}/${name}`;
}
