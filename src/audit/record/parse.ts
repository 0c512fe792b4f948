import { Ajv } from 'ajv';
import type { ConfigMap } from '../../cluster/policy-source.ts';
import { type DecisionRecord, EMPTY_RECORD, RECORD_KEY } from './format.ts';

const text = { type: 'string' };
const texts = { type: 'array', items: text };
const number = { type: 'integer', minimum: 0, maximum: Date.UTC(9999, 0) };
const required = { crd: text, crdState: text, operation: text, outcome: text, user: text, rules: texts, message: text };
const numbers = { findings: number, count: number, firstAt: number, lastAt: number };
const entry = {
  type: 'object',
  properties: { ...required, ...numbers, release: text, waivers: { type: 'array', items: { type: 'object' } } },
  required: Object.keys({ ...required, ...numbers }),
};

const isRecord = new Ajv({ meta: false, validateSchema: false, code: { optimize: false } }).compile<DecisionRecord>({
  type: 'object',
  properties: { format: { const: 1 }, entries: { type: 'array', items: entry }, droppedUntil: number },
  required: ['format', 'entries'],
});

/** Undefined if it is damaged. The server creates the ConfigMap with its first entry. */
export function recordIn(configMap: ConfigMap | undefined): DecisionRecord | undefined {
  if (!configMap) return EMPTY_RECORD;
  try {
    const record: unknown = JSON.parse(configMap.data?.[RECORD_KEY] ?? '');
    return isRecord(record) ? record : undefined;
  } catch {
    return undefined;
  }
}
