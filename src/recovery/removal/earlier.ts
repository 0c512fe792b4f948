import { basename } from 'node:path';
import type { Crd } from '../../kube/types.ts';
import { findCopy } from '../copy/find.ts';
import { type BackupManifest, RESCUE_ANNOTATION } from '../copy/format.ts';
import { type Copy, readCrd } from '../copy/open.ts';

/** The newest copy in the folder that passes `test`, if it is of this very CRD and not of an earlier one of its name. */
export async function earlierCopy(
  { metadata }: Crd,
  folder: string,
  test: (manifest: BackupManifest) => boolean,
): Promise<Copy | undefined> {
  const copy = await findCopy(folder, metadata.name, test);
  return copy && (await readCrd(copy, JSON.parse)).metadata.uid === metadata.uid ? copy : undefined;
}

/** The copy of a run that has released objects of this CRD and not finished. Throws if it is in another folder. */
export async function interruptedRescue(crd: Crd, folder: string): Promise<Copy | undefined> {
  const path = crd.metadata.annotations?.[RESCUE_ANNOTATION]?.replace(/ \(released\)$/, '');
  if (path === undefined) return undefined;
  const copy = await earlierCopy(crd, folder, ({ madeBy }) => madeBy === 'rescue');
  if (copy && basename(copy.path) >= basename(path)) return copy;
  throw new Error(
    `an earlier run released objects of ${crd.metadata.name} that only its copy holds, ${path}: give --to the same ` +
      `folder as then, or remove the CRD's annotation ${RESCUE_ANNOTATION} to do without them`,
  );
}
