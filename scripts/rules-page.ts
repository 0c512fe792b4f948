import { RULES } from '../src/rules/all.ts';

const TABLE = /^\| rule \| default \| fires when \|\n(?:\|.*\n)+/m;

/** docs/denied.md with its table written from the rules' records. */
export function rulesPage(page: string): string {
  if (!TABLE.test(page)) throw new Error('docs/denied.md has no table of rules');
  const rows = RULES.map(
    ({ id, summary, fixed, default: action }) => `| \`${id}\` | ${action}${fixed ? ' (fixed)' : ''} | ${summary} |\n`,
  );
  return page.replace(TABLE, () => ['| rule | default | fires when |\n|---|---|---|\n', ...rows].join(''));
}
