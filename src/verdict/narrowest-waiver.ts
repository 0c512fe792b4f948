import { stringify } from 'yaml';
import type { Decision } from './decide.ts';
import type { Waiver } from './policy/policy.ts';
import { isFixed, type Ruling } from './rulings.ts';
import { fieldOf, PLACEHOLDER_REASON, versionsOf } from './waivers.ts';

const LASTS_MS = 30 * 86_400_000;

/** Not if a waiver would not be enough, or if the check is incomplete, since the harm is then not known. */
export function isWaivable(decision: Decision): boolean {
  return !denialsOf(decision).some((denial) => isFixed(denial) || denial.rule === 'check-incomplete');
}

/** The rulings that deny the change, or would outside warn mode or without its approval. */
export function denialsOf({ rulings }: Decision): Ruling[] {
  return rulings.filter(({ action, wouldDeny }) => action === 'deny' || wouldDeny);
}

/** The waivers that lift those denials and no more. There are none unless the change `isWaivable`. */
export function narrowestWaivers(decision: Decision, now: number): Waiver[] {
  if (!isWaivable(decision)) return [];
  const { change } = decision;
  const crds = [change.before.metadata.name];
  // A waiver covers every combination of its rules, versions and paths, so only paths are gathered in one.
  const waivers = new Map<string, Waiver>();
  for (const denial of denialsOf(decision)) {
    const field = fieldOf(denial);
    const versions = denial.version || field ? versionsOf(denial, change.before) : undefined;
    const key = JSON.stringify([denial.rule, versions, field === undefined]);
    const paths = field === undefined ? undefined : [...new Set([...(waivers.get(key)?.paths ?? []), field])];
    waivers.set(key, waiverToFillIn({ crds, rules: [denial.rule], versions, paths }, now));
  }
  return [...waivers.values()];
}

/** A waiver for the next 30 days, whose reason the user has yet to give. */
export function waiverToFillIn(scope: Omit<Waiver, 'until' | 'reason'>, now: number): Waiver {
  return { ...scope, until: new Date(now + LASTS_MS).toISOString().slice(0, 10), reason: PLACEHOLDER_REASON };
}

/** A `waivers:` block for the policy. It reads the same in Helm values, whose YAML takes `no` and `on` for booleans. */
export function waiversYaml(waivers: Waiver[]): string {
  return stringify({ waivers }, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 });
}
