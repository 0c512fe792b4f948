import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { must, run } from '../../scripts/control-plane/process.ts';
import { collectionPath } from '../../src/client/paths.ts';
import { accountWith, cli, cliJson, offline } from '../support/cli.ts';
import { createCrd, createObject, getCrd } from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { writeFiles } from '../support/folders.ts';
import { useGuard } from '../support/guard.ts';
import { killAfterWrites } from '../support/relay.ts';
import { shellFor } from '../support/shell.ts';
import { storedObjects, storing } from '../support/storage.ts';
import { expectAdmitted, expectDenied, replaceCrd, setVersions } from '../support/verdicts.ts';

const plane = useGuard();

const storedVersionsOf = async (crd) => (await getCrd(plane, crd)).status.storedVersions;
const storedAt = async (crd) => (await storedObjects(plane, crd)).map((stored) => stored.storedAt);
const ONLY_V2_SERVED = [version('v1', FREE_FORM, { served: false, storage: false }), version('v2')];

/** A CRD that stores v2, with one object that `legacy-operator` wrote at v1. */
async function midMigration(versions = storing('v2')) {
  const crd = widgets([version('v1')]);
  await createCrd(plane, crd);
  await createObject(plane, crd, objectOf(crd, 'a', { spec: { size: 1 } }), { fieldManager: 'legacy-operator' });
  await must(setVersions(plane, crd, versions));
  return withVersions(crd, versions);
}

