import pMap from 'p-map';
import { type Api, connect } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { type Keeping, keepCrds } from '../../helm/keep.ts';
import { findStoredElsewhere, listReleases, type Revision } from '../../helm/store.ts';
import { releaseTitle } from '../../kube/ownership.ts';
import { command } from '../../kube/text.ts';
import { EXIT } from '../../util/exit.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { count, dryRunLines, finish, type Line, noteLines } from '../shared/output.ts';

interface KeepFlags extends WriteFlags {
  namespace?: string;
  all?: boolean;
}

const ONLY_SECRETS = "only Helm's Secret storage driver is supported";
const NOTES = [
  'an uninstall still deletes the objects that the release itself holds, custom resources included',
  'an upgrade or rollback stores a new manifest, so run this again before a later uninstall',
];
const FLUX_NOTE =
  "Flux drops the history of a release that was edited, and upgrades it, which takes the mark away again. Have the chart's values or the HelmRelease's postRenderers put helm.sh/resource-policy: keep on the CRDs (see docs/upgrade.md). Name the release here only to finish an uninstall";

export async function runHelmKeep(name: string | undefined, flags: KeepFlags): Promise<void> {
  if (Boolean(name) === Boolean(flags.all)) throw new Error('give either the name of a release or --all');
  const driver = process.env.HELM_DRIVER ?? '';
  if (!['', 'secret', 'secrets'].includes(driver)) throw new Error(`HELM_DRIVER is ${driver}, and ${ONLY_SECRETS}`);

  const api = connect(flags);
  const revisions = name ? [await findNamed(api, name, flags)] : await findAll(api, flags);
  const keepEach = (options: { dryRun: boolean }): Promise<Keeping[]> =>
    pMap(revisions, (revision) => keepCrds(api, revision, { ...options, editFlux: !flags.all }), { concurrency: 1 });
  const dryRun = flags.dryRun ?? false;
  if (!flags.yes && !dryRun) await confirm(flags, api, planLines(await keepEach({ dryRun: true })));
  const releases = await keepEach({ dryRun });

  const notes = notesOn(releases, revisions);
  const lines = releases.map((release) => lineOf(release, dryRun ? 'would be kept' : 'now kept'));
  if (lines.length === 0) lines.push(`No release was found; ${ONLY_SECRETS}.`);
  finish(flags, {
    kind: 'HelmKeepResult',
    data: { dryRun, releases, notes },
    lines: [...lines, ...noteLines(notes), ...dryRunLines(flags)],
    exitCode: releases.some(({ failure }) => failure) ? EXIT.error : EXIT.ok,
  });
}

async function findAll(api: Api, { namespace }: KeepFlags): Promise<Revision[]> {
  const histories = await listReleases(api, namespace);
  return histories.map(({ latest }) => latest).filter(({ status }) => status !== 'uninstalled');
}

async function findNamed(api: Api, name: string, flags: KeepFlags): Promise<Revision> {
  const namespace = flags.namespace ?? api.namespace ?? 'default';
  const here = (await listReleases(api, namespace)).find((history) => history.name === name);
  if (here) return here.latest;
  const missing = `namespace ${namespace} has no Helm release ${name}`;
  const [found, ...others] = await findStoredElsewhere(api, { name, namespace }).catch((error) => {
    if (!hasCode(error, 403)) throw error;
    throw new Error(
      `${missing}, and other namespaces may not be searched: if Flux stores it in one, name that with -n`,
    );
  });
  if (!found) throw new Error(`${missing}; ${ONLY_SECRETS}`);
  if (others.length > 0)
    throw new Error(`${missing}: choose with -n from ${[found, ...others].map(releaseTitle).join(', ')}`);
  return found.latest;
}

function planLines(releases: Keeping[]): Line[] {
  const lines = releases.map((release) => lineOf(release, 'will be kept'));
  return [...lines, ...noteLines(releases.some(({ flux }) => flux) ? [FLUX_NOTE] : [])];
}

function notesOn(releases: Keeping[], revisions: Revision[]): string[] {
  const kept = releases.filter(({ crds, failure, skipped }) => crds.length > 0 && !failure && !skipped);
  const halfGone = new Set(revisions.filter(({ status }) => status === 'uninstalling').map(releaseTitle));
  const finishing = kept
    .filter((release) => halfGone.has(releaseTitle(release)) && !release.flux)
    .map(
      ({ name, namespace }) =>
        `to finish the uninstall that failed:  ${command('helm', 'uninstall', name, '-n', namespace)}`,
    );
  return [...(kept.length > 0 ? NOTES : []), ...(releases.some(({ flux }) => flux) ? [FLUX_NOTE] : []), ...finishing];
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
