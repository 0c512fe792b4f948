import { RUNTIME_ERROR, Undecidable } from './errors.ts';

// A unit is about one operation, or ten characters.
/** The API server's own limit. */
const RULE_LIMIT = 1_000_000;
/** Half of the API server's, to keep an object to a fraction of a second. */
const OBJECT_LIMIT = 5_000_000;
const ERROR_COST = 200;

const TOO_COSTLY = new Undecidable('the cost limit was reached');

/** The cost allowance shared by all rules that run on one object. */
export interface Budget {
  remaining: number;
  /** The rules and patterns whose compilation was paid for. */
  compiled: Set<string>;
}

export function objectBudget(): Budget {
  return { remaining: OBJECT_LIMIT, compiled: new Set() };
}

/** One evaluation of one rule. */
export class Meter {
  readonly budget: Budget;
  /** Whether it has read a value whose type the API server's type checker could not know. */
  sawDynamic = false;
  private remaining = RULE_LIMIT;

  constructor(budget: Budget) {
    this.budget = budget;
  }

  /** For what the API server charges too. Charging no less than it does keeps us from passing a rule that it cancels. */
  charge(units: number): void {
    this.remaining -= units;
    if (this.remaining < 0) throw TOO_COSTLY;
    this.work(units);
  }

  /** For work that is dearer here than in the API server's accounts. */
  work(units: number): void {
    if (units > this.budget.remaining) throw TOO_COSTLY;
    this.budget.remaining -= units;
  }

  /** Each object pays once to compile `source`, even if it is cached, so that outcomes are repeatable. */
  compile(source: string, units: number): void {
    if (this.budget.compiled.has(source)) return;
    this.work(units);
    this.budget.compiled.add(source);
  }

  /** Swallows a caught CEL error, and rethrows anything else. */
  absorb(thrown: unknown): void {
    if (thrown !== RUNTIME_ERROR) throw thrown;
    this.work(ERROR_COST);
  }
}