describe.concurrent('for one CRD', () => {
  test('the walk in docs/upgrade.md retires a version', async () => {
    const [, walk] = readFileSync('docs/upgrade.md', 'utf8').match(/^## Retire a version\n(.*?)^## /ms);
    const crd = widgets([version('v1beta1')], { group: 'example.com' });
    await createCrd(plane, crd);
    const applyAt = (at) =>
      plane.kubectl(['apply', '--server-side', '-f', '-'], JSON.stringify(objectOf(crd, 'a', { at, spec: { at } })));
    await must(applyAt('v1beta1'));

    const shell = await shellFor(plane);
    const outputs = [];
    for (const [, language, text] of walk.matchAll(/```(\w+)\n(.*?)```/gs)) {
      if (language === 'sh') outputs.push(await must(run('sh', ['-ec', text], shell)));
      else {
        const versions = parse(text).map((entry) => version(entry.name, FREE_FORM, entry));
        writeFiles(shell.cwd, { 'crd.yaml': JSON.stringify(withVersions(crd, versions)) });
      }
    }
    expect(outputs).toHaveLength(5);
    expect(outputs[1]).toContain('kubectl wrote at v1beta1');
    expect(outputs[3]).toContain('(written by kubectl)');
    expect(await getCrd(plane, crd)).toMatchObject({
      spec: { versions: [{ name: 'v1' }] },
      status: { storedVersions: ['v1'] },
    });
    expect(await storedObjects(plane, crd)).toMatchObject([{ storedAt: 'v1', spec: { at: 'v1beta1' } }]);
    await must(applyAt('v1'));
  });

  test('a dry run says what would happen, and writes nothing', async () => {
    const crd = await midMigration();
    const before = await getCrd(plane, crd);
    expect((await must(cli(plane, ['migrate', crd.metadata.name, '--dry-run']))).split('\n').slice(0, 2)).toEqual([
      `${crd.metadata.name}: 1 object would be rewritten at v2, 0 would fail`,
      'status.storedVersions would change: [v1, v2] -> [v2]',
    ]);
    expect(await getCrd(plane, crd)).toEqual(before);
    expect(await storedAt(crd)).toEqual(['v1']);
  });

  test('the writers are still named afterwards, and under in-use the version goes with that warning', async () => {
    const crd = await midMigration();
    const kubeconfig = await accountWith(plane, 'migrator', [
      { apiGroups: [crd.spec.group], resources: ['widgets'], verbs: ['get', 'list', 'patch'] },
      { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['get'] },
      { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions/status'], verbs: ['patch'] },
    ]);
    await must(cli(plane, ['migrate', crd.metadata.name, '--yes'], { kubeconfig }));
    expectAdmitted(await replaceCrd(plane, crd));
    const evidence = 'until "crd-keeper migrate" moved them (written by legacy-operator)';
    const denial = expectDenied(await setVersions(plane, crd, ONLY_V2_SERVED), 'served-version-dropped');
    expect(denial).toContain(evidence);
    expect(denial).not.toContain('no object was written');

    await plane.setPolicy({ exceptions: [{ crds: [crd.metadata.name], servedVersions: 'in-use' }] });
    const warning = expectAdmitted(await setVersions(plane, crd, [version('v2')]), 'served-version-dropped');
    expect(warning).toContain('legacy-operator');
  });

  test('the writers are named though the run that moved them was killed', async () => {
    const crd = await midMigration();
    await killAfterWrites(plane, ['migrate', crd.metadata.name, '--yes'], 2);
    expect([await storedAt(crd), await storedVersionsOf(crd)]).toEqual([['v2'], ['v1', 'v2']]);
    await must(cli(plane, ['migrate', crd.metadata.name, '--yes']));
    expect(expectDenied(await setVersions(plane, crd, ONLY_V2_SERVED))).toContain('(written by legacy-operator)');
  });
});

test('several names are migrated in turn, but none if one is mistyped', async () => {
  const crds = await Promise.all([midMigration(), midMigration()]);
  const names = crds.map(({ metadata }) => metadata.name);
  const mistyped = await cli(plane, ['migrate', ...names, 'typo.example.com', '--yes']);
  expect(mistyped).toMatchObject({ code: 2, stderr: expect.stringContaining('no CRD named typo.example.com') });
  expect(await storedAt(crds[0])).toEqual(['v1']);
  await must(cli(plane, ['migrate', ...names, '--yes']));
  expect(await Promise.all(crds.map(storedVersionsOf))).toEqual([['v2'], ['v2']]);
});

test('--to moves the CRDs that match a pattern, and ends with what remains', async () => {
  const crds = ['a', 'b'].map((group) => widgets(storing('v1'), { group: `${group}.moving.example.com` }));
  await Promise.all(crds.map((crd) => createCrd(plane, crd)));
  const [first] = crds;
  await createObject(plane, first, objectOf(first, 'a', { spec: {} }), { fieldManager: 'legacy-operator' });
  await plane.api.text({ path: collectionPath(first, 'v1') });

  const output = await must(cli(plane, ['migrate', '*.moving.example.com', '--to', 'v2', '--yes']));
  expect(await Promise.all(crds.map(storedVersionsOf))).toEqual([['v2'], ['v2']]);
  expect(await storedAt(first)).toEqual(['v2']);
  expect(output).toContain(
    `${first.metadata.name}: legacy-operator wrote at v1; v1 has 0 open watches, and 1 read since`,
  );
  expect(output).toContain('nothing wrote at v1; nothing has read at v1');

  const { waivers } = parse(output.slice(output.indexOf('waivers:')));
  await plane.setPolicy({ waivers: waivers.map((waiver) => ({ ...waiver, reason: 'all clients use v2' })) });
  for (const crd of crds) expectAdmitted(await setVersions(plane, crd, [version('v2')]), 'served-version-dropped');
});

test('--all takes every CRD with an old stored version, and goes on past one that fails', async () => {
  const unserved = [
    version('v1', object({ size: { type: 'integer' } }), { storage: false }),
    version('v2', FREE_FORM, { served: false }),
  ];
  const [stuck, pending, done] = await Promise.all([
    midMigration(unserved),
    midMigration(),
    createCrd(plane, widgets(storing('v2'))),
  ]);
  const { code, crds } = await cliJson(plane, ['migrate', '--all', '--yes']);
  const resultFor = ({ metadata }) => crds.find(({ crd }) => crd === metadata.name);
  expect(code).toBe(2);
  expect(resultFor(stuck).error).toContain('does not serve its storage version');
  expect(resultFor(pending)).toMatchObject({ rewritten: 1, storedVersions: { after: ['v2'] } });
  expect(resultFor(done)).toBeUndefined();
  expect(await storedAt(pending)).toEqual(['v2']);

  await must(setVersions(plane, stuck, storing('v2')));
  await must(cli(plane, ['migrate', '--all', '--yes']));
  expect(await must(cli(plane, ['migrate', '--all']))).toBe('No CRD has an old version to migrate from.\n');
});

test.for([
  [[], 'give the name of a CRD, or --all'],
  [['--all', 'widgets.example.com'], 'not both'],
])('migrate %j is refused', async ([args, message]) => {
  expect(await offline(['migrate', ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
