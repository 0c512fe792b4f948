import { DEFAULT_ACTIONS, type RuleId } from '../../rules/all.ts';
import type { Action } from '../../rules/rule.ts';
import { matches } from '../../util/patterns.ts';

export interface User {
  username?: string;
  groups?: string[];
}

export interface Settings {
  mode: 'enforce' | 'warn';
  servedVersions: 'always' | 'in-use';
  protectEmpty: boolean;
  showObjectNames: boolean;
  /** Unset, a snapshot is needed where only an approval or a waiver lets a loss through, or a CRD was just emptied. */
  snapshots?: 'best-effort' | 'required' | 'never';
  dependents: 'keep' | 'collect';
  rules: Record<RuleId, Action>;
}

type Overrides = Partial<Omit<Settings, 'rules'>> & { rules?: Partial<Settings['rules']> };

export interface Subjects {
  users?: string[];
  groups?: string[];
}

export interface Approvals extends Subjects {
  maxAge?: string;
}

export interface Exception extends Overrides, Subjects {
  crds?: string[];
  approvals?: Approvals | 'none';
}

export interface Waiver {
  crds: string[];
  rules: RuleId[];
  versions?: string[];
  paths?: string[];
  /** Its last day in UTC, or the time at which it ends. */
  until: string;
  reason: string;
}

/** The policy file, as policy.schema.json describes it. */
export interface Policy extends Overrides {
  apiVersion: 'crd-keeper/v1';
  exceptions?: Exception[];
  approvals?: Approvals;
  waivers?: Waiver[];
}

export const DEFAULT_POLICY: Policy = { apiVersion: 'crd-keeper/v1' };

export function exceptionFor(policy: Policy, crdName: string, user: User): Exception | undefined {
  return policy.exceptions?.find((exception) => applies(exception, crdName, user));
}

export function applies(exception: Exception, crdName: string, user: User): boolean {
  return (!exception.crds || matches(exception.crds, crdName)) && includesUser(exception, user);
}

export function settingsFor(policy: Policy, crdName: string, user: User): Settings {
  const exception = exceptionFor(policy, crdName, user);
  const chosen = { ...policy, ...exception };
  return {
    mode: chosen.mode ?? 'enforce',
    servedVersions: chosen.servedVersions ?? 'always',
    protectEmpty: chosen.protectEmpty ?? false,
    showObjectNames: chosen.showObjectNames ?? true,
    snapshots: chosen.snapshots,
    dependents: chosen.dependents ?? 'keep',
    rules: { ...DEFAULT_ACTIONS, ...policy.rules, ...exception?.rules },
  };
}

/** What happens to a delete of a CRD that has objects. */
export function deletionProtection({ mode, rules, protectEmpty }: Settings): 'enforce' | 'warn' | 'none' {
  const action = protectEmpty ? 'deny' : rules['objects-deleted'];
  if (action === 'ignore') return 'none';
  return action === 'deny' ? mode : 'warn';
}

export function rulesSetTo(action: Action, { rules }: Settings): RuleId[] {
  return (Object.keys(rules) as RuleId[]).filter((id) => rules[id] === action);
}

/** With neither users nor groups, everyone is included. */
export function includesUser({ users, groups }: Subjects, user: User): boolean {
  if (!users && !groups) return true;
  return (
    (user.username !== undefined && matches(users ?? [], user.username)) ||
    (user.groups ?? []).some((group) => matches(groups ?? [], group))
  );
}
