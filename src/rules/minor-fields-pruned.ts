import { lossConcerns } from '../impact/losses.ts';
import type { Rule } from './rule.ts';

/** The lost value is status, or the old default, or is lost only through a version that nobody writes the object at. */
export const minorFieldsPruned: Rule = {
  id: 'minor-fields-pruned',
  concerns: (change) => lossConcerns(change, 'minor'),
};
