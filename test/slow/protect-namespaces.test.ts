// protectObjects with the server running: patterns, warnings, namespaces, and what `audit` says of it.
import { split } from 'shlex';
import { beforeAll, describe, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { cli, cliJson } from '../support/cli.ts';
import { createCrd, createObject } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { eventually } from '../support/verdicts.ts';

const inGroup = (group, options) => widgets(undefined, { group, ...options });
const crds = {
  matched: inGroup('kafka.streams.example'),
  named: inGroup('named.example'),
  tried: inGroup('tried.example'),
  lookalike: inGroup('kafka.streamsxexample.example'),
  misspelt: inGroup('misspelt.example'),
};
const PROTECTED = ['*.streams.example', 'widgets.named.example', 'widget.misspelt.example', '*.k8s.io'];
const plane = useGuard({ values: { protectObjects: PROTECTED, protectObjectsWarn: ['widgets.tri*', '*.streams.*'] } });

const kubectl = (...args) => plane.kubectl(args);
const tryDelete = (...args) => kubectl('delete', ...args, '--dry-run=server');
const paste = (text) => must(plane.kubectl(split(text.match(/kubectl (annotate .*)/)[1])));
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});

async function namespaceWith(namespace, crd, ...names) {
  await must(kubectl('create', 'namespace', namespace));
  return Promise.all(names.map((name) => createObject(plane, crd, objectOf(crd, name, { metadata: { namespace } }))));
}

beforeAll(async () => {
  await Promise.all(Object.values(crds).map((crd) => createCrd(plane, crd, [objectOf(crd, 'one')])));
  await eventually(
    () => tryDelete(crds.tried.metadata.name, 'one'),
    (it) => it.toMatchObject({ code: 0, stderr: expect.stringContaining('crd-keeper would refuse') }),
  );
});

describe.concurrent('with patterns', () => {
  test('the objects that they match are protected, and no others', async ({ expect }) => {
    for (const { metadata } of [crds.matched, crds.named]) {
      expect((await tryDelete(metadata.name, 'one')).stderr).toContain('crd-keeper protects this object');
    }
    expect(await tryDelete(crds.lookalike.metadata.name, 'one')).toMatchObject({ code: 0, stderr: '' });
    await must(kubectl('create', 'role', 'built-in', '--verb=get', '--resource=pods'));
    expect(await tryDelete('role', 'built-in')).toMatchObject({ code: 0, stderr: '' });
  });

  test('a namespace with protected objects is deleted only after the command in the denial', async ({ expect }) => {
    await namespaceWith('shop', crds.matched, 'a', 'b', 'c', 'd');
    const { code, stderr } = await kubectl('delete', 'namespace', 'shop', '--wait=false');
    expect(code).toBe(1);
    expect(stderr).toContain(`shop holds 4 protected ${crds.matched.metadata.name} (a, b, c, ...) [objects-protected]`);
    await must(kubectl('annotate', 'namespace', 'shop', 'crd-keeper/allow-delete=true'));
    expect(await tryDelete('namespace', 'shop')).toMatchObject({ code: 1 });
    await paste(stderr);
    expect(await kubectl('delete', 'namespace', 'shop', '--wait=false')).toMatchObject({ code: 0, stderr: '' });
  });

  test('a namespace gets only a warning for what is being tried, and none for other objects', async ({ expect }) => {
    await Promise.all([namespaceWith('trial', crds.tried, 'a'), namespaceWith('plain', crds.lookalike, 'a')]);
    expect(await tryDelete('namespace', 'trial')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(`holds 1 protected ${crds.tried.metadata.name} (a)`),
    });
    expect(await tryDelete('namespace', 'plain')).toMatchObject({ code: 0, stderr: '' });
  });
});

test('audit shows what is protected, reports what matches nothing, and proposes what owns volumes or CRDs', async () => {
  const [databases, providers, revisions] = await Promise.all([
    createCrd(plane, inGroup('databases.example')),
    createCrd(plane, inGroup('providers.example', { scope: 'Cluster' })),
    createCrd(plane, inGroup('revisions.example', { scope: 'Cluster' })),
  ]);
  const create = (crd, metadata) => createObject(plane, crd, objectOf(crd, 'owner', { metadata }));
  await createCrd(
    plane,
    widgets(undefined, { metadata: ownedBy(await create(revisions, ownedBy(await create(providers)))) }),
  );
  const labels = { a: 'b' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'a', image: 'a' }] } };
  const post = (path, body) => plane.api.json({ method: 'POST', path, body });
  const set = await post('/apis/apps/v1/namespaces/default/statefulsets', {
    metadata: { name: 'a', ...ownedBy(await create(databases)) },
    spec: { serviceName: 'a', selector: { matchLabels: labels }, template },
  });
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  for (const owner of [set, await create(crds.named)]) {
    const metadata = { generateName: 'data-', ...ownedBy(owner) };
    await post('/api/v1/namespaces/default/persistentvolumeclaims', { metadata, spec });
  }

  const { findings, protectedObjects } = await cliJson(plane, ['audit']);
  expect(findings).toMatchObject([
    { id: 'protection-unmatched', fix: 'Write widgets.misspelt.example in its place' },
    { id: 'protection-unmatched', message: expect.stringContaining('*.k8s.io in protectObjects matches no CRD') },
  ]);
  expect(protectedObjects.proposed).toEqual([
    { crd: databases.metadata.name, volumeClaims: 1, crds: 0 },
    { crd: providers.metadata.name, volumeClaims: 0, crds: 1 },
  ]);
  const { stdout } = await cli(plane, ['audit']);
  expect(stdout).toContain('*.streams.example: a delete is refused (widgets.kafka.streams.example)');
  expect(stdout).toContain('widgets.tri*: a delete gets a warning (widgets.tried.example)');
  const value = [...PROTECTED, databases.metadata.name, providers.metadata.name];
  expect(stdout).toContain(`protectObjects: ${JSON.stringify(value)}`);
});

test('a namespace keeps its names to itself if the policy says so', async () => {
  await namespaceWith('private', crds.named, 'secret-name');
  await plane.setPolicy({ showObjectNames: false });
  expect((await tryDelete('namespace', 'private')).stderr).toContain('1 protected widgets.named.example [');
});

test('a namespace that cannot be checked is refused with a way forward, but not while the server is down', async () => {
  await Promise.all([namespaceWith('unknown', crds.named), namespaceWith('outage', crds.named, 'a')]);
  await must(kubectl('delete', 'clusterrolebinding', 'crd-keeper-objects'));
  const refusal = async () => (await tryDelete('namespace', 'unknown')).stderr;
  await expect.poll(refusal).toContain('[check-incomplete]');
  await paste(await refusal());
  await must(tryDelete('namespace', 'unknown'));

  await plane.guard.stop();
  await must(kubectl('delete', 'namespace', 'outage', '--wait=false'));
});
