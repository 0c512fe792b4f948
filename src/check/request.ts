import type { FleetOptions } from '../client/contexts.ts';
import { type ChangeInput, type ReadOptions, readChanges } from '../input/changes.ts';
import type { Effects } from '../input/effects.ts';
import { readFileText } from '../input/read-input.ts';
import { messageOf } from '../util/errors.ts';
import { parsePolicy } from '../verdict/policy/parse.ts';
import type { Policy } from '../verdict/policy/policy.ts';

/** What `check`, `apply` and `approve` are asked to judge, against what, and under which policy. */
export interface CheckRequest extends ChangeInput, FleetOptions {
  delete?: string[];
  /** Files or backups that stand in for the cluster. */
  from?: string[];
  policy?: string;
  requirePolicy?: boolean;
  enforce?: boolean;
  strict?: boolean;
  allowUnrendered?: boolean;
  printWaiver?: boolean;
}

export interface ChosenPolicy {
  policy: Policy;
  /** Where the policy is from: a file, a ConfigMap, or `default`. */
  policySource: string;
}

/** What the request's files do to CRDs. A chart is left to each cluster, since it is rendered as the release there. */
export async function readEffects(request: CheckRequest, options: ReadOptions): Promise<Effects> {
  const { filename, kustomize, chart, allowUnrendered } = request;
  if (!filename && !kustomize && !chart && !request.delete) {
    throw new Error('name the change, for example with -f FILE (see --help)');
  }
  const effects = await readChanges(request, options);
  if (!allowUnrendered) return effects;
  const accepted = effects.unrendered.map(({ source, message }) => `${source}: ${message}`);
  return { ...effects, unrendered: [], notes: [...accepted, ...effects.notes] };
}

/** Undefined if the request names no file. */
export async function readPolicy({ policy: file }: CheckRequest): Promise<ChosenPolicy | undefined> {
  if (file === undefined) return undefined;
  const text = await readFileText(file);
  try {
    return { policy: parsePolicy(text), policySource: file };
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`);
  }
}
