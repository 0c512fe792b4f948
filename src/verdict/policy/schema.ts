import { POLICY_RULES } from '../../rules/all.ts';
import base from './policy.schema.json' with { type: 'json' };

const ruleKeys = Object.fromEntries(POLICY_RULES.map(({ id }) => [id, { $ref: '#/definitions/action' }]));

/** The policy file's JSON Schema, with the ids of the rules that can be set or waived. */
export const POLICY_SCHEMA = {
  ...base,
  definitions: {
    ...base.definitions,
    rules: { ...base.definitions.rules, properties: ruleKeys },
    ruleId: { ...base.definitions.ruleId, enum: Object.keys(ruleKeys) },
  },
};
