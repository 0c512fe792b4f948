import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { helmBinary } from '../../scripts/control-plane/binaries.ts';
import { must, run } from '../../scripts/control-plane/process.ts';
import { ifFound } from '../../src/client/errors.ts';
import { corePath, subPath } from '../../src/client/paths.ts';
import { decodeRelease } from '../../src/helm/release.ts';
import { cli, cliJson } from '../support/cli.ts';
import { createObject, getCrd, listObjects, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { logOf } from '../support/log.ts';
import { operatorRelease } from '../support/operator-chart.ts';
import { approvalIn, eventually, expectIntact, setVersions } from '../support/verdicts.ts';

/** Each story shows its harm on `bare`, and then the outcome on `guarded`. */
const bare = useControlPlane();
const guarded = useGuard({ values: { helm: { preflight: true } } });

const STRING = { type: 'string' };
const fields = (...names) => object(Object.fromEntries(names.map((name) => [name, STRING])));
const withFields = (crd, ...names) => withVersions(crd, [version('v1', fields(...names))]);
const newCrd = () => withFields(widgets(), 'size');
const isGone = async (plane, crd) => !(await ifFound(getCrd(plane, crd)));
const specsOf = async (plane, crd) => (await listObjects(plane, crd)).map(({ spec }) => spec);
const helmEnv = async (major) => ({ PATH: `${dirname(await helmBinary(major))}:${process.env.PATH}` });

/** Retries until the API server has taken up the CRD's schema. */
const addWidget = (plane, crd, body = { spec: { size: 'L' } }) =>
  eventually(
    () => createObject(plane, crd, objectOf(crd, 'mine', body), { fieldValidation: 'Strict' }),
    (it) => it.toBeDefined(),
  );

async function installed(plane, major, place = 'templated', body = undefined) {
  const [release, crd] = [operatorRelease(plane, major), newCrd()];
  await must(release.install('1', { [place]: [crd] }));
  await addWidget(plane, crd, body);
  return { release, crd };
}

async function findingsOn(plane, crd) {
  const { findings } = await cliJson(plane, ['audit']);
  return findings.filter((finding) => finding.crd === crd.metadata.name);
}

describe.concurrent.each([3, 4])('with Helm %i', (major) => {
  test('an uninstall leaves the objects, helm keep lets it finish, and a new install adopts them', async () => {
    const harmed = await installed(bare, major);
    await must(harmed.release.helm('uninstall'));
    await eventually(
      () => isGone(bare, harmed.crd),
      (it) => it.toBe(true),
    );

    const { release, crd } = await installed(guarded, major);
    const { code, stderr } = await release.helm('uninstall');
    expect(code).toBe(1);
    expect(stderr).toContain(`Helm release default/${release.name} owns this CRD`);
    expect(stderr).toContain(`crd-keeper helm keep ${release.name} -n default`);
    await expectIntact(guarded, crd, 1);

    const [rollback] = stderr.match(/helm rollback .*\)/);
    const env = { ...(await helmEnv(major)), KUBECONFIG: guarded.kubeconfig, HOME: guarded.dir };
    await must(run('sh', ['-c', rollback], { env }));
    expect(await release.image()).toBe('1');
    expect((await release.helm('uninstall')).code).toBe(1);

    await must(cli(guarded, ['helm', 'keep', release.name, '-n', 'default', '--yes']));
    await must(release.helm('uninstall'));
    await must(release.install('2', { templated: [crd] }));
    await expectIntact(guarded, crd, 1);
  });

  test('an uninstall while an object holds a finalizer does not leave the CRD terminating', async () => {
    const held = { metadata: { finalizers: ['example.com/hold'] } };
    const harmed = await installed(bare, major, 'templated', held);
    await must(harmed.release.helm('uninstall'));
    expect((await getCrd(bare, harmed.crd)).metadata.deletionTimestamp).toBeDefined();

    const { release, crd } = await installed(guarded, major, 'templated', held);
    expect((await release.helm('uninstall')).code).toBe(1);
    await expectIntact(guarded, crd, 1);
  });

  test('moving a CRD from templates/ to crds/ loses nothing', async () => {
    const move = async (plane) => {
      const { release, crd } = await installed(plane, major);
      await must(release.upgrade('2', { folder: [crd] }));
      return crd;
    };
    const lost = await move(bare);
    await eventually(
      () => isGone(bare, lost),
      (it) => it.toBe(true),
    );
    await expectIntact(guarded, await move(guarded), 1);
  });

  test('a rollback to before the CRD loses nothing', async () => {
    const rollBack = async (plane) => {
      const [release, crd] = [operatorRelease(plane, major), newCrd()];
      await must(release.install('1', {}));
      await must(release.upgrade('2', { templated: [crd] }));
      await addWidget(plane, crd);
      await must(release.helm('rollback', '1'));
      return crd;
    };
    const lost = await rollBack(bare);
    await eventually(
      () => isGone(bare, lost),
      (it) => it.toBe(true),
    );
    await expectIntact(guarded, await rollBack(guarded), 1);
  });

  test('a rollback to a CRD that lacks a field in use is stopped whole, until it is approved', async () => {
    const upgraded = async (plane) => {
      const [release, older] = [operatorRelease(plane, major), newCrd()];
      const crd = withFields(older, 'size', 'colour');
      await must(release.install('1', { templated: [older] }));
      await must(release.upgrade('2', { templated: [crd] }));
      await addWidget(plane, crd, { spec: { colour: 'red' } });
      return { release, crd };
    };
    const harmed = await upgraded(bare);
    await must(harmed.release.helm('rollback', '1'));
    await eventually(
      () => specsOf(bare, harmed.crd),
      (it) => it.toEqual([{}]),
    );

    const { release, crd } = await upgraded(guarded);
    const { code, stderr } = await release.helm('rollback', '1');
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/before Helm changed anything:\n.*spec\.colour.*\[fields-pruned\]/),
    ]);
    expect(await release.image()).toBe('2');
    expect(await specsOf(guarded, crd)).toEqual([{ colour: 'red' }]);
    expect(await logOf(guarded.guard)).toContainEqual(
      expect.objectContaining({ release: `default/${release.name}`, verdict: 'deny' }),
    );
    expect(guarded.guard.output() + stderr).not.toContain('hunter2');

    await must(guarded.kubectl(approvalIn(stderr)));
    await must(release.helm('rollback', '1'));
    expect(await release.image()).toBe('1');
  });

  test('installing a chart whose older CRD lacks a field in use is stopped', async () => {
    // Helm 4 applies crds/ over an existing CRD. Helm 3 overwrites only a templated one that it adopts.
    const place = major === 4 ? 'folder' : 'templated';
    const reinstall = async (plane) => {
      const { release, crd } = await installed(plane, major, place);
      await must(cli(plane, ['helm', 'keep', release.name, '--yes']));
      await must(release.helm('uninstall'));
      return { crd, ...(await release.install('0', { [place]: [withFields(crd, 'other')] })) };
    };
    const harmed = await reinstall(bare);
    await eventually(
      () => specsOf(bare, harmed.crd),
      (it) => it.toEqual([{}]),
    );

    const { crd, code, stderr } = await reinstall(guarded);
    expect([code, stderr]).toEqual([1, expect.stringContaining('[fields-pruned]')]);
    expect(await specsOf(guarded, crd)).toEqual([{ size: 'L' }]);
  });

  test('an upgrade whose crds/ gained a field warns, and apply --chart makes the field usable', async () => {
    const upgrade = async (plane) => {
      const [release, older] = [operatorRelease(plane, major), newCrd()];
      const crd = withFields(older, 'size', 'colour');
      await must(release.install('1', { folder: [older] }));
      const chart = release.chart('2', { folder: [crd] });
      return { crd, chart, ...(await release.helm('upgrade', chart)) };
    };
    const red = { spec: { colour: 'red' } };
    const harmed = await upgrade(bare);
    expect([harmed.code, harmed.stderr]).toEqual([0, expect.not.stringContaining('colour')]);
    expect((await createObject(bare, harmed.crd, objectOf(harmed.crd, 'mine', red))).spec).toEqual({});

    const { crd, chart, code, stderr } = await upgrade(guarded);
    expect(code).toBe(0);
    expect(stderr).toMatch(
      new RegExp(`${crd.metadata.name} lacks field spec.colour.*crd-keeper apply --chart.*\\[stale-crd\\]`),
    );
    expect(await findingsOn(guarded, crd)).toMatchObject([
      { id: 'stale-crd', message: expect.stringContaining('spec.colour') },
    ]);
    await must(cli(guarded, ['apply', '--chart', chart, '--yes'], { env: await helmEnv(major) }));
    expect((await createObject(guarded, crd, objectOf(crd, 'mine', red))).spec).toEqual(red.spec);
  });

  test('a chart that renames its only version is stopped before the operator changes', async () => {
    const rename = async (plane) => {
      const { release, crd } = await installed(plane, major);
      const result = await release.upgrade('2', { templated: [withVersions(crd, [version('v2', fields('size'))])] });
      return { ...result, image: await release.image() };
    };
    expect(await rename(bare)).toMatchObject({ code: 1, image: '2' });
    expect(await rename(guarded)).toMatchObject({
      code: 1,
      image: '1',
      stderr: expect.stringMatching(/\[stored-version-removed\]\n.*\[served-version-dropped\](?!.*kubectl annotate)/s),
    });
  });

  test('objects of a new kind can follow apply --chart at once', async () => {
    const [release, crd] = [operatorRelease(guarded, major), newCrd()];
    const contents = { folder: [crd], templated: [objectOf(crd, 'bundled', { spec: { size: 'S' } })] };
    const onBare = operatorRelease(bare, major);
    await must(onBare.install('1', {}));
    expect((await onBare.upgrade('2', contents)).stderr).toContain('no matches for kind');

    await must(release.install('1', {}));
    const chart = release.chart('2', contents);
    await must(cli(guarded, ['apply', '--chart', chart, '--yes'], { env: await helmEnv(major) }));
    await must(release.helm('upgrade', chart));
    await expectIntact(guarded, crd, 1);
  });
});

