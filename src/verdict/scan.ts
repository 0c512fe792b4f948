import { objectName } from '../kube/crd.ts';
import type { KubeObject } from '../kube/types.ts';
import type { ContentConcern, CountConcern, MetadataConcern, ObjectTest } from '../rules/rule.ts';
import type { Raised } from './concerns.ts';
import { gapOver, type Report } from './report.ts';
import type { Page, Reading } from './source.ts';
import { type RuleHit, Tally } from './tally.ts';

type ObjectConcern = Raised<CountConcern | MetadataConcern | ContentConcern>;

/** One pass over a CRD's objects, shared by the concerns that can use the same reading. */
export class Scan {
  readonly reading: Reading;
  readonly concerns: ObjectConcern[];
  readonly tally = new Tally();
  checked = 0;
  total?: number;
  #tests?: Promise<ObjectTest[]>;

  constructor(version: string | undefined, concerns: ObjectConcern[]) {
    this.reading = { version, metadataOnly: concerns.every(({ needs }) => needs !== 'content') };
    this.concerns = concerns;
    for (const concern of concerns) {
      if (concern.needs !== 'metadata' || !concern.certain) continue;
      for (const risk of concern.risks) this.tally.expect({ ...risk, rule: concern.rule });
    }
  }

  /** Counts a page in, before its objects are added. */
  expectPage({ objects, remaining }: Page): void {
    if (remaining !== undefined) this.total = this.checked + objects.length + remaining;
  }

  async add(object: KubeObject): Promise<void> {
    this.tally.add(objectName(object.metadata), await this.hitsOn(object));
    this.checked++;
  }

  async hitsOn(object: KubeObject): Promise<RuleHit[]> {
    this.#tests ??= Promise.all(this.concerns.map(testOf));
    const tests = await this.#tests;
    return this.concerns.flatMap(({ rule, unproven }, index) =>
      (tests[index]?.(object) ?? []).map((hit) => ({ ...hit, rule, ...(unproven && { unproven }) })),
    );
  }

  /** What is known so far. `unfinished` says why that is not everything. */
  report(unfinished?: string): Report {
    const gap = unfinished === undefined ? undefined : gapOver(this.concerns, unfinished);
    return { findings: this.tally.findings(), checked: this.checked, total: this.total, gap };
  }
}

/** One scan for each version that has to be read, and none if a count settles everything. */
export function planScans(raised: Raised[]): Scan[] {
  const concerns = raised.filter((concern) => concern.needs !== 'service');
  if (concerns.every(({ needs }) => needs === 'count')) return [];
  const readAt = (concern: ObjectConcern): string | undefined =>
    concern.needs === 'content' ? concern.readAt : undefined;
  const [first, ...others] = new Set(concerns.flatMap((concern) => readAt(concern) ?? []));
  return [first, ...others].map(
    (version) =>
      new Scan(
        version,
        concerns.filter((concern) => (readAt(concern) ?? first) === version),
      ),
  );
}

async function testOf(concern: ObjectConcern): Promise<ObjectTest> {
  if (concern.needs === 'content') return concern.prepare();
  if (concern.needs === 'metadata') return ({ metadata }) => concern.test(metadata);
  return () => concern.risks;
}
