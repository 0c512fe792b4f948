import { lossConcerns } from '../impact/losses.ts';
import type { Rule } from './rule.ts';

/** A live value would be lost, on read or on the next write. */
export const fieldsPruned: Rule = {
  id: 'fields-pruned',
  concerns: (change) => lossConcerns(change, 'major'),
};
