import {
  type Check,
  type ContentCheck,
  type CountCheck,
  type Hit,
  type LastWrite,
  type MetadataCheck,
  type Stake,
  stakesOf,
} from '../impact/check.ts';
import { objectName } from '../kube/crd.ts';
import type { KubeObject, ObjectMeta } from '../kube/types.ts';
import type { RuleId } from '../rules/all.ts';
import { doubtOver, gapOver, type Report } from './report.ts';
import type { Listing, Page } from './source.ts';
import { Tally } from './tally.ts';

export type ObjectCheck = CountCheck<RuleId> | MetadataCheck<RuleId> | ContentCheck<RuleId>;

export type ReadLastWrite = (metadata: ObjectMeta) => Promise<LastWrite>;
type Inspector = (object: KubeObject, lastWrite?: LastWrite) => Hit<RuleId>[];

/** What a scan keeps of a check. A scan may last for hours, and a large change has megabytes of risks. */
interface Inspection extends Pick<MetadataCheck<RuleId>, 'needsLastWrite'> {
  prepare(): Promise<Inspector>;
}

/** One pass over a CRD's objects, shared by the checks that can use the same listing. */
export class Scan {
  readonly listing: Listing;
  /** The rules that stay open if the scan does not finish. */
  readonly stakes: Stake<RuleId>[];
  readonly tally = new Tally();
  checked = 0;
  total?: number;
  /** Why the scan may have missed something, even once it has finished. */
  doubt?: string;
  readonly #inspections: Inspection[];
  readonly #readLastWrite?: ReadLastWrite;
  #inspectors?: Promise<Inspector[]>;

  constructor(version: string | undefined, checks: ObjectCheck[], readLastWrite?: ReadLastWrite) {
    const onContent = checks.filter(({ needs }) => needs === 'content');
    const paths = [...new Set(onContent.flatMap(({ risks }) => risks.map(({ path = '' }) => path)))];
    this.listing = { version, metadataOnly: onContent.length === 0, paths };
    this.stakes = checks.flatMap(stakesOf);
    this.#inspections = checks.map(inspectionOf);
    this.#readLastWrite = readLastWrite;
    for (const check of checks) {
      if (check.needs === 'metadata' && check.certain) for (const risk of check.risks) this.tally.expect(risk);
    }
  }

  /** Counts a page in, before its objects are added. */
  expectPage({ objects, remaining, doubt }: Page): void {
    this.doubt ??= doubt;
    if (remaining !== undefined) this.total = this.checked + objects.length + remaining;
  }

  async add(object: KubeObject): Promise<void> {
    this.tally.add(objectName(object.metadata), await this.hitsOn(object));
    this.checked++;
  }

  async hitsOn(object: KubeObject): Promise<Hit<RuleId>[]> {
    this.#inspectors ??= Promise.all(this.#inspections.map(({ prepare }) => prepare()));
    const isNeeded = this.#inspections.some(({ needsLastWrite }) => needsLastWrite?.(object.metadata));
    const lastWrite = isNeeded ? await this.#readLastWrite?.(object.metadata) : undefined;
    return (await this.#inspectors).flatMap((inspect) => inspect(object, lastWrite));
  }

  /** What is known so far. `unfinished` is an error or a phrase that says why that is not everything. */
  report(unfinished?: unknown): Report {
    const doubt = this.doubt === undefined ? undefined : doubtOver(this.stakes, this.doubt);
    const gap = unfinished === undefined ? doubt : gapOver(this.stakes, unfinished);
    return { findings: this.tally.findings(), checked: this.checked, total: this.total, gap };
  }
}

export function readsObjects(check: Check<RuleId>): check is ObjectCheck {
  return check.needs !== 'service' && check.needs !== 'nothing';
}

/** One scan for each version that has to be read. */
export function planScans(all: Check<RuleId>[], readLastWrite?: ReadLastWrite): Scan[] {
  const checks = all.filter(readsObjects);
  if (checks.length === 0) return [];
  const readAt = (check: ObjectCheck): string | undefined => (check.needs === 'content' ? check.readAt : undefined);
  const [first, ...others] = new Set(checks.flatMap((check) => readAt(check) ?? []));
  return [first, ...others].map((version) => {
    const atVersion = checks.filter((check) => (readAt(check) ?? first) === version);
    return new Scan(version, atVersion, readLastWrite);
  });
}

function inspectionOf(check: ObjectCheck): Inspection {
  if (check.needs === 'content') return { prepare: check.prepare };
  if (check.needs === 'count') return { prepare: async () => () => check.risks };
  const inspect: Inspector = ({ metadata }, lastWrite) => check.inspect(metadata, lastWrite);
  return { prepare: async () => inspect, needsLastWrite: check.needsLastWrite };
}
