/*
 * The API server pages by count, and builds each page whole in its memory. One object may take megabytes, or a slow
 * call to a conversion webhook, so each page's limit comes from what the last one cost, and at most doubles.
 */
const FIRST_PAGE = 50;
const LARGEST_PAGE = 1000;
const TARGET_BYTES = 2 * 2 ** 20;
const TARGET_MS = 5000;
/** Well below the 60 s after which the API server gives up on a list. */
const LONGEST_MS = 20_000;
/** The factor by which the ceiling rises after each page that reached it and stayed within bounds. */
const CEILING_RECOVERY = 1.05;

export interface PageCost {
  objects: number;
  bytes: number;
  ms: number;
}

export class PageSize {
  limit = FIRST_PAGE;
  readonly #largest: number;
  /** Objects come in the order of their names, so small ones are no promise that the large ones are over. */
  #ceiling: number;
  #previous?: PageCost;
  /** The time of a page hardly depends on its size. */
  #isDelayed = false;

  constructor(largest = LARGEST_PAGE) {
    this.#largest = largest;
    this.#ceiling = largest;
  }

  afterPage(page: PageCost): void {
    const { objects, bytes, ms } = page;
    if (objects === 0) return;
    if (bytes > 2 * TARGET_BYTES) this.#ceiling = Math.min(this.#ceiling, Math.max(FIRST_PAGE, this.limit / 2));
    else if (this.limit >= this.#ceiling) this.#ceiling = Math.min(this.#largest, this.#ceiling * CEILING_RECOVERY);
    const byBytes = (objects * TARGET_BYTES) / bytes;
    if (this.#previous && this.#previous.objects !== objects) this.#isDelayed = isFixedDelay(this.#previous, page);
    // A delay that every request meets, such as throttling, would otherwise shrink pages to one object.
    const targetMs = this.#isDelayed ? LONGEST_MS : TARGET_MS;
    const byTime = (objects * targetMs) / ms;
    this.limit = Math.ceil(Math.min(2 * this.limit, this.#ceiling, byBytes, byTime));
    this.#previous = page;
  }

  /** A page that failed only after a long time may have been too much work. */
  afterFailure(ms: number): void {
    if (ms < TARGET_MS) return;
    this.#ceiling = this.limit / 2;
    this.limit = Math.ceil(this.limit / 4);
  }
}

/** Whether two pages differ much less in their time than in their size. */
function isFixedDelay(a: PageCost, b: PageCost): boolean {
  return factorBetween(a.ms, b.ms) < Math.sqrt(factorBetween(a.objects, b.objects));
}

function factorBetween(a: number, b: number): number {
  return Math.max(a, b) / Math.min(a, b);
}
