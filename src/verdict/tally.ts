import type { Hit, Risk } from '../impact/check.ts';
import type { RuleId } from '../rules/all.ts';
import { type Finding, SAMPLES } from './report.ts';

/** These bound a scan's memory, however many objects and free-form fields it meets. */
const MAX_FINDINGS = 100;
const MAX_NAMES = 1000;
const MAX_WRITERS = 10;

interface Entry {
  harm: Risk<RuleId>;
  /** Reported even if it hits no object. */
  certain: boolean;
  names: Set<string>;
  /** Objects that were hit once `names` was full. */
  unnamed: number;
  writers: Set<string>;
}

/** Folds hits into findings, and lets a later write to an object take its hits back. */
export class Tally {
  readonly #entries = new Map<string, Entry>();

  /** Makes it a finding even if no object is hit. */
  expect(hit: Hit<RuleId>): void {
    for (const entry of this.#note([hit])) entry.certain = true;
  }

  add(name: string, hits: Hit<RuleId>[]): void {
    for (const entry of this.#note(hits)) {
      if (entry.names.size < MAX_NAMES) entry.names.add(name);
      else entry.unnamed++;
    }
  }

  /** After a write. An object among the unnamed stays counted there, since it cannot be told from the others. */
  replace(name: string, hits: Hit<RuleId>[]): void {
    for (const entry of this.#entries.values()) entry.names.delete(name);
    for (const entry of this.#note(hits)) {
      if (entry.names.size < MAX_NAMES) entry.names.add(name);
      else entry.unnamed ||= 1;
    }
  }

  /** Every named object of some finding was repaired, and only a new scan can tell whether the others were. */
  get inDoubt(): boolean {
    return [...this.#entries.values()].some(({ names, unnamed }) => names.size === 0 && unnamed > 0);
  }

  findings(): Finding[] {
    return [...this.#entries.values()]
      .filter(({ certain, names, unnamed }) => certain || names.size + unnamed > 0)
      .map(({ harm, certain, names, unnamed, writers }) => ({
        ...harm,
        count: names.size + unnamed,
        samples: [...names].slice(0, SAMPLES),
        ...(writers.size > 0 && (certain || names.size > 0) && { writers: [...writers].sort() }),
      }));
  }

  #note(hits: Hit<RuleId>[]): Set<Entry> {
    const entries = new Set<Entry>();
    for (const { writers = [], ...harm } of hits) {
      const entry = this.#entry(harm);
      for (const writer of writers) if (entry.writers.size < MAX_WRITERS) entry.writers.add(writer);
      entries.add(entry);
    }
    return entries;
  }

  #entry(wanted: Entry['harm']): Entry {
    const isRoom = this.#entries.size < MAX_FINDINGS || this.#entries.has(keyOf(wanted));
    const harm = isRoom ? wanted : { rule: wanted.rule, unproven: wanted.unproven, path: '(further fields)' };
    const key = keyOf(harm);
    const entry = this.#entries.get(key) ?? { harm, certain: false, names: new Set(), unnamed: 0, writers: new Set() };
    this.#entries.set(key, entry);
    return entry;
  }
}

function keyOf({ rule, unproven, version, path, reason }: Hit<RuleId>): string {
  return [rule, Boolean(unproven), version, path, reason].join('\0');
}
