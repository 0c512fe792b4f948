// A control plane is wiped in etcd, where no finalizer, webhook or admission policy can stand in the way. The API server
// learns of it through its watches, so the wipe then waits until each of those has caught up.
import { randomUUID } from 'node:crypto';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { callEtcd } from '../../scripts/control-plane/etcd-client.ts';
import { waitFor } from '../../scripts/control-plane/process.ts';

const ADMISSION = '/apis/admissionregistration.k8s.io/v1';
const EVERYTHING = { key: btoa('/registry/'), range_end: btoa('/registry0') };
const OPERATIONS_PER_TRANSACTION = 128;

/** Notes what a newly booted control plane holds, and returns the function that takes it back to that. */
export async function rememberEmpty(plane) {
  // The API server makes these by itself, a moment after it is ready.
  for (const path of ['/api/v1/namespaces/kube-node-lease', '/api/v1/namespaces/default/services/kubernetes']) {
    await waitFor(path, () => plane.api.text({ path }));
  }
  const [entries, groups, files] = await Promise.all([entriesOf(plane), groupsOf(plane), readdir(plane.dir)]);
  return async () => {
    await putBack(plane, entries);
    const added = (await readdir(plane.dir)).filter((file) => !files.includes(file));
    await Promise.all([
      ...added.map((file) => rm(join(plane.dir, file), { recursive: true })),
      waitFor('the custom API groups to go', async () => (await groupsOf(plane)) === groups),
      admissionCaughtUp(plane),
    ]);
  };
}

/** Without the lease that the API server keeps renewing. */
async function entriesOf(plane, options = {}) {
  const { kvs } = await callEtcd(plane, 'range', { ...EVERYTHING, ...options });
  return kvs.filter(({ key }) => !atob(key).startsWith('/registry/leases/kube-system/apiserver-'));
}

async function groupsOf(plane) {
  const { groups } = await plane.api.json({ path: '/apis' });
  return String(groups.map(({ name }) => name).sort());
}

async function putBack(plane, entries) {
  const live = await entriesOf(plane, { keys_only: true });
  const revisions = new Map(live.map(({ key, mod_revision }) => [key, mod_revision]));
  const kept = new Set(entries.map(({ key }) => key));
  const operations = [
    ...live.filter(({ key }) => !kept.has(key)).map(({ key }) => ({ request_delete_range: { key } })),
    ...entries
      .filter(({ key, mod_revision }) => revisions.get(key) !== mod_revision)
      .map(({ key, value }) => ({ request_put: { key, value } })),
  ];
  while (operations.length > 0) {
    await callEtcd(plane, 'txn', { success: operations.splice(0, OPERATIONS_PER_TRANSACTION) });
  }
}

/**
 * Admission does not show what it has loaded. So this adds a policy and a webhook of each type that refuse a marked
 * ConfigMap. Once one of them is in force, whatever was deleted before it is not.
 */
function admissionCaughtUp(plane) {
  const untilRefused = async (objectsFor) => {
    const name = `wiped-${randomUUID()}.example.com`;
    const objects = Object.entries(objectsFor(name, { matchLabels: { [name]: 'yes' } }));
    for (const [resource, body] of objects) {
      await plane.api.text({ method: 'POST', path: `${ADMISSION}/${resource}`, body: { metadata: { name }, ...body } });
    }
    const body = { metadata: { name: 'marked', labels: { [name]: 'yes' } } };
    const request = { method: 'POST', path: '/api/v1/namespaces/default/configmaps', query: { dryRun: 'All' }, body };
    await waitFor('admission to catch up', () =>
      plane.api.text({ ...request, retries: 0 }).then(
        () => false,
        (error) => error.message.includes(name),
      ),
    );
    for (const [resource] of objects)
      await plane.api.text({ method: 'DELETE', path: `${ADMISSION}/${resource}/${name}` });
  };
  return Promise.all([
    untilRefused(refusingPolicy),
    untilRefused((...marks) => ({ validatingwebhookconfigurations: unreachableWebhook(...marks) })),
    untilRefused((...marks) => ({ mutatingwebhookconfigurations: unreachableWebhook(...marks) })),
  ]);
}

const NEW_CONFIG_MAPS = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }];

const refusingPolicy = (name, objectSelector) => ({
  validatingadmissionpolicies: {
    spec: {
      matchConstraints: { objectSelector, resourceRules: NEW_CONFIG_MAPS },
      validations: [{ expression: 'false' }],
    },
  },
  validatingadmissionpolicybindings: { spec: { policyName: name, validationActions: ['Deny'] } },
});

const unreachableWebhook = (name, objectSelector) => ({
  webhooks: [
    {
      name,
      objectSelector,
      rules: NEW_CONFIG_MAPS,
      clientConfig: { service: { namespace: 'default', name: 'missing' } },
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    },
  ],
});
