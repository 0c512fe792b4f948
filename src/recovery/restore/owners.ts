import type { OwnerFinder } from '../../cluster/owners.ts';
import type { ManagedFieldsEntry, ObjectMeta, OwnerReference } from '../../kube/types.ts';

export interface Owners {
  /** References that are safe to write, with the owners' present uids. */
  references: OwnerReference[];
  /** Those of `references` whose owner has another uid than when it was saved. */
  recreated: OwnerReference[];
  /** The garbage collector would delete an object that had one of these. */
  absent: OwnerReference[];
  /** Those of `absent` that are still being deleted, and so may yet be rescued. */
  terminating: OwnerReference[];
  /** These could not be looked up, so their saved uids may be just as dead. */
  unknown: OwnerReference[];
  /** The saved `managedFields`, which name owner references by uid. */
  managedFields: ManagedFieldsEntry[];
}

/** Owners are found by kind and name, so nothing has to be remembered from one object, or one run, to the next. */
export async function resolveOwners(find: OwnerFinder, saved: ObjectMeta): Promise<Owners> {
  const references: OwnerReference[] = [];
  const recreated: OwnerReference[] = [];
  const absent: OwnerReference[] = [];
  const terminating: OwnerReference[] = [];
  const unknown: OwnerReference[] = [];
  let managedFields = JSON.stringify(saved.managedFields ?? []);
  for (const reference of saved.ownerReferences ?? []) {
    const owner = await find(reference, saved.namespace);
    if (owner === 'unknown') unknown.push(reference);
    else if (owner === 'absent' || owner.terminating) {
      absent.push(reference);
      if (owner !== 'absent') terminating.push(reference);
    } else {
      references.push({ ...reference, uid: owner.uid });
      if (owner.uid !== reference.uid) recreated.push({ ...reference, uid: owner.uid });
      managedFields = managedFields.replaceAll(uidKey(reference.uid), uidKey(owner.uid));
    }
  }
  return { references, recreated, absent, terminating, unknown, managedFields: JSON.parse(managedFields) };
}

function uidKey(uid: string): string {
  return JSON.stringify(`k:${JSON.stringify({ uid })}`);
}

export function ownerName({ kind, name }: Pick<OwnerReference, 'kind' | 'name'>): string {
  return `${kind} ${name}`;
}

export function unknownOwnerCause({ unknown }: Owners): string {
  const names = unknown.map(ownerName).join(', ');
  return `is created without its reference to ${names}, which cannot be looked up: run this again once that kind is served and you may get it`;
}
