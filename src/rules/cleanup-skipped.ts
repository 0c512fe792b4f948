import { skipsCleanup } from '../kube/change.ts';
import { command } from '../kube/command.ts';
import { version } from './example.ts';
import type { Rule } from './rule.ts';

const id = 'cleanup-skipped';
const COLUMNS = 'custom-columns=NAMESPACE:.metadata.namespace,NAME:.metadata.name,FINALIZERS:.metadata.finalizers';

export const cleanupSkipped: Rule<typeof id> = {
  id,
  default: 'deny',
  losesData: true,
  summary: "a client removes the CRD's cleanup finalizer while objects remain",
  checks: (change) =>
    change.type === 'update' && skipsCleanup(change) ? [{ needs: 'count', risks: [{ rule: id }] }] : [],
  sentence: ({ crd, objects, would }) =>
    `removing the cleanup finalizer of ${crd} ${would} strand ${objects} in etcd, to reappear if the CRD is created again`,
  advice: ({ crd }) => [
    { text: 'To see what holds them', command: command('kubectl', 'get', crd, '-A', '-o', COLUMNS) },
    { text: 'To take the delete back', command: command('crd-keeper', 'rescue', crd, '--to', './backup') },
  ],
  example: {
    versions: [version('v1')],
    object: { metadata: { finalizers: ['example.com/hold'] } },
    setUp: [{ type: 'delete' }],
    request: { type: 'patch', patch: { metadata: { finalizers: [] } } },
  },
};
