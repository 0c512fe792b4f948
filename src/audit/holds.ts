import { hasCode } from '../client/errors.ts';
import { command } from '../kube/command.ts';
import type { Hold } from '../recovery/holds/format.ts';
import { listHolds } from '../recovery/holds/holds.ts';
import type { Cluster } from './check.ts';

export interface OpenHold {
  crd: string;
  /** The objects, against one caller's deletes, or what lost objects owned, against the garbage collector. */
  keeps: 'objects' | 'dependents';
  /** Who asked for the CRD's delete. */
  user: string;
  /** Absent if it does not end by itself. */
  until?: string;
  /** Ends it. */
  command: string;
}

export async function openHolds({ api, guard, selects, note }: Cluster): Promise<OpenHold[]> {
  const holds = await listHolds(api, guard.namespace).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    note('ServiceAccounts may not be listed, so holds are not shown');
    return [];
  });
  return holds.filter(({ crd }) => selects(crd)).flatMap(partsOf);
}

export function commandToRelease(crds: string[]): string {
  return command('crd-keeper', 'release', ...crds);
}

function partsOf({ crd, callers, deleting, lost }: Hold): OpenHold[] {
  const part = (keeps: OpenHold['keeps'], { user, until }: { user: string; until?: string }): OpenHold => {
    return { crd, keeps, user, until, command: commandToRelease([crd]) };
  };
  // While the caller is held, that says it all, unless objects have been lost.
  const onDependents = lost ?? (deleting?.dependents === 'keep' && callers.length === 0 ? deleting : undefined);
  return [
    ...callers.map((caller) => part('objects', caller)),
    ...(onDependents ? [part('dependents', lost?.recreated ? { user: lost.user } : onDependents)] : []),
  ];
}
