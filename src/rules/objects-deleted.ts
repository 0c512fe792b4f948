import { command } from '../kube/command.ts';
import { version } from './example.ts';
import type { Advice, Rule } from './rule.ts';

const id = 'objects-deleted';

export const objectsDeleted: Rule<typeof id> = {
  id,
  default: 'deny',
  losesData: true,
  summary: 'a CRD is deleted while it has objects',
  checks: ({ type, before }) =>
    // A second delete changes nothing, since the first cannot be stopped.
    type === 'delete' && !before.metadata.deletionTimestamp ? [{ needs: 'count', risks: [{ rule: id }] }] : [],
  sentence: ({ crd, count, objects, would }) =>
    count === 0
      ? `the policy protects ${crd} from deletion, with or without objects`
      : `deleting ${crd} ${would} destroy ${objects}`,
  advice(facts): Advice[] {
    if (facts.count === 0) return [{ text: 'An upgrade needs no delete: apply the new CRD over this one.' }];
    // One line, because removing an operator prints it for each of its CRDs.
    const safeDelete = command('crd-keeper', 'delete', facts.crd, '--to', './backup');
    return [{ text: 'An upgrade needs no delete. To delete it with a copy', command: safeDelete }];
  },
  example: { versions: [version('v1')], object: {}, request: { type: 'delete' } },
};
