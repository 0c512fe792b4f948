import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { keptManifest } from '../../../src/helm/keep-manifest.ts';
import { decodeRelease, encodeRelease } from '../../../src/helm/release.ts';
import { readReleaseCrds } from '../../../src/helm/release-crds.ts';
import { newerOf, staleness } from '../../../src/helm/stale.ts';
import { FREE_FORM, object, version, widgets } from '../../support/crds.ts';

const type = 'helm.sh/release.v1';
const secretOf = (text) => ({ type, data: { release: btoa(gzipSync(text).toString('base64')) } });

describe('a stored release', () => {
  test('keeps unknown fields and large integers through a rewrite', async () => {
    const release = await decodeRelease(secretOf('{"name":"r","chart":{},"config":{"id":9007199254740993},"new":[1]}'));
    const again = await decodeRelease({ type, data: { release: await encodeRelease(release) } });
    expect(again).toEqual({ name: 'r', chart: {}, config: { id: 9007199254740993n }, new: [1] });
  });

  test.each([
    [{ ...secretOf('{}'), type: 'helm.sh/release.v2' }, 'is not a Secret of type helm.sh/release.v1'],
    [secretOf('password: hunter2'), 'is not gzipped JSON'],
    [secretOf('{"name":"r","chart":{},"manifest":["hunter2"]}'), 'lacks the fields of a Helm 3 or 4 release'],
    [secretOf(Buffer.alloc(40 * 2 ** 20)), 'inflates past the limit of 32 MiB'],
  ])('of unknown format %# is refused without being quoted', async (secret, cause) => {
    await expect(decodeRelease(secret)).rejects.toMatchObject({
      message: `the stored release has an unknown format: it ${cause}`,
    });
  });

  test('that is too large for the preflight can still be read by a command', async () => {
    const secret = secretOf(JSON.stringify({ name: 'r', chart: {}, manifest: ' '.repeat(13 * 2 ** 20) }));
    await expect(readReleaseCrds(secret)).rejects.toThrow('inflates past the limit of 12 MiB');
    expect((await decodeRelease(secret)).name).toBe('r');
  });
});

describe('keeping a CRD in a manifest', () => {
  const HEAD = '---\n# Source: a.yaml\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n';
  const OTHER = '---\n# Source: b.yaml\nkind: ConfigMap\nmetadata: {name: CustomResourceDefinition}\n';
  const manifestOf = (metadata) => `${OTHER}${HEAD}${metadata}\nspec: {on: 010} # As typed.\n${OTHER}`;

  test.each([
    ['no annotations', 'metadata:\n    name: a', {}],
    ['others', 'metadata:\n  annotations:\n    # Why.\n    x: |\n      y\n  name: a', { x: 'y\n' }],
    ['an empty key', 'metadata:\n  annotations:\n  name: a', {}],
    ['an empty key and a comment', 'metadata:\n  annotations: # None.\n  name: a', {}],
    ['null', 'metadata:\n  annotations: null\n  name: a', {}],
    ['an empty map', 'metadata:\n  annotations:\n    {}\n  name: a', {}],
    ['flow style', 'metadata: {"name": "a", "annotations": {"x": "y"}}', { x: 'y' }],
    ['another policy', 'metadata:\n  name: a\n  annotations:\n    helm.sh/resource-policy: delete', {}],
    ['an alias', 'metadata:\n  labels: &l {x: y2}\n  annotations: *l\n  name: a', { x: 'y2' }],
    ['a key written twice', 'metadata:\n  name: b\n  name: a\n  annotations: {x: z}', { x: 'z' }],
    ['annotations written twice', 'metadata:\n  annotations: {x: lost}\n  name: a\n  annotations: {z: z}', { z: 'z' }],
    ['metadata written twice', 'metadata: {name: b}\nmetadata:\n  name: a', {}],
    ['CRLF', 'metadata:\r\n  name: a\r\n  annotations:\r\n    x: z\r', { x: 'z' }],
  ])('with %s', (_, metadata, others) => {
    const manifest = keptManifest({ manifest: manifestOf(metadata) });
    const [before, after] = manifestOf('@').split('@');
    expect([manifest.startsWith(before), manifest.endsWith(after)]).toEqual([true, true]);
    expect(parseAllDocuments(manifest, { uniqueKeys: false })[1].toJS().metadata.annotations).toEqual({
      ...others,
      'helm.sh/resource-policy': 'keep',
    });
    expect(keptManifest({ manifest })).toBe(manifest);
  });

  test('is refused where the edit would change something else', () => {
    const shared = manifestOf('metadata:\n  annotations: &a {x: z}\n  labels: *a\n  name: a');
    expect(() => keptManifest({ manifest: shared })).toThrow('cannot be edited safely');
  });
});

const STRING = { type: 'string' };
const crd = (spec, name = 'v1') => widgets([version(name, spec)]);
const ports = (fields) => object({ ports: { type: 'array', items: object(fields) } });

test.each([
  ['missing', crd(FREE_FORM), undefined, 'is missing'],
  ['behind by a version', crd(FREE_FORM, 'v2'), crd(FREE_FORM), 'lacks version v2'],
  [
    'behind by fields',
    crd(ports({ a: STRING, toString: STRING })),
    crd(ports({})),
    'lacks field spec.ports[*].a, field spec.ports[*].toString',
  ],
  ['ahead', crd(ports({})), crd(ports({ a: STRING })), undefined],
  ['free-form', crd(ports({ a: STRING })), crd(FREE_FORM), undefined],
])('a live CRD that is %s', (_, shipped, live, expected) => {
  expect(staleness(shipped, live)).toBe(expected);
});

const marked = (fields, mark) => {
  const metadata = { labels: { 'app.kubernetes.io/version': mark } };
  return widgets([version('v1', object(Object.fromEntries(fields.map((name) => [name, STRING]))))], { metadata });
};
const serving = (...names) => widgets(names.map((name) => version(name)));

test.each([
  ['only adds a field', marked(['a']), marked([]), {}, 'chart'],
  [
    'only adds a field, in a release that had a later chart',
    marked(['a']),
    marked([]),
    { downgraded: true },
    'unknown',
  ],
  ['swaps a field', marked(['a']), marked(['b']), {}, 'unknown'],
  ['swaps a field, and has the later mark', marked(['a'], 'v1.10.0'), marked(['b'], 'v1.9.3'), {}, 'chart'],
  ['adds a field, and has the earlier mark', marked(['a'], '1.9.3'), marked([], '1.10.0'), {}, 'cluster'],
  ['adds a later version', serving('v1beta1', 'v1'), serving('v1beta1'), {}, 'chart'],
  ['has only an earlier version', serving('v1beta1'), serving('v1'), {}, 'cluster'],
  ['still has an earlier version', serving('v1beta1', 'v1'), serving('v1'), {}, 'cluster'],
])('the newer CRD, if the chart %s', (_, shipped, live, deployment, expected) => {
  expect(newerOf(shipped, live, deployment)).toBe(expected);
});
