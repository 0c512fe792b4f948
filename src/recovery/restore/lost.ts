import { findCrd } from '../../cluster/crds.ts';
import type { Owned } from '../../cluster/owned.ts';
import { command } from '../../kube/command.ts';
import { kindsText, resourceOf, tallyDependents } from '../dependents.ts';
import type { RestoreTask } from './task.ts';

interface Unlinked {
  gone: Owned[];
  terminating: Owned[];
  /** All that the copy records, with the dependents of dependents. */
  recorded: Owned[];
}

/** A dependent that is being deleted is as good as lost, unless it is a custom resource, which `undo` can take back. */
export async function reportLost(
  { api, result }: RestoreTask,
  { gone, terminating, recorded }: Unlinked,
): Promise<void> {
  let lost = [...gone];
  for (const resource of new Set(terminating.map(resourceOf))) {
    const objects = terminating.filter((dependent) => resourceOf(dependent) === resource);
    if (await findCrd(api, resource)) {
      const undo = command('crd-keeper', 'undo', resource);
      result.notes.push(`the objects own ${kindsText(tallyDependents(objects))} in the state Terminating: ${undo}`);
    } else lost = lost.concat(objects);
  }
  result.lostDependents = tallyDependents(withTheirDependents(lost, recorded));
}

/** Adds the recorded objects that had no owners but these, and so went with them. */
function withTheirDependents(gone: Owned[], recorded: Owned[]): Owned[] {
  const lost = new Map(gone.map((dependent) => [dependent.uid, dependent]));
  for (let known = 0; known < lost.size; ) {
    known = lost.size;
    for (const one of recorded) if (one.ownerReferences.every(({ uid }) => lost.has(uid))) lost.set(one.uid, one);
  }
  return [...lost.values()];
}
