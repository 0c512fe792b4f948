import { Ajv, type ErrorObject } from 'ajv';
import { parse } from 'yaml';
import { InputError } from '../../kube/documents/document.ts';
import { parseValue } from '../../kube/documents/parse.ts';
import { clip, oneLine } from '../../kube/text.ts';
import { parseDate, parseTimestamp } from '../../kube/time.ts';
import { RULES } from '../../rules/all.ts';
import { allowsNone, durationMs, namesCallers } from './approval-terms.ts';
import type { Approvals, Exception, Policy, Waiver } from './policy.ts';
import { POLICY_SCHEMA } from './schema.ts';

/** The most that a ConfigMap holds. */
const MAX_LENGTH = 2 ** 20;
const MAX_PROBLEMS = 5;
const NOT_A_DATE = 'must be a date such as 2027-02-01, or a time such as 2027-02-01T18:00:00Z';

/** By the end of its path, what a value must be, where the validator's own words would not help. */
const FORMS: [RegExp, string][] = [
  [/\.maxAge$/, 'must be a duration such as 30m, 24h or 7d'],
  [/\]\.approvals$/, 'must be none, or have users, groups or maxAge'],
  [/\.until$/, NOT_A_DATE],
  [/\.versions\[\d+\]$/, 'must be the name of a version, such as v1beta1'],
  [/\.paths\[\d+\]$/, 'must be a field as a denial names it, such as spec.ports[*].name'],
  [/\.reason$/, 'must be text that says why'],
];

const validate = new Ajv({
  allErrors: true,
  verbose: true,
  meta: false,
  validateSchema: false,
  code: { optimize: false },
}).compile<Policy>(POLICY_SCHEMA);

/** Throws an error that gives the path of each unknown key or bad value. */
export function parsePolicy(text: string): Policy {
  if (text.length > MAX_LENGTH) throw invalid(['it is larger than 1 MiB']);
  const document = readPolicy(text);
  const problems = [
    ...maxAgeProblems(document.approvals),
    ...(document.exceptions ?? []).flatMap((one, i) => exceptionProblems(one).map((it) => `exceptions[${i}].${it}`)),
    ...(document.waivers ?? []).flatMap((one, i) => waiverProblems(one).map((it) => `waivers[${i}].${it}`)),
  ];
  if (problems.length > 0) throw invalid(problems);
  return document;
}

function readPolicy(text: string): Policy {
  const document = parseAsManifest(text);
  if (validate(document)) return document;
  // An "if" error only repeats those of its branch.
  const problems = (validate.errors ?? []).filter(({ keyword }) => keyword !== 'if').map(describe);
  const legacy = validAsYaml12(text);
  if (legacy) return legacy;
  throw invalid(problems);
}

/** Release 0.1.0 read policies as YAML 1.2, so one that it stored may hold a name such as `no` without quotes. */
function validAsYaml12(text: string): Policy | undefined {
  try {
    const document: unknown = parse(text, { logLevel: 'error', merge: true });
    return validate(document) ? document : undefined;
  } catch {
    return undefined;
  }
}

function parseAsManifest(text: string): unknown {
  try {
    return parseValue(text, 'line', { uniqueKeys: true }) ?? {};
  } catch (error) {
    throw error instanceof InputError ? invalid([error.message.replace(/^line:/, 'line ')]) : error;
  }
}

function maxAgeProblems({ maxAge }: Approvals = {}): string[] {
  return maxAge && durationMs(maxAge) === 0 ? ['approvals.maxAge must be more than zero'] : [];
}

function exceptionProblems(exception: Exception): string[] {
  const { approvals } = exception;
  if (!approvals || approvals === 'none') return [];
  // One person sets an approval and another uses it, and the token does not say who set it.
  return namesCallers(exception) && !allowsNone({ approvers: approvals })
    ? ['approvals can only be none in an exception for some users or groups: name approvers in one that has only crds']
    : maxAgeProblems(approvals);
}

function waiverProblems({ until }: Waiver): string[] {
  return (parseDate(until) ?? parseTimestamp(until)) ? [] : [`until ${NOT_A_DATE}`];
}

function invalid(problems: string[]): Error {
  return new Error(`invalid policy: ${[...new Set(problems)].slice(0, MAX_PROBLEMS).join('; ')}`);
}

function describe({ instancePath, keyword, params, message, data }: ErrorObject): string {
  const path = instancePath
    .slice(1)
    .replace(/\/(\d+)/g, '[$1]')
    .replaceAll('/', '.');
  const child = (key: string): string => (path ? `${path}.${key}` : key);
  if (keyword === 'additionalProperties') return `${child(params.additionalProperty)} is not a known key`;
  if (keyword === 'required') return `${child(params.missingProperty)} is required`;
  if (/\.rules\[\d+\]$/.test(path)) return `${path} ${whyNotWaivable(data)}`;
  const form = FORMS.find(([ending]) => ending.test(path))?.[1];
  const isUnquoted = params.type === 'string' && ['boolean', 'number'].includes(typeof data);
  if (isUnquoted && !/\.(maxAge|until)$/.test(path)) return `${path} must be text: put it in quotes`;
  if (form) return `${path} ${form}`;
  if (keyword === 'enum') return `${path} must be ${params.allowedValues.join(' or ')}`;
  return `${path || 'the document'} ${message}`;
}

function whyNotWaivable(id: unknown): string {
  if (RULES.some((rule) => rule.id === id)) return `is ${id}, which cannot be waived`;
  return `is ${clip(oneLine(JSON.stringify(id)), 80)}, which is not the id of a rule`;
}
