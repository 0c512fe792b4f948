import { type Api, connect } from '../../client/api.ts';
import { lacksPermission } from '../../cluster/failures.ts';
import type { Keeping } from '../../helm/keep.ts';
import { chooseReleases, keepEach, ONLY_SECRETS } from '../../helm/keep-releases.ts';
import { command } from '../../kube/command.ts';
import { releaseTitle } from '../../kube/ownership.ts';
import { releaseHolds } from '../../recovery/holds/holds.ts';
import { installNamespace } from '../../recovery/snapshots/find.ts';
import { EXIT } from '../../util/exit.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { count, dryRunLines, finish, type Line, noteLines } from '../shared/output.ts';
import { type HelmKeepResult, keptRelease } from './json.ts';

interface KeepFlags extends WriteFlags {
  namespace?: string;
  all?: boolean;
}

const NOTES = [
  'an uninstall still deletes the objects that the release itself holds, custom resources included',
  'an upgrade or rollback stores a new manifest, so run this again before a later uninstall',
];
const FLUX_NOTE =
  "Flux drops the history of a release that was edited, and upgrades it, which takes the mark away again. Have the chart's values or the HelmRelease's postRenderers put helm.sh/resource-policy: keep on the CRDs (see docs/upgrade.md). Name the release here only to finish an uninstall";

export async function runHelmKeep(name: string | undefined, flags: KeepFlags): Promise<void> {
  if (Boolean(name) === Boolean(flags.all)) throw new Error('give either the name of a release or --all');
  const api = connect(flags);
  const choice = { name, namespace: flags.namespace };
  const revisions = await chooseReleases(api, choice);
  const dryRun = flags.dryRun ?? false;
  if (!flags.yes && !dryRun) await confirm(flags, api, planLines(await keepEach(api, revisions, choice, true)));
  const releases = await keepEach(api, revisions, choice, dryRun);

  const notes = [...notesOn(releases), ...(dryRun ? [] : await letUninstallsFinish(api, releases))];
  const lines = releases.map((release) => lineOf(release, dryRun ? 'would be kept' : 'now kept'));
  if (lines.length === 0) lines.push(`No release was found; ${ONLY_SECRETS}.`);
  finish(flags, {
    kind: 'HelmKeepResult',
    data: { dryRun, releases: releases.map(keptRelease), notes } satisfies HelmKeepResult,
    lines: [...lines, ...noteLines(notes), ...dryRunLines(flags)],
    exitCode: releases.some(({ failure }) => failure) ? EXIT.error : EXIT.ok,
  });
}

/** The denied uninstall holds its caller, which would make the next one fail too. What that deletes is still saved. */
async function letUninstallsFinish(api: Api, releases: Keeping[]): Promise<string[]> {
  const crds = releases.filter((one) => one.uninstalling && !one.failure && !one.skipped).flatMap((one) => one.crds);
  try {
    if (crds.length > 0) await releaseHolds(api, await installNamespace(api), crds, 'callers');
    return [];
  } catch (error) {
    if (!lacksPermission(error)) throw error;
    return ["you may not end crd-keeper's hold, so an uninstall can finish only a minute after the last one failed"];
  }
}

function planLines(releases: Keeping[]): Line[] {
  const lines = releases.map((release) => lineOf(release, 'will be kept'));
  return [...lines, ...noteLines(releases.some(({ flux }) => flux) ? [FLUX_NOTE] : [])];
}

function notesOn(releases: Keeping[]): string[] {
  const kept = releases.filter(({ crds, failure, skipped }) => crds.length > 0 && !failure && !skipped);
  const conversions = kept
    .flatMap(({ conversionServices }) => [...conversionServices])
    .map(
      ([service, crds]) =>
        `an uninstall deletes the Service ${service}, which is the conversion webhook of ${crds.join(', ')}. Until it is back, reads that need conversion fail, and that can stall garbage collection and the deletion of namespaces. Take a backup first`,
    );
  const finishing = kept
    .filter(({ uninstalling, flux }) => uninstalling && !flux)
    .map(
      ({ name, namespace }) =>
        `to finish the uninstall that failed:  ${command('helm', 'uninstall', name, '-n', namespace)}`,
    );
  return [
    ...(kept.length > 0 ? NOTES : []),
    ...conversions,
    ...(releases.some(({ flux }) => flux) ? [FLUX_NOTE] : []),
    ...finishing,
  ];
}

function lineOf(keeping: Keeping, outcome: string): Line {
  const { crds, changed, flux, skipped, failure } = keeping;
  const release = releaseTitle(keeping);
  if (failure) return { text: `${release}: ${failure}`, tone: 'bad' };
  if (skipped)
    return { text: `${release}: left alone, because Flux manages it (HelmRelease ${flux})`, tone: 'warning' };
  if (crds.length === 0) return `${release}: no templated CRDs, so an uninstall deletes none`;
  return `${release}: ${count(crds.length, 'CRD')} ${changed ? outcome : 'already kept'} (${crds.join(', ')})`;
}
