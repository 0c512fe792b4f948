import { type Api, connect } from '../../client/api.ts';
import { ifFound } from '../../client/errors.ts';
import { approvalFor, type CrdWrite, writeApproved } from '../../cluster/approved.ts';
import { deleteCrd, findExactCrd, requireCrd } from '../../cluster/crds.ts';
import { readDenial } from '../../cluster/denial.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import type { OwnedObjects } from '../../cluster/owned.ts';
import { command, countOf } from '../../kube/text.ts';
import type { Crd } from '../../kube/types.ts';
import { findCopy } from '../../recovery/copy/find.ts';
import type { Copy } from '../../recovery/copy/open.ts';
import {
  dependentsSentences,
  directDependents,
  kindsText,
  tallyDependents,
  unlistedSentences,
} from '../../recovery/dependents.ts';
import { waitUntilGone } from '../../recovery/removal/gone.ts';
import {
  dependentsOf,
  earlierCopy,
  type Removal,
  saveAndDetach,
  surveyDependents,
  withWayBack,
} from '../../recovery/removal/prepare.ts';
import { EXIT, type ExitCode } from '../../util/exit.ts';
import { savedLine } from '../backup/run.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { boundHeap } from '../shared/heap.ts';
import { dryRunLines, finish, type Line, noteLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';

interface DeleteFlags extends WriteFlags {
  to: string;
  keepDependents?: boolean;
  skipUnlisted?: boolean;
}

/** `fields` go into the JSON result. */
interface DeleteOutcome {
  fields: object;
  lines: Line[];
  exitCode?: ExitCode;
}

export async function runDelete(name: string, flags: DeleteFlags): Promise<void> {
  boundHeap();
  const api = connect(flags);
  const crd = await findExactCrd(api, name);
  const isAlive = crd && !crd.metadata.deletionTimestamp;
  const {
    fields,
    lines,
    exitCode = EXIT.ok,
  } = await (isAlive ? deleteLive(api, crd, flags) : resume(api, name, crd, flags));
  const data = { dryRun: flags.dryRun ?? false, crds: [{ crd: name, deleted: false, gone: false, ...fields }] };
  finish(flags, { kind: 'DeleteResult', data, lines: [...lines, ...dryRunLines(flags)], exitCode });
}

async function deleteLive(api: Api, crd: Crd, flags: DeleteFlags): Promise<DeleteOutcome> {
  const { name, uid } = crd.metadata;
  const { to: folder, keepDependents = false, skipUnlisted } = flags;
  const removal: Removal = { api, crd, folder, madeBy: 'delete', keepDependents, skipUnlisted };
  // An approval sets off the garbage collector's own delete, if the CRD's owner is gone.
  const write: CrdWrite = ({ dryRun }) => ifFound(deleteCrd(api, name, { uid, dryRun }));
  try {
    await approvalFor(api, name, write);
  } catch (error) {
    const denial = readDenial(error)?.lines;
    if (!denial) throw error;
    return { fields: { denial }, lines: [...denial, 'Nothing was changed.'], exitCode: EXIT.found };
  }
  const owned = await withProgress((progress) => surveyDependents(removal, progress));
  const plan = await planLines(removal, owned);
  if (flags.dryRun) return { fields: { dependents: dependentsOf(crd, owned) }, lines: plan };
  await confirm(flags, api, plan);

  const { saved, copy, detached } = await withProgress((progress) => saveAndDetach(removal, owned, progress));
  const approval = await writeApproved(api, name, write).catch((error) => Promise.reject(withWayBack(error, copy)));
  const end = await awaitEnd(api, crd, copy, flags);
  const { dependents } = saved;
  const lost = `the garbage collector deletes ${kindsText(dependents)} too, and no copy holds those`;
  const lines: Line[] = [
    savedLine(saved),
    ...noteLines([...saved.notes, ...unlistedSentences(dependents.unlisted)]),
    ...(detached.total > 0 ? [`${name}: detached ${kindsText(detached)}`] : []),
    ...(approval ? [`${name}: approved as ${approval}`] : []),
    ...noteLines(!keepDependents && dependents.total > 0 ? [lost] : []),
    ...end.lines,
  ];
  return { fields: { ...saved, detached, approval, ...end.fields }, lines };
}

async function planLines({ api, crd, folder, keepDependents }: Removal, owned: OwnedObjects): Promise<Line[]> {
  const { total } = await clusterSource(api).count(crd);
  const objects = total === undefined ? 'its objects' : countOf(crd, total);
  const plan = `${crd.metadata.name}: save the CRD and ${objects} to ${folder}, then delete them`;
  const dependents = dependentsOf(crd, owned);
  if (!keepDependents) {
    const advice = dependents.total > 0 ? ['--keep-dependents keeps them'] : [];
    return [plan, ...noteLines([...dependentsSentences(dependents), ...advice])];
  }
  const direct = tallyDependents(directDependents(owned.objects, crd));
  const detaching = [
    `First detach ${kindsText(direct)}, to stay in the cluster with whatever they own.`,
    'Stop the controller of these objects before you go on: it may attach its dependents again, or delete them itself.',
  ];
  return [plan, ...(direct.total > 0 ? detaching : []), ...noteLines(unlistedSentences(owned.unlisted))];
}

/** The delete has been sent already. A new copy would lack what has gone since, and hide the whole one. */
async function resume(api: Api, name: string, crd: Crd | undefined, flags: DeleteFlags): Promise<DeleteOutcome> {
  const byDelete = ({ madeBy }: Copy['manifest']): boolean => madeBy === 'delete';
  const copy = await (crd ? earlierCopy({ crd, folder: flags.to }, byDelete) : findCopy(flags.to, name, byDelete));
  if (!copy) {
    await requireCrd(api, name);
    throw new Error(`${name} is being deleted already; "${rescueCommand(name, flags)}" takes back what is left of it`);
  }
  const { path, manifest } = copy;
  const saved = { crd: name, path, version: manifest.version, objects: manifest.objects };
  const end = await awaitEnd(api, crd, copy, flags);
  const earlier = `${savedLine(saved)}, by an earlier run at ${manifest.createdAt}`;
  return { fields: { ...saved, ...end.fields }, lines: [earlier, ...end.lines] };
}

async function awaitEnd(api: Api, crd: Crd | undefined, copy: Copy, flags: DeleteFlags): Promise<DeleteOutcome> {
  const name = copy.manifest.crd;
  const heldBy = crd && (await withProgress((progress) => waitUntilGone(api, crd, progress)));
  const fields = { deleted: true, gone: !heldBy, heldBy };
  if (!heldBy) {
    const restore = command('crd-keeper', 'restore', copy.path);
    return { fields, lines: [`${name}: deleted`, `To bring it back: ${restore}`] };
  }
  const lines: Line[] = [
    { text: `${name}: deleted, but still Terminating, held by ${heldBy}`, tone: 'warning' },
    `It goes once those are removed. To take the delete back instead: ${rescueCommand(name, flags)}`,
  ];
  return { fields, lines };
}

function rescueCommand(name: string, { to }: DeleteFlags): string {
  return command('crd-keeper', 'rescue', name, '--to', to);
}
