import { waiversYaml } from '../../verdict/narrowest-waiver.ts';
import type { Waiver } from '../../verdict/policy/policy.ts';

export const WAIVER_INTRODUCTION = 'To let exactly this through, add to the policy';

/** A `waivers:` block, or nothing if there are none. */
export function waiverLines(waivers: Waiver[] = []): string[] {
  return waivers.length > 0 ? waiversYaml(waivers).trimEnd().split('\n') : [];
}