test.concurrent('Helm 3 takes a CRD that has moved ahead back to an unchanged chart, so the preflight stops that', async () => {
  const upgrade = async (plane) => {
    const [release, crd] = [operatorRelease(plane, 3), newCrd()];
    await must(release.install('1', { templated: [crd] }));
    await must(setVersions(plane, crd, withFields(crd, 'size', 'colour').spec.versions));
    await addWidget(plane, crd, { spec: { colour: 'red' } });
    return { crd, ...(await release.upgrade('2', { templated: [crd] })) };
  };
  const harmed = await upgrade(bare);
  await eventually(
    () => specsOf(bare, harmed.crd),
    (it) => it.toEqual([{}]),
  );
  expect(await upgrade(guarded)).toMatchObject({ code: 1, stderr: expect.stringContaining('[fields-pruned]') });
});

describe('helm keep', () => {
  test('changes nothing but the annotation, and clears the finding of audit', async () => {
    const { release, crd } = await installed(bare, 4);
    const path = subPath(corePath('default', 'secrets'), `sh.helm.release.v1.${release.name}.v1`);
    const stored = async () => decodeRelease(await bare.api.json({ path }));
    const before = await stored();
    expect(await findingsOn(bare, crd)).toMatchObject([
      { id: 'helm-would-delete', command: `crd-keeper helm keep ${release.name} -n default` },
    ]);

    await must(cli(bare, ['helm', 'keep', '--all', '--dry-run']));
    expect(await stored()).toEqual(before);
    const { releases } = await cliJson(bare, ['helm', 'keep', '--all', '--yes']);
    expect(releases).toContainEqual({
      name: release.name,
      namespace: 'default',
      revision: 1,
      crds: [crd.metadata.name],
      changed: true,
      conversionServices: [],
    });
    const after = await stored();
    const added = '"annotations": {"helm.sh/resource-policy":"keep"}\n  ';
    expect(after.manifest).toContain(added);
    expect({ ...after, manifest: after.manifest.replace(added, '') }).toEqual(before);
    expect((await getCrd(bare, crd)).metadata.annotations).toHaveProperty(['helm.sh/resource-policy'], 'keep');
    expect(await findingsOn(bare, crd)).toEqual([]);
  });

  test('refuses a storage driver or a format that it does not know', async () => {
    const refusal = (text) => ({ code: 2, stderr: expect.stringContaining(text) });
    const args = ['helm', 'keep', 'future', '-n', 'kube-public', '--yes'];
    expect(await cli(bare, args, { env: { HELM_DRIVER: 'sql' } })).toMatchObject(refusal('HELM_DRIVER is sql'));
    expect(await cli(bare, args)).toMatchObject(refusal('has no Helm release future'));
    const labels = { owner: 'helm', name: 'future', version: '1', status: 'pending-install' };
    const body = JSON.stringify({
      apiVersion: 'v1',
      kind: 'Secret',
      type: 'helm.sh/release.v2',
      metadata: { name: 'future', labels },
    });
    const create = (plane) => plane.kubectl(['create', '-n', 'kube-public', '-f', '-'], body);
    await must(create(bare));
    expect(await cli(bare, args)).toMatchObject({ code: 2, stdout: expect.stringContaining('unknown format') });
    // The preflight lets it through, and says so.
    expect(await create(guarded)).toMatchObject({ code: 0, stderr: expect.stringContaining('unknown format') });
  });
});

