import { type CheckResult, type CrdResult, isRejected } from '../../../check/result.ts';
import type { Advice } from '../../../rules/rule.ts';
import { count } from '../../shared/output.ts';
import { printable } from '../../shared/printable.ts';
import { WAIVER_INTRODUCTION, waiverLines } from '../../shared/waivers.ts';
import { CLUSTER_COLUMNS, clusterCells, groupOf, summaryOf } from './summary.ts';
import { problemsOf, SERVER_DENIES, unrenderedSentence, verdictWords, waysOf } from './text.ts';

/** GitHub refuses a comment of more than 65,536 characters. */
const MAX_LENGTH = 60_000;
/** A word that Markdown leaves alone, and that a code host turns into no link, mention or emoji. */
const PLAIN_WORD = /^[("']*(?!www\.)[A-Za-z0-9]*([-./'][A-Za-z0-9]+)*[)"'.,;:]*$/i;

/** For a comment on a pull request. What fails the check comes first, and unchanged CRDs are only counted. */
export function markdownLines(result: CheckResult): string[] {
  const shown = result.crds.filter((crd) => groupOf(crd) !== 'unchanged' || crd.notes.length > 0);
  const waiver = waiverLines(result.waivers);
  const blocks = [
    ...result.unrendered.map((one) => [`- **error:** ${prose(unrenderedSentence(one))}`]),
    ...clusterBlocks(result),
    ...shown.filter(isRejected).flatMap(crdBlocks),
    ...(waiver.length > 0 ? [[`${WAIVER_INTRODUCTION}:`, '', ...codeBlock('yaml', waiver)]] : []),
    ...shown.filter((crd) => !isRejected(crd)).flatMap(crdBlocks),
    ...(result.notes.length > 0 ? [['#### Notes'], ...result.notes.map((note) => [`- ${prose(note)}`])] : []),
  ];
  let length = 0;
  const fitting = blocks.filter((block) => {
    length += block.join('\n').length + 2;
    return length <= MAX_LENGTH;
  });
  const hidden = blocks.length - fitting.length;
  const rest = hidden > 0 ? [[`${count(hidden, 'more item')} did not fit here. \`-o text\` shows everything.`]] : [];
  return [['### crd-keeper check'], [prose(summaryOf(result))], ...fitting, ...rest].flatMap((block) => [...block, '']);
}

function clusterBlocks({ clusters }: CheckResult): string[][] {
  if (!clusters) return [];
  const row = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  const rows = clusters.map(({ context, result, error = '' }) =>
    row([codeSpan(context), ...(result ? clusterCells(result) : ['failed', prose(error)])]),
  );
  const columns = ['CLUSTER', ...CLUSTER_COLUMNS];
  return [[row(columns), row(columns.map(() => '---')), ...rows]];
}

/** Each block is a heading, a list item or a paragraph. */
function crdBlocks(result: CrdResult): string[][] {
  const { crd, source, installer, contexts, serverDenial, notes } = result;
  const way = ({ text, command }: Advice): string[] =>
    command ? [`${prose(text)}:`, '', ...codeBlock('sh', [command])] : [prose(text)];
  return [
    [`#### ${codeSpan(crd)}: ${verdictWords(result)}`],
    ...(source ? [[`In ${codeSpan(source)}${installer ? `, from ${prose(installer)}` : ''}`]] : []),
    ...(contexts ? [[`On ${contexts.map(codeSpan).join(', ')}`]] : []),
    ...problemsOf(result).map((problem) => [`- ${prose(problem)}`]),
    ...notes.map((note) => [`- note: ${prose(note)}`]),
    ...[...waysOf(result), ...result.approvalAdvice].map(way),
    ...(serverDenial ? [[SERVER_DENIES, '', ...codeBlock('text', serverDenial.lines)]] : []),
  ];
}

/** Names and values are part of these sentences, so any word that could be read as markup is set as code. */
function prose(text: string): string {
  return printable(text)
    .split(/ +/)
    .map((word, index) => (PLAIN_WORD.test(word) && !(index === 0 && /^\d+[.)]$/.test(word)) ? word : codeSpan(word)))
    .join(' ');
}

function codeSpan(text: string): string {
  const fence = fenceFor(text, 1);
  const padding = text.includes('`') ? ' ' : '';
  return `${fence}${padding}${printable(text)}${padding}${fence}`;
}

function codeBlock(language: string, lines: string[]): string[] {
  const fence = fenceFor(lines.join('\n'), 3);
  return [`${fence}${language}`, ...lines, fence];
}

/** More backticks than the text has in a row. */
function fenceFor(text: string, atLeast: number): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  return '`'.repeat(Math.max(atLeast, longest + 1));
}
