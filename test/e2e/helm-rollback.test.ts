import { describe, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { SERVED_SINCE_ANNOTATION } from '../../src/kube/served-since.ts';
import { createCrd, createObject, getCrd } from '../support/cluster.ts';
import { objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { UNSTORED } from '../support/judge.ts';
import { operatorRelease } from '../support/operator-chart.ts';
import { eventually, expectDenied, patchCrd, setVersions } from '../support/verdicts.ts';

const plane = useGuard({ values: { helm: { preflight: true } } });

const V1 = [version('v1')];
const BOTH = [version('v1'), version('v2', undefined, UNSTORED)];
/** Helm applies it after the CRD, and the API server refuses it. */
const REFUSED = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'refused' }, spec: { ports: [{ port: 0 }] } };

const versionsOf = async (crd) => (await getCrd(plane, crd)).spec.versions.map(({ name }) => name);
const add = (crd, name, at) =>
  eventually(
    () => createObject(plane, crd, objectOf(crd, name, { at, spec: { size: 1 } })),
    (it) => it.toBeDefined(),
  );

async function installed(major, versions = V1) {
  const [release, crd] = [operatorRelease(plane, major), widgets(versions)];
  await must(release.install('1', { templated: [crd] }));
  await add(crd, 'one', 'v1');
  return { release, crd };
}

describe.concurrent.each([3, 4])('with Helm %i', (major) => {
  test('an atomic upgrade that adds a version and then fails is rolled back', async () => {
    const { release, crd } = await installed(major);
    const chart = release.chart('2', { templated: [withVersions(crd, BOTH), REFUSED] });
    const { code, stderr } = await release.helm('upgrade', chart, major === 3 ? '--atomic' : '--rollback-on-failure');
    expect(code).toBe(1);
    expect(stderr).toContain('has been rolled back');
    expect(stderr).toContain('[served-version-dropped]');
    expect(await versionsOf(crd)).toEqual(['v1']);
    expect(await release.image()).toBe('1');
  });

  test('the old chart can be deployed again, until something is written at the new version', async () => {
    const { release, crd } = await installed(major);
    const upgrade = () => must(release.upgrade('2', { templated: [withVersions(crd, BOTH)] }));
    await upgrade();
    await must(release.upgrade('1', { templated: [crd] }));
    expect(await versionsOf(crd)).toEqual(['v1']);

    await upgrade();
    await add(crd, 'two', 'v2');
    expect(await release.upgrade('1', { templated: [crd] })).toMatchObject({ code: 1 });
    expect(await versionsOf(crd)).toEqual(['v1', 'v2']);
  });
});

describe.concurrent('every other drop is denied', () => {
  test('of a version that the CRD has had from the start, whatever a client claims', async () => {
    const { crd } = await installed(3, BOTH);
    const { uid } = (await getCrd(plane, crd)).metadata;
    const claim = JSON.stringify({ uid, versions: { v2: new Date().toISOString() } });
    await must(patchCrd(plane, crd, { metadata: { annotations: { [SERVED_SINCE_ANNOTATION]: claim } } }));
    expectDenied(await setVersions(plane, crd, V1), 'served-version-dropped');
  });

  test('on a CRD that Helm does not manage', async () => {
    const crd = await createCrd(plane, widgets(V1));
    await must(setVersions(plane, crd, BOTH));
    expectDenied(await setVersions(plane, crd, V1), 'served-version-dropped');
  });
});