test('audit names a release that holds an object at a version that is no longer served', async () => {
  const [release, crd] = [operatorRelease(bare, 3), newCrd()];
  await must(release.install('1', { folder: [crd], templated: [objectOf(crd, 'bundled')] }));
  const versions = [
    version('v1', fields('size'), { served: false }),
    version('v2', fields('size'), { storage: false }),
  ];
  await must(bare.kubectl(['replace', '-f', '-'], JSON.stringify(withVersions(crd, versions))));
  const { findings, notes } = await cliJson(bare, ['audit']);
  expect(findings).toContainEqual(expect.objectContaining({ id: 'helm-version-unserved', crd: crd.metadata.name }));
  expect(notes).toContain("Helm does not store subcharts' crds/, so they were not compared");
});

test('a CRD that the policy lets go is neither kept nor stopped by the preflight', async () => {
  const [release, crd] = [operatorRelease(guarded, 4), newCrd()];
  await guarded.setPolicy({ exceptions: [{ crds: [crd.metadata.name], mode: 'warn' }] });
  await must(release.install('1', { templated: [crd] }));
  expect((await getCrd(guarded, crd)).metadata.annotations).not.toHaveProperty(['helm.sh/resource-policy']);
  await addWidget(guarded, crd);
  expect(await release.upgrade('2', { templated: [withFields(crd, 'other')] })).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('warn mode'),
  });
});
