/**
 * A delete cannot be called off, so a rescue lets it finish and then restores. Nothing but the cluster and the folder
 * says how far an earlier run got: a CRD that is still Terminating is saved and released, and after that its copy is
 * restored.
 */

import { type Api, connect } from '../../client/api.ts';
import { findCrd, findExactCrd } from '../../cluster/crds.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import type { OwnedObjects } from '../../cluster/owned.ts';
import { parseExact } from '../../kube/documents/exact-json.ts';
import { command, countOf } from '../../kube/text.ts';
import type { Crd } from '../../kube/types.ts';
import { findCopy } from '../../recovery/copy/find.ts';
import { type BackupManifest, RESCUE_ANNOTATION } from '../../recovery/copy/format.ts';
import { type Copy, readCrd } from '../../recovery/copy/open.ts';
import { directDependents, kindsText, tallyDependents, unlistedSentences } from '../../recovery/dependents.ts';
import { waitUntilGone } from '../../recovery/removal/gone.ts';
import {
  dependentsOf,
  earlierCopy,
  type Removal,
  saveAndDetach,
  surveyDependents,
  withWayBack,
} from '../../recovery/removal/prepare.ts';
import { release, requireWayBack } from '../../recovery/removal/release.ts';
import { isLoosened, tightenSchema } from '../../recovery/restore/loosen.ts';
import { restore } from '../../recovery/restore/restore.ts';
import { EXIT } from '../../util/exit.ts';
import type { Progress } from '../../util/progress.ts';
import { savedLine } from '../backup/run.ts';
import { restoredLines, restoreExitCode } from '../restore/output.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { boundHeap } from '../shared/heap.ts';
import { count, dryRunLines, finish, type Line, noteLines, writeLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';

interface RescueFlags extends WriteFlags {
  to: string;
  skipUnlisted?: boolean;
}

const STOP_CONTROLLER =
  'Stop the controller of these objects first: while it runs it acts on the delete, and may destroy what they manage.';

const isByRescue = ({ madeBy }: BackupManifest): boolean => madeBy === 'rescue';

export async function runRescue(name: string, flags: RescueFlags): Promise<void> {
  boundHeap();
  const api = connect(flags);
  const crd = await findExactCrd(api, name);
  if (!crd?.metadata.deletionTimestamp) return finishRescue(api, name, crd, flags);
  const { to: folder, skipUnlisted } = flags;
  const removal: Removal = { api, crd, folder, madeBy: 'rescue', keepDependents: true, skipUnlisted };
  try {
    await rescueTerminating(removal, flags);
  } catch (error) {
    // Once its last object is released, the CRD can go at any step, and every request for its objects then fails.
    const live = await findCrd(api, name).catch(() => crd);
    if (live || !(await earlierCopy(removal, isByRescue))) throw error;
    await finishRescue(api, name, undefined, flags);
  }
}

/** `crd` is the one that an earlier run has created again, if it got that far. */
async function finishRescue(api: Api, name: string, crd: Crd | undefined, flags: RescueFlags): Promise<void> {
  const copy = await findCopy(flags.to, name, isByRescue);
  if (!copy && crd) throw new Error(`${name} is not being deleted, so there is nothing to rescue`);
  if (!copy) {
    const undo = command('crd-keeper', 'undo', name);
    throw new Error(`the cluster has no CRD named ${name}, and ${flags.to} holds no rescue of it; try "${undo}"`);
  }
  const { objects, createdAt } = copy.manifest;
  const plan = `${name}: finish the rescue of ${createdAt}, by restoring ${count(objects, 'object')} from ${copy.path}`;
  await confirm(flags, api, [plan]);
  return restoreRescued(api, copy, flags, { fields: {}, lines: [] });
}

async function rescueTerminating(removal: Removal, flags: RescueFlags): Promise<void> {
  const { api, crd } = removal;
  const earlier = await earlierRescue(removal);
  await requireWayBack(api, crd);
  const owned = await withProgress((progress) => surveyDependents(removal, progress));
  const plan = await planLines(removal, owned);
  if (flags.dryRun) {
    const data = { dryRun: true, crds: [{ crd: crd.metadata.name, dependents: dependentsOf(crd, owned) }] };
    return finish(flags, { kind: 'RescueResult', data, lines: [...plan, ...dryRunLines(flags)], exitCode: EXIT.ok });
  }
  if (flags.yes) writeLines(process.stderr, [STOP_CONTROLLER]);
  await confirm(flags, api, plan);

  if (earlier && isLoosened(crd)) {
    // An interrupted run loosened the schema, and the new copy must have the real one.
    await tightenSchema(api, await readCrd(earlier, parseExact));
    removal.crd = (await findExactCrd(api, crd.metadata.name)) ?? crd;
  }
  const { saved, copy, detached } = await withProgress((progress) => saveAndDetach(removal, owned, progress));
  await withProgress((progress) => letGo(removal, copy, progress)).catch((error) =>
    Promise.reject(withWayBack(error, copy)),
  );
  const lines: Line[] = [
    savedLine(saved),
    ...noteLines([...saved.notes, ...unlistedSentences(owned.unlisted), ...(await alreadyGoneNotes(removal, copy))]),
    ...(detached.total > 0 ? [`${saved.crd}: detached ${kindsText(detached)}`] : []),
  ];
  return restoreRescued(api, copy, flags, { fields: { detached }, lines });
}

/** Throws if an earlier run has released objects that only another folder holds. */
async function earlierRescue(removal: Removal): Promise<Copy | undefined> {
  const copy = await earlierCopy(removal, isByRescue);
  const elsewhere = removal.crd.metadata.annotations?.[RESCUE_ANNOTATION];
  if (copy || !elsewhere) return copy;
  throw new Error(
    `an earlier rescue released objects that only its copy holds, ${elsewhere}: give --to the same folder as then, ` +
      `or remove the CRD's annotation ${RESCUE_ANNOTATION} to do without them`,
  );
}

async function planLines({ api, crd, folder }: Removal, owned: OwnedObjects): Promise<Line[]> {
  const { total } = await clusterSource(api).count(crd);
  const direct = tallyDependents(directDependents(owned.objects, crd));
  return [
    `${crd.metadata.name} has been Terminating since ${crd.metadata.deletionTimestamp}. The rescue will:`,
    `  save it and ${total === undefined ? 'its objects' : countOf(crd, total)} to ${folder}`,
    ...(direct.total > 0 ? [`  detach ${kindsText(direct)}`] : []),
    '  remove the finalizers, so that the CRD and its objects go',
    '  create them again, and link what they own',
    ...noteLines(unlistedSentences(owned.unlisted)),
    { text: STOP_CONTROLLER, tone: 'warning' },
  ];
}

async function letGo({ api, crd }: Removal, copy: Copy, progress: Progress): Promise<void> {
  await release(api, crd, copy, progress);
  const holder = await waitUntilGone(api, crd, progress);
  if (holder) throw new Error(`${crd.metadata.name} is saved in ${copy.path}, but is still held by ${holder}`);
}

/** Objects without finalizers went as soon as the CRD was deleted. */
async function alreadyGoneNotes(removal: Removal, rescued: Copy): Promise<string[]> {
  // Only advice depends on this copy, so a damaged one is no reason to stop.
  const copy = await earlierCopy(removal, (manifest) => !isByRescue(manifest)).catch(() => undefined);
  if (copy?.manifest.madeBy === 'delete') return [];
  const fuller = copy && copy.manifest.objects > rescued.manifest.objects;
  const way = command('crd-keeper', ...(fuller ? ['restore', copy.path] : ['undo', rescued.manifest.crd]));
  return [`any objects that no finalizer held were gone before this copy was made; "${way}" may bring them back`];
}

async function restoreRescued(
  api: Api,
  copy: Copy,
  flags: RescueFlags,
  before: { fields: object; lines: Line[] },
): Promise<void> {
  const { dryRun = false } = flags;
  const results = await withProgress((progress) => restore(api, [copy], { overwrite: false, dryRun, progress })).catch(
    (error) => Promise.reject(withWayBack(error, copy)),
  );
  const exitCode = restoreExitCode(results);
  const next =
    exitCode === EXIT.ok
      ? 'The rescue is complete. Start the controller again.'
      : `The rescue is not complete. ${copy.path} holds everything: remove the cause, and run this again.`;
  finish(flags, {
    kind: 'RescueResult',
    data: { dryRun, crds: results.map((result) => ({ ...result, ...before.fields })) },
    lines: [
      ...before.lines,
      ...results.flatMap((result) => restoredLines(result, flags)),
      ...(dryRun ? dryRunLines(flags) : [next]),
    ],
    exitCode,
  });
}
