import type { Api } from '../../client/api.ts';
import { groupOf } from '../../cluster/discovery.ts';
import { type OwnerFinder, ownerFinder } from '../../cluster/owners.ts';
import { detachedReferences } from '../../kube/detached.ts';
import type { ManagedFieldsEntry, ObjectMeta, OwnerReference } from '../../kube/types.ts';
import { linkPatch, withoutOwners, withReferences } from '../links.ts';
import { withoutStandIn } from '../stand-in.ts';
import type { RestoreTask } from './task.ts';

export interface Owners {
  /** References that are safe to write, with the owners' present uids. */
  references: OwnerReference[];
  /** Those of `references` whose owner has another uid than when it was saved. */
  recreated: OwnerReference[];
  /** These are gone or being deleted. The garbage collector would delete an object that named one. */
  absent: OwnerReference[];
  /** These could not be looked up, so their saved uids may be just as dead. */
  unknown: OwnerReference[];
  /** The saved `managedFields`, which name owner references by uid. */
  managedFields: ManagedFieldsEntry[];
}

/** Looks for the objects of `tasks` at their copy's version. The one in a reference may be unserved, or need a conversion. */
export function finderFor(api: Api, tasks: RestoreTask[]): OwnerFinder {
  const find = ownerFinder(api);
  return (reference, namespace) => {
    const group = groupOf(reference.apiVersion);
    const task = tasks.find(({ savedCrd: { spec } }) => spec.group === group && spec.names.kind === reference.kind);
    return find(task ? { ...reference, apiVersion: `${group}/${task.version}` } : reference, namespace);
  };
}

/**
 * Owners are found by kind and name, so nothing has to be remembered from one object, or one run, to the next. Those
 * from which the object was detached when it was saved count too.
 */
export async function resolveOwners(find: OwnerFinder, saved: ObjectMeta): Promise<Owners> {
  const owners: Owners = { references: [], recreated: [], absent: [], unknown: [], managedFields: [] };
  const named = withoutStandIn(saved.ownerReferences ?? []);
  let managedFields = JSON.stringify(saved.managedFields ?? []);
  for (const reference of [...named, ...withoutOwners(detachedReferences(saved), named)]) {
    const owner = await find(reference, saved.namespace);
    // An object that was saved without this reference lacks nothing while it goes on waiting for that owner.
    if (owner === 'unknown' && named.includes(reference)) owners.unknown.push(reference);
    else if (typeof owner === 'string' || owner.terminating) owners.absent.push(reference);
    else {
      owners.references.push({ ...reference, uid: owner.uid });
      if (owner.uid !== reference.uid) owners.recreated.push({ ...reference, uid: owner.uid });
      managedFields = managedFields.replaceAll(uidKey(reference.uid), uidKey(owner.uid));
    }
  }
  return { ...owners, managedFields: JSON.parse(managedFields) };
}

function uidKey(uid: string): string {
  return JSON.stringify(`k:${JSON.stringify({ uid })}`);
}

/** Gives `live` the owners that are there, and notes the others on it, so that whoever restores one links it. */
export function ownersPatch(live: ObjectMeta, { references, absent, unknown }: Owners): ReturnType<typeof linkPatch> {
  const ownerReferences = withReferences(withoutOwners(live.ownerReferences ?? [], absent), references);
  return linkPatch(live, ownerReferences, [...absent, ...unknown]);
}

export function ownerName({ kind, name }: Pick<OwnerReference, 'kind' | 'name'>): string {
  return `${kind} ${name}`;
}

export function absentOwnerNote(owner: OwnerReference): string {
  return `its owner ${ownerName(owner)} is gone, so that reference is left out until the owner is restored`;
}

export function unknownOwnerCause(unknown: OwnerReference[]): string {
  const names = unknown.map(ownerName).join(', ');
  return `is there without its reference to ${names}, which cannot be looked up: restore that too, or run this again once you may get it`;
}
