import { isDeepStrictEqual } from 'node:util';
import { findVersion, servedVersions, storageVersion } from '../kube/crd.ts';
import type { Steps } from '../kube/documents/positions.ts';
import { own } from '../kube/json.ts';
import type { CrdSpec, Schema, Update } from '../kube/types.ts';

/** One step of a finding's path: a name, `[*]`, or an unusual name as in `["a.b"]`. */
const STEP = /\[("(?:[^"\\]|\\.)*")\]|\[\*\]|[^.[]+/g;

interface Subject {
  rule: string;
  version?: string;
  path?: string;
}

/** Where the new CRD has what a finding is about. The steps may lead on past its end, as for a field that was removed. */
export function stepsTo(update: Update, { rule, version, path }: Subject): Steps {
  const { before, after } = update;
  const name = version ?? changedSchema(update);
  if (rule === 'conversion-unreachable') return ['spec', 'conversion'];
  if (name === undefined) {
    const differs = (key: keyof CrdSpec): boolean => !isDeepStrictEqual(before.spec[key], after.spec[key]);
    return ['spec', (['conversion', 'names'] as const).find(differs) ?? 'versions'];
  }
  const index = after.spec.versions.findIndex((one) => one.name === name);
  if (path === undefined) return ['spec', 'versions', index, 'name'];
  const root = findVersion(after, name)?.schema?.openAPIV3Schema;
  return ['spec', 'versions', index, 'schema', 'openAPIV3Schema', ...schemaSteps(root, path)];
}

/** A finding that names no version is about the storage version, unless only another one has changed. */
function changedSchema({ before, after }: Update): string | undefined {
  return [storageVersion(after), ...servedVersions(after)].find(
    (name) => !isDeepStrictEqual(findVersion(before, name)?.schema, findVersion(after, name)?.schema),
  );
}

/** One step further along the path than the schema goes. */
function schemaSteps(root: Schema | undefined, path: string): Steps {
  const steps: Steps = [];
  let node = root;
  for (const [text, quoted] of path.matchAll(STEP)) {
    const name: string = quoted ? JSON.parse(quoted) : text;
    const keyword = node?.items ? 'items' : 'additionalProperties';
    const child = text === '[*]' ? node?.[keyword] : own(node?.properties, name);
    steps.push(...(text === '[*]' ? [keyword] : ['properties', name]));
    if (typeof child !== 'object') break;
    node = child;
  }
  return steps;
}
