import { decide } from '../verdict/decide.ts';
import { sentence } from '../verdict/sentences.ts';
import type { Baseline } from './baselines.ts';
import type { Checked } from './check.ts';

/**
 * The facts about a change once it has been made, so that its findings no longer say "would". The warnings that the
 * write drew become notes, since only the server knows whether it took a snapshot, and how to undo the change with it.
 */
export function asApplied(checked: Checked, warnings: string[], { policy, user, now }: Baseline): Checked {
  const asked = checked.decision;
  const decision = asked && decide(asked.change, asked.report, { policy, user, now, real: true });
  const said = decision?.rulings.map((ruling) => sentence(ruling, decision)) ?? [];
  const news = [...new Set(warnings)].filter((warning) => !said.some((text) => warning.includes(text)));
  return { ...checked, decision, notes: [...checked.notes, ...news] };
}
