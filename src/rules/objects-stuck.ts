import { failureConcerns } from '../impact/failures.ts';
import type { Rule } from './rule.ts';

/** An object could no longer take a label edit or lose its finalizer, or holds a value of the wrong type. */
export const objectsStuck: Rule = {
  id: 'objects-stuck',
  concerns: (change) => failureConcerns(change, 'stuck'),
};
