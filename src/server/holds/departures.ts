import { objectName } from '../../kube/crd.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import type { PastWrite } from '../../recovery/history.ts';

/** A hold names this many lost objects. With more, it covers the dependents of all the CRD's objects. */
const MAX_OWNERS = 50;
const MAX_NAMES = 10_000;
/** An object that has lived this long is lost when it goes, however many others come and go around it. */
const OLD_MS = 60 * 60_000;

/** What the hold on dependents has to cover from now on. */
export interface LostOwners {
  /** Undefined stands for all the objects that the CRD had. */
  owners?: string[];
  isCrdGone?: boolean;
  /** A new CRD that has taken the name. */
  successor?: ObjectMeta;
}

/** The objects that went around a CRD's delete, and whether that is just how this CRD's objects behave. */
export class Departures {
  count = 0;
  /** Those that have left the collection. Some may have been Terminating since an earlier loss, and are not in `count`. */
  deleted = 0;
  /** Each has at most one more than a hold names. */
  readonly #uids = { all: [] as string[], old: [] as string[] };
  readonly #names = new Set<string>();
  /** Objects that were created under a lost one's name, as a GitOps tool would. They are no sign of turnover. */
  readonly #returned = new Set<string | undefined>();
  #arrivals = 0;
  #wentAfterArrival = false;

  add({ type, object: { metadata } }: PastWrite, hasGone: boolean): void {
    const name = objectName(metadata);
    if (type === 'DELETED') this.deleted++;
    if (hasGone) {
      this.count++;
      this.#noteUid(metadata);
      if (this.#names.size < MAX_NAMES) this.#names.add(name);
      if (this.#returned.delete(metadata.uid)) this.#arrivals++;
      this.#wentAfterArrival ||= this.#arrivals > 0;
    } else if (type === 'ADDED' && this.#names.has(name)) this.#returned.add(metadata.uid);
    else if (type === 'ADDED' && this.count > 0) this.#arrivals++;
  }

  /** Objects keep coming as others go, as Jobs or certificate requests do. An uninstall only deletes. */
  get isTurnover(): boolean {
    return this.#wentAfterArrival && this.#arrivals * 2 >= this.count;
  }

  /** Undefined if none was lost. */
  get lost(): LostOwners | undefined {
    const uids = this.isTurnover ? this.#uids.old : this.#uids.all;
    if (uids.length === 0) return undefined;
    return uids.length <= MAX_OWNERS ? { owners: uids } : {};
  }

  #noteUid({ uid = '', creationTimestamp = '' }: ObjectMeta): void {
    const { all, old } = this.#uids;
    const isOld = Date.now() - Date.parse(creationTimestamp) > OLD_MS;
    for (const uids of isOld ? [all, old] : [all]) if (uids.length <= MAX_OWNERS) uids.push(uid);
  }
}

export function bothOwners(first?: string[], second?: string[]): string[] | undefined {
  const both = first && second && [...new Set([...first, ...second])];
  return both && both.length <= MAX_OWNERS ? both : undefined;
}
