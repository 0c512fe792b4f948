import { Ajv, type ErrorObject } from 'ajv';
import { parse } from 'yaml';
import { messageOf } from '../../util/errors.ts';
import { maxAgeMs } from '../approval.ts';
import type { Policy } from './policy.ts';
import { POLICY_SCHEMA } from './schema.ts';

/** The most that a ConfigMap holds. */
const MAX_LENGTH = 2 ** 20;
const MAX_PROBLEMS = 5;

const validate = new Ajv({
  allErrors: true,
  meta: false,
  validateSchema: false,
  code: { optimize: false },
}).compile<Policy>(POLICY_SCHEMA);

/** Throws an error that gives the path of each unknown key or bad value. */
export function parsePolicy(text: string): Policy {
  const document = parseYaml(text);
  if (!validate(document)) throw invalid((validate.errors ?? []).slice(0, MAX_PROBLEMS).map(describe).join('; '));
  if (maxAgeMs(document) === 0) throw invalid('approvals.maxAge must be more than zero');
  return document;
}

function parseYaml(text: string): unknown {
  if (text.length > MAX_LENGTH) throw invalid('it is larger than 1 MiB');
  try {
    return parse(text, { logLevel: 'error', merge: true }) ?? {};
  } catch (error) {
    throw invalid(messageOf(error).split(/:?\n/)[0] ?? '');
  }
}

function invalid(problem: string): Error {
  return new Error(`invalid policy: ${problem}`);
}

function describe({ instancePath, keyword, params, message }: ErrorObject): string {
  const path = instancePath
    .slice(1)
    .replace(/\/(\d+)/g, '[$1]')
    .replaceAll('/', '.');
  const child = (key: string): string => (path ? `${path}.${key}` : key);
  if (keyword === 'additionalProperties') return `${child(params.additionalProperty)} is not a known key`;
  if (keyword === 'required') return `${child(params.missingProperty)} is required`;
  if (keyword === 'enum') return `${path} must be ${params.allowedValues.join(' or ')}`;
  if (path === 'approvals.maxAge') return `${path} must be a duration such as 30m, 24h or 7d`;
  return `${path || 'the document'} ${message}`;
}
