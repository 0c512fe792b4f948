import { connect } from '../../client/api.ts';
import { command } from '../../kube/command.ts';
import { countOf } from '../../kube/text.ts';
import { savedCrdNames } from '../../recovery/copy/find.ts';
import { type Dependents, kindsText, sumDependents, unlistedSentences } from '../../recovery/dependents.ts';
import { type CrdDeletion, carryOutDelete, planDelete } from '../../recovery/removal/delete.ts';
import { EXIT, type ExitCode } from '../../util/exit.ts';
import { boundHeap } from '../../util/heap.ts';
import { type DependentsJson, dependentsJson, type SavedJson, savedJson } from '../backup/output.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { count, dryRunLines, finish, type Line, noteLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';

interface DeleteFlags extends WriteFlags {
  to: string;
  keepDependents?: boolean;
  collectDependents?: boolean;
  skipUnlisted?: boolean;
}

interface DeleteResult {
  dryRun: boolean;
  crds: DeletedJson[];
}

interface DeletedJson extends Partial<SavedJson> {
  crd: string;
  deleted: boolean;
  gone: boolean;
  detached?: DependentsJson;
  /** The part of `dependents` that the garbage collector deletes. */
  collected?: DependentsJson;
  approval?: string;
  heldBy?: string;
  denial?: string[];
}

export async function runDelete(patterns: string[], flags: DeleteFlags): Promise<void> {
  boundHeap();
  const api = connect(flags);
  const { to: folder, skipUnlisted, dryRun = false } = flags;
  const keep = flags.keepDependents ? 'all' : flags.collectDependents ? 'none' : 'held';
  const plan = await withProgress((progress) => planDelete(api, patterns, { folder, keep, skipUnlisted }, progress));
  const { deletions } = plan;
  const end = (lines: Line[], exitCode: ExitCode = EXIT.ok): void => {
    const data: DeleteResult = { dryRun, crds: deletions.map(deletedJson) };
    finish(flags, { kind: 'DeleteResult', data, lines: [...lines, ...dryRunLines(flags)], exitCode });
  };

  const denials = deletions.flatMap(({ denial }) => denial ?? []);
  if (denials.length > 0) return end([...new Set(denials), 'Nothing was changed.'], EXIT.found);
  if (plan.work && dryRun) return end(planLines(deletions, folder));
  if (plan.work) await confirm(flags, api, planLines(deletions, folder));
  await withProgress((progress) => carryOutDelete(api, plan, progress));
  end(await resultLines(deletions, folder));
}

function deletedJson({ name, saved, deleted, approval, heldBy, denial, ...tallies }: CrdDeletion): DeletedJson {
  const [dependents, detached, collected] = [tallies.dependents, tallies.detached, tallies.collected].map(
    (tally) => tally && dependentsJson(tally),
  );
  const state = { deleted, gone: deleted && !heldBy, approval, heldBy, denial };
  return { crd: name, ...(saved && savedJson(saved)), ...state, dependents, detached, collected };
}

function sumOf(deletions: CrdDeletion[], field: 'dependents' | 'detached' | 'collected'): Dependents {
  return sumDependents(deletions.flatMap((deletion) => deletion[field] ?? []));
}

function planLines(deletions: CrdDeletion[], folder: string): Line[] {
  const due = deletions.filter(({ deleted }) => !deleted);
  const [detached, collected] = [sumOf(due, 'detached'), sumOf(due, 'collected')];
  const detaching = [
    `First detach ${kindsText(detached)}, to stay in the cluster with whatever they own.`,
    'Stop the controller of these objects before you go on: it may attach its dependents again, or delete them itself.',
  ];
  const collecting = `the garbage collector would also delete ${kindsText(collected)}, which no copy holds (--keep-dependents keeps them)`;
  return [
    `Save to ${folder}, and then delete:`,
    ...due.map(
      ({ name, crd, objects }) =>
        `  ${name} and ${crd && objects !== undefined ? countOf(crd, objects) : 'its objects'}`,
    ),
    ...(detached.total > 0 ? detaching : []),
    ...noteLines([
      ...(collected.total > 0 ? [collecting] : []),
      ...unlistedSentences(sumOf(due, 'dependents').unlisted),
    ]),
  ];
}

async function resultLines(deletions: CrdDeletion[], folder: string): Promise<Line[]> {
  const [detached, collected] = [sumOf(deletions, 'detached'), sumOf(deletions, 'collected')];
  const copies = deletions.flatMap(({ saved }) => saved ?? []);
  const objects = copies.reduce((total, copy) => total + copy.objects, 0);
  const [subject, place] =
    copies[0] && copies.length === 1 ? [copies[0].crd, copies[0].path] : [count(copies.length, 'CRD'), folder];
  const held = deletions.filter(({ heldBy }) => heldBy);
  const notes = [
    ...copies.flatMap(({ crd, notes: own }) => own.map((note) => (copies.length > 1 ? `${crd}: ${note}` : note))),
    ...unlistedSentences(sumOf(deletions, 'dependents').unlisted),
    ...(collected.total > 0
      ? [`the garbage collector deletes ${kindsText(collected)} too, and no copy holds those`]
      : []),
  ];
  // The folder alone would also restore whatever else it holds.
  const isAlone = copies.length > 1 && (await savedCrdNames(folder)).length === copies.length;
  const restore = command('crd-keeper', 'restore', ...(isAlone ? [folder] : copies.map(({ path }) => path)));
  const rescue = command('crd-keeper', 'rescue', ...held.map(({ name }) => name), '--to', folder);
  return [
    `${subject}: saved with ${count(objects, 'object')} in ${place}, and deleted`,
    ...(detached.total > 0 ? [`Detached, and still in the cluster: ${kindsText(detached)}`] : []),
    ...noteLines(notes),
    ...held.map(
      ({ name, heldBy }): Line => ({ text: `${name} is still Terminating, held by ${heldBy}`, tone: 'warning' }),
    ),
    held.length === deletions.length
      ? `It goes once those are removed. To take the delete back instead: ${rescue}`
      : `To bring it back: ${restore}`,
  ];
}
