import { command } from '../kube/command.ts';
import { APPROVAL_ANNOTATION } from '../kube/names.ts';
import { timestamp } from '../kube/time.ts';
import type { Change, Crd } from '../kube/types.ts';
import { openApproval } from '../verdict/approval.ts';
import { DEFAULT_POLICY, type Policy, type Waiver } from '../verdict/policy/policy.ts';
import { endOf, waiversFor, waiversInForce } from '../verdict/waivers.ts';
import type { Cluster } from './check.ts';

/** Stands in for a policy that cannot be read, which may allow an approval of any length. */
const LENIENT: Policy = { ...DEFAULT_POLICY, approvals: { maxAge: '3650d' } };

export interface OpenApproval {
  crd: string;
  operation: Change['type'];
  expires: string;
  /** Withdraws it. */
  command: string;
}

/** What would let a change through that the rules deny. Somebody meant these, so they are not findings. */
export interface Exemptions {
  approvals: OpenApproval[];
  waivers: Waiver[];
}

export function exemptionsIn({ crds, everyCrd, guard: { policy = LENIENT }, now, note }: Cluster): Exemptions {
  const inForce = waiversInForce(policy, now);
  for (const { crds: patterns, until } of (policy.waivers ?? []).filter((waiver) => endOf(waiver) <= now)) {
    note(`the waiver for ${patterns.join(', ')} ended on ${until}, and can be taken out of the policy`);
  }
  const naming = new Set(crds.flatMap(({ metadata }) => waiversFor(policy, metadata.name, now)));
  return {
    approvals: crds.flatMap((crd) => approvalOn(crd, policy, now) ?? []),
    // An audit of the whole cluster also shows those for CRDs that are yet to come.
    waivers: crds.length === everyCrd.length ? inForce : inForce.filter((waiver) => naming.has(waiver)),
  };
}

function approvalOn(crd: Crd, policy: Policy, now: number): OpenApproval | undefined {
  const approval = openApproval(crd, policy, now);
  if (!approval) return undefined;
  const { name } = crd.metadata;
  return {
    crd: name,
    operation: approval.operation,
    expires: timestamp(approval.expiry),
    command: command('kubectl', 'annotate', 'crd', name, `${APPROVAL_ANNOTATION}-`),
  };
}
