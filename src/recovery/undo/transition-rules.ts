/**
 * A CEL rule that compares with `oldSelf` may forbid adding a field, and so refuse the very value that the object had.
 * Such rules are lifted while those values are written. Every other validation stays, because a lost value may really
 * be at odds with an edit made since.
 */

import type { CrdVersion } from '../../kube/types.ts';
import { rewriteVersion } from '../../schema/rewrite.ts';

const RULES = 'x-kubernetes-validations';

export function withoutTransitionRules(version: CrdVersion): CrdVersion {
  return rewriteVersion(version, ({ [RULES]: rules = [], ...node }) => {
    const kept = rules.filter(({ rule }) => !/\boldSelf\b/.test(rule));
    return { ...node, ...(kept.length > 0 && { [RULES]: kept }) };
  });
}
