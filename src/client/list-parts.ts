import { StringDecoder } from 'node:string_decoder';
import { semaphore } from '../util/semaphore.ts';

/** With no budget, a list up to this size is read whole. It is above the size that pages aim for, so most are not cut. */
const PART_BYTES = 2.5 * 2 ** 20;
/** A list up to this size is read at once, whatever the budget. */
const FREE_BYTES = 128 * 1024;

export interface ByteBudget {
  partBytes: number;
  /** Resolves once there is room in memory for one more part, to the function that gives that room back. */
  take(): Promise<() => void>;
}

/** Readers that share a budget work on two parts at a time, of about `bytes` in all. The rest waits in their sockets. */
export function byteBudget(bytes: number): ByteBudget {
  return { partBytes: bytes / 2, take: semaphore(2) };
}

export interface ListPart {
  /** A list in JSON. Only the last part is sure to have the list's `metadata`. */
  text: string;
  last: boolean;
}

/**
 * Cuts the body of a list between its items, so that a page of any size can be read in bounded memory. Each part
 * counts against the budget until the next is asked for.
 */
export async function* listParts(body: AsyncIterable<Buffer>, budget?: ByteBudget): AsyncGenerator<ListPart> {
  const cutter = new ListCutter(budget?.partBytes ?? PART_BYTES);
  let release: (() => void) | undefined;
  try {
    for await (const chunk of body) {
      if (cutter.held + chunk.length > FREE_BYTES) release ??= await budget?.take();
      const text = cutter.push(chunk);
      if (text === undefined) continue;
      yield { text, last: false };
      release?.();
      release = undefined;
    }
    yield { text: cutter.rest(), last: true };
  } finally {
    release?.();
  }
}

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');
/** Inside the list's own braces, and the brackets of `items`, which is its only array. */
const ITEMS_DEPTH = 2;

/** Follows just enough of JSON's grammar to know which commas stand between two items. */
class ListCutter {
  held = 0;
  readonly #partBytes: number;
  readonly #decoder = new StringDecoder();
  /** Text and not bytes, since V8 is slow to free what lies outside its heap. */
  #text = '';
  /** Everything up to the first item. Each part starts with it. */
  #opening?: string;
  #depth = 0;
  #inItems = false;
  #inString = false;
  /** The last chunk ended with a backslash, which escapes the first byte of this one. */
  #escaped = false;

  constructor(partBytes: number) {
    this.#partBytes = partBytes;
  }

  /** Returns a part, if enough is held and an item ends in this chunk. */
  push(chunk: Buffer): string | undefined {
    const cut = this.#lastCommaBetweenItems(chunk);
    if (cut === undefined || !this.#opening || this.held + cut < this.#partBytes) {
      this.#text += this.#decoder.write(chunk);
      this.held += chunk.length;
      return undefined;
    }
    const part = `${this.#text}${this.#decoder.write(chunk.subarray(0, cut))}]}`;
    this.#text = this.#opening + this.#decoder.write(chunk.subarray(cut + 1));
    this.held = chunk.length - cut;
    return part;
  }

  rest(): string {
    return this.#text;
  }

  #lastCommaBetweenItems(chunk: Buffer): number | undefined {
    let found: number | undefined;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (this.#inString) at = this.#endOfString(chunk, at);
      else if (byte === QUOTE) this.#inString = true;
      else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) this.#descend(chunk, at);
      else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) this.#depth--;
      else if (byte === COMMA && this.#inItems && this.#depth === ITEMS_DEPTH) found = at;
    }
    return found;
  }

  /** Where the closing quote is, or the chunk's length if the string goes on in the next one. */
  #endOfString(chunk: Buffer, from: number): number {
    let at = this.#escaped ? from + 1 : from;
    while (at < chunk.length && chunk[at] !== QUOTE) at += chunk[at] === BACKSLASH ? 2 : 1;
    this.#escaped = at > chunk.length;
    this.#inString = at >= chunk.length;
    return at;
  }

  #descend(chunk: Buffer, at: number): void {
    if (++this.#depth !== ITEMS_DEPTH) return;
    this.#inItems = chunk[at] === OPEN_ARRAY;
    if (this.#inItems) this.#opening = this.#text + chunk.toString('utf8', 0, at + 1);
  }
}
