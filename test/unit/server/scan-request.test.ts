import { expect, test } from 'vitest';
import { STORAGE_RECORD_ANNOTATION } from '../../../src/kube/names.ts';
import { scanRequest } from '../../../src/server/scans/request.ts';
import { object, version, widgets } from '../../support/crds.ts';

const specOf = ({ spec }) => spec.versions[0].schema.openAPIV3Schema.properties.spec;
const clientOf = ({ spec }) => spec.conversion.webhook.clientConfig;

function keyAfter(edit = () => {}) {
  const crd = (size) => ({
    ...widgets([version('v1', object({ size, description: { type: 'string' } }))], {
      group: 'example.com',
      metadata: { uid: 'a', generation: 1 },
      conversion: { strategy: 'Webhook', webhook: { clientConfig: { url: 'https://a.example', caBundle: 'a' } } },
    }),
    status: { storedVersions: ['v0', 'v1'] },
  });
  const change = { type: 'update', before: crd({ type: 'integer' }), after: crd({ type: 'integer', maximum: 5 }) };
  const request = { change, ignored: [], denying: [], deadline: 0 };
  edit({ ...change, request });
  // It changes its argument, and the fixtures are shared.
  return scanRequest(structuredClone(request)).key;
}

test.each(
  Object.entries({
    'a description': ({ after }) => Object.assign(specOf(after), { description: 'Reworded.' }),
    'a caBundle': ({ after }) => Object.assign(clientOf(after), { caBundle: 'b' }),
    'how a manifest spells the schema': ({ after }) =>
      Object.assign(specOf(after).properties, { size: { maximum: 5, nullable: false, type: 'integer' } }),
    'a label': ({ after }) => Object.assign(after.metadata, { labels: { a: 'b' } }),
    'the deadline': ({ request }) => Object.assign(request, { deadline: 1 }),
  }),
)('requests that differ in %s share a scan', (_, edit) => {
  expect(keyAfter(edit)).toBe(keyAfter());
});

test.each(
  Object.entries({
    'a bound': ({ after }) => Object.assign(specOf(after).properties.size, { maximum: 6 }),
    'a field named description': ({ after }) => delete specOf(after).properties.description,
    'the old schema': ({ before }) => Object.assign(specOf(before).properties.size, { maximum: 9 }),
    'the conversion webhook': ({ after }) => Object.assign(clientOf(after), { url: 'https://b.example' }),
    'the UID': ({ before }) => Object.assign(before.metadata, { uid: 'b' }),
    'the generation': ({ before }) => Object.assign(before.metadata, { generation: 2 }),
    'a storedVersions trim': ({ after }) => after.status.storedVersions.shift(),
    'the storage record': ({ before }) =>
      Object.assign(before.metadata, { annotations: { [STORAGE_RECORD_ANNOTATION]: '{}' } }),
    'the Kubernetes version': ({ request }) => Object.assign(request.change, { kubernetes: 30 }),
    'the ignored rules': ({ request }) => request.ignored.push('objects-invalid'),
  }),
)('requests that differ in %s do not', (_, edit) => {
  expect(keyAfter(edit)).not.toBe(keyAfter());
});
