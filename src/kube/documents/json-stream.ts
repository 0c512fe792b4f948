import { countLines, type Excerpt, InputError } from './document.ts';
import { LIMITS, TOO_DEEP, TOO_MANY } from './limits.ts';

/** Cuts objects that follow one another, as `jq` prints them. Undefined if the text is anything else. */
export function splitJson(input: Excerpt): Excerpt[] | undefined {
  const { source, text } = input;
  const parts: Excerpt[] = [];
  const content = /\S/g;
  let { line } = input;
  let counted = 0;
  for (let start = content.exec(text); start; start = content.exec(text)) {
    const end = start[0] === '{' ? endOfObject(input, start.index) : undefined;
    if (end === undefined) return undefined;
    if (parts.length === LIMITS.documents) throw new InputError(input, `the input ${TOO_MANY}`);
    line += countLines(text, counted, start.index);
    counted = start.index;
    parts.push({ source, line, text: text.slice(start.index, end) });
    content.lastIndex = end;
  }
  return parts;
}

function endOfObject(input: Excerpt, start: number): number | undefined {
  const { text } = input;
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = endOfString(text, at);
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return at + 1;
    if (depth > LIMITS.depth) throw new InputError(input, `the document ${TOO_DEEP}`, at);
  }
  return undefined;
}

function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at;
}
