import { type Api, connect } from '../../cluster/api.ts';
import { listReleases, type Revision } from '../../helm/store.ts';
import { confirm } from '../shared/confirm.ts';
import { EXIT } from '../shared/exit.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { count, dryRunLines, finish, type Line, noteLines } from '../shared/output.ts';
import { type Keeping, keepCrds } from './keep.ts';

interface KeepFlags extends WriteFlags {
  namespace?: string;
  all?: boolean;
}

const ONLY_SECRETS = "only Helm's Secret storage driver is supported";
const NOTES = [
  'an uninstall still deletes the objects that the release itself holds, custom resources included',
  'an upgrade or rollback stores a new manifest, so run this again before a later uninstall',
];

export async function runHelmKeep(name: string | undefined, flags: KeepFlags): Promise<void> {
  if (Boolean(name) === Boolean(flags.all)) throw new Error('give either the name of a release or --all');
  const driver = process.env.HELM_DRIVER ?? '';
  if (!['', 'secret', 'secrets'].includes(driver)) throw new Error(`HELM_DRIVER is ${driver}, and ${ONLY_SECRETS}`);

  const api = connect(flags);
  const revisions = await select(api, name, flags);
  const plan = revisions.map(({ namespace, name }) => `${namespace}/${name}: mark its CRDs, if any, to be kept.`);
  await confirm(flags, api.server, plan);
  const dryRun = flags.dryRun ?? false;
  const releases: Keeping[] = [];
  for (const revision of revisions) releases.push(await keepCrds(api, revision, dryRun));

  const notes = releases.some(({ crds, failure }) => crds.length > 0 && !failure) ? NOTES : [];
  const lines = releases.length > 0 ? releases.map(lineOf) : [`No release was found; ${ONLY_SECRETS}.`];
  finish(flags, {
    kind: 'HelmKeepResult',
    data: { dryRun, releases, notes },
    lines: [...lines, ...noteLines(notes), ...dryRunLines(flags)],
    exitCode: releases.some(({ failure }) => failure) ? EXIT.error : EXIT.ok,
  });
}

async function select(api: Api, name: string | undefined, flags: KeepFlags): Promise<Revision[]> {
  const namespace = flags.namespace ?? (name && (api.namespace ?? 'default'));
  const latest = (await listReleases(api, namespace)).map((history) => history.latest);
  if (!name) return latest.filter(({ status }) => status !== 'uninstalled');
  const named = latest.filter((revision) => revision.name === name);
  if (named.length === 0) throw new Error(`namespace ${namespace} has no Helm release ${name}; ${ONLY_SECRETS}`);
  return named;
}

function lineOf({ namespace, name, crds, changed, failure }: Keeping): Line {
  const release = `${namespace}/${name}`;
  if (failure) return { text: `${release}: ${failure}`, tone: 'bad' };
  if (crds.length === 0) return `${release}: no templated CRDs, so an uninstall deletes none`;
  return `${release}: ${count(crds.length, 'CRD')} ${changed ? 'now' : 'already'} kept (${crds.join(', ')})`;
}
