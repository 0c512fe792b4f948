import { failureConcerns } from '../impact/failures.ts';
import type { Rule } from './rule.ts';

/** An object newly fails validation. Ratcheting lets updates through, but re-creating or restoring it would fail. */
export const objectsInvalid: Rule = {
  id: 'objects-invalid',
  concerns: (change) => failureConcerns(change, 'invalid'),
};
