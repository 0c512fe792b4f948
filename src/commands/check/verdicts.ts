import { decisionJson } from '../../verdict/json.ts';
import { decisionLines } from '../../verdict/message.ts';
import { EXIT, type ExitCode } from '../shared/exit.ts';
import { type Line, noteLines, type Tone } from '../shared/output.ts';
import type { Baseline, Checked } from './check.ts';
import { isOnlyIncomplete } from './dry-run.ts';

const VERDICTS: Record<Checked['verdict'], [string, Tone]> = {
  allow: ['allowed', 'good'],
  warn: ['allowed, with warnings', 'warning'],
  approved: ['approved', 'warning'],
  deny: ['denied', 'bad'],
  refused: ['refused by the API server', 'bad'],
};

/** An incomplete check outweighs a denial, since the list of denials may then be short. */
export function exitCodeOf(all: Checked[]): ExitCode {
  if (all.some(isIncomplete)) return EXIT.error;
  return all.some(({ verdict }) => verdict === 'deny' || verdict === 'refused') ? EXIT.found : EXIT.ok;
}

/** Not if only a warning could have been missed, or if the change is approved anyway. Warn mode is no excuse. */
function isIncomplete({ verdict, decision, denial }: Checked): boolean {
  if (verdict === 'deny' && denial && isOnlyIncomplete(denial)) return true;
  if (!decision || decision.verdict === 'approved') return false;
  return decision.rulings.some(
    ({ rule, action }) => rule === 'check-incomplete' && (action === 'deny' || decision.softened),
  );
}

/** `ways`: follow a denial with the ways forward. */
export function verdictLines(all: Checked[], baseline: Baseline, { ways = true } = {}): Line[] {
  return [...all.flatMap((checked) => checkedLines(checked, ways)), ...noteLines(baseline.notes)];
}

function checkedLines(checked: Checked, ways: boolean): Line[] {
  const { crd, operation, verdict, unchanged, decision, ownersGone, denial } = checked;
  const [words, tone] = VERDICTS[verdict];
  const details = [
    ...checked.refusals,
    ...checked.advice,
    ...(decision ? decisionLines(decision, { ownersGone }) : []).slice(0, ways ? undefined : decision?.rulings.length),
    ...(ownersGone && !ways ? ['Its owner is gone, so the garbage collector will delete it at once.'] : []),
    ...(denial ? ['The webhook in the cluster denies it:', ...denial] : []),
    ...notesOf(checked).map((note) => `note: ${note}`),
  ];
  return [
    { text: `${crd}: ${unchanged ? 'unchanged' : `${operation} ${words}`}`, tone },
    ...details.map((line) => `  ${line}`),
  ];
}

function notesOf({ notes, obstacle }: Checked): string[] {
  return obstacle ? [...notes, obstacle] : notes;
}

export function verdictsJson(
  all: Checked[],
  { policySource, notes }: Baseline,
  more = (_: Checked): object => ({}),
): object {
  const crds = all.map((checked) => {
    const { crd, operation, verdict, unchanged = false, manifest, decision, refusals, denial } = checked;
    return {
      ...(decision ? decisionJson(decision) : { crd, operation, verdict, complete: true, checked: 0, findings: [] }),
      verdict,
      unchanged,
      source: manifest?.source,
      refusals,
      webhookDenial: denial?.join('\n'),
      notes: notesOf(checked),
      ...more(checked),
    };
  });
  return { policy: policySource, crds, notes };
}
