export type Fields = Record<string, unknown>;

/** A stretch of an input. */
export interface Excerpt {
  source: string;
  /** The line of the input at which `text` starts. */
  line: number;
  text: string;
}

/** Something with a `kind`. An item of a List has the excerpt of the whole List. */
export interface Document extends Excerpt {
  object: Fields;
  /** For an item of a List, the keys and indexes that lead to it. */
  item?: (string | number)[];
}

/** A fault in an input. The message starts with `source:line`. */
export class InputError extends Error {
  constructor(excerpt: Excerpt, cause: string, offset = 0) {
    super(`${locate(excerpt, offset)}: ${cause}`);
  }
}

export function locate({ source, line, text }: Excerpt, offset = 0): string {
  return `${source}:${line + countLines(text, 0, offset)}`;
}

/** The number of line ends between two offsets. */
export function countLines(text: string, from: number, to: number): number {
  let count = 0;
  for (let at = from; at < to; at++) if (text[at] === '\n') count++;
  return count;
}
