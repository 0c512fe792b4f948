import { narrowestWaivers, waiversYaml } from '../verdict/narrowest-waiver.ts';
import type { Waiver } from '../verdict/policy/policy.ts';
import type { Checked } from './check.ts';
import { strandsRelease } from './stranded.ts';

/** None if they would not be enough to let the change through. */
export function waiversToLift(checked: Checked, now: number): Waiver[] {
  return checked.decision && !strandsRelease(checked) ? narrowestWaivers(checked.decision, now) : [];
}

export const WAIVER_INTRODUCTION = 'To let exactly this through, add to the policy';

/** A `waivers:` block, or nothing if there are none. */
export function waiverLines(waivers: Waiver[] = []): string[] {
  return waivers.length > 0 ? waiversYaml(waivers).trimEnd().split('\n') : [];
}
