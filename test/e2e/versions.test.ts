import { beforeAll, describe, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { STORAGE_RECORD_ANNOTATION } from '../../src/kube/names.ts';
import { storageHistory } from '../../src/kube/storage-record.ts';
import { createCrd, createObject, getCrd, mergePatch, objectPath } from '../support/cluster.ts';
import { FREE_FORM, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { logged } from '../support/log.ts';
import {
  eventually,
  expectAdmitted,
  expectDenied,
  expectIntact,
  patchCrd,
  replaceCrd,
  setVersions,
} from '../support/verdicts.ts';

const plane = useGuard();

const both = (storage, v1 = {}) => [
  version('v1', FREE_FORM, { storage: storage === 'v1', ...v1 }),
  version('v2', FREE_FORM, { storage: storage === 'v2' }),
];
const trimTo = (crd, ...storedVersions) => patchCrd(plane, crd, { status: { storedVersions } }, '--subresource=status');

/** An empty patch is a write only once the API server has taken up the new storage version. */
async function rewrite(crd, name) {
  const path = objectPath(crd, objectOf(crd, name));
  const { metadata } = await plane.api.json({ path });
  await eventually(
    async () => (await mergePatch(plane, path, {})).metadata.resourceVersion,
    (it) => it.not.toBe(metadata.resourceVersion),
  );
}

/** Objects stored at v1, under a CRD that now stores v2. */
async function midMigration(...names) {
  const crd = widgets(both('v1'));
  await createCrd(
    plane,
    crd,
    names.map((name) => objectOf(crd, name)),
  );
  expectAdmitted(await setVersions(plane, crd, both('v2')));
  return withVersions(crd, both('v2'));
}

describe.concurrent('a served version', () => {
  test('cannot be removed or unserved, and the denial says who wrote at it', async () => {
    const crd = widgets(both('v2'));
    await createCrd(plane, crd, [objectOf(crd, 'new', { spec: {} })]);
    await createObject(plane, crd, objectOf(crd, 'old', { at: 'v1', spec: {} }), { fieldManager: 'legacy-operator' });
    const unserved = expectDenied(
      await setVersions(plane, crd, both('v2', { served: false })),
      'served-version-dropped',
    );
    expect(unserved).toContain('1 Widget (default/old) was written at it (written by legacy-operator)');
    expect(unserved).not.toContain('[apply-broken]');
    expectDenied(await setVersions(plane, crd, [version('v2')]), 'served-version-dropped', 'apply-broken');
    await expectIntact(plane, crd, 2, 'v1');
  });

  test('is kept even by kubectl apply --force', async () => {
    const crd = widgets(both('v2'));
    await createCrd(plane, crd, [objectOf(crd, 'a')]);
    const input = JSON.stringify(withVersions(crd, [version('v2')]));
    expectDenied(await plane.kubectl(['apply', '--force', '-f', '-'], input), 'served-version-dropped');
    await expectIntact(plane, crd, 1, 'v1');
  });

  test('can be added, and an unserved one that nothing names can be removed', async () => {
    const crd = widgets(both('v2', { served: false }));
    await createCrd(plane, crd, [objectOf(crd, 'a', { spec: {} })]);
    expectAdmitted(await setVersions(plane, crd, [version('v2')]));
    expectAdmitted(await setVersions(plane, crd, both('v2')));
    await expectIntact(plane, crd, 1, 'v1');
  });
});

describe.concurrent('trimming storedVersions', () => {
  test('is denied until every object has been rewritten', async () => {
    const crd = await midMigration('a', 'b');
    await rewrite(crd, 'a');
    expect(expectDenied(await trimTo(crd, 'v2'), 'objects-unmigrated')).toContain(
      '1 Widget (default/b) still stored at v1',
    );
    await rewrite(crd, 'b');
    expectAdmitted(await trimTo(crd, 'v2'));
  });

  test('is still denied after a kubectl replace, or an edit of the record', async () => {
    const crd = await midMigration('a');
    expectAdmitted(await replaceCrd(plane, crd));
    await must(plane.kubectl(['annotate', 'crd', crd.metadata.name, '--overwrite', `${STORAGE_RECORD_ANNOTATION}={}`]));
    expectDenied(await trimTo(crd, 'v2'), 'objects-unmigrated');
  });

  test('blames only the objects written meanwhile once the storage version has changed back', async () => {
    const crd = await midMigration('moved', 'stayed');
    await rewrite(crd, 'moved');
    expectAdmitted(await setVersions(plane, crd, both('v1')));
    expect(expectDenied(await trimTo(crd, 'v1'))).toContain('1 Widget (default/moved) still stored at v2');
    await rewrite(crd, 'moved');
    expectAdmitted(await trimTo(crd, 'v1'));
  });

  test('is denied as unproved where the record came from another CRD', async () => {
    const { annotations } = (await getCrd(plane, await midMigration())).metadata;
    expect(annotations).toHaveProperty([STORAGE_RECORD_ANNOTATION]);
    const crd = widgets(both('v2'), { metadata: { annotations } });
    await createCrd(plane, crd, [objectOf(crd, 'a')]);
    expectAdmitted(await trimTo(crd, 'v1', 'v2'));
    expect(expectDenied(await trimTo(crd, 'v2'), 'objects-unmigrated')).toContain('may still be stored at v1');
  });
});

describe('a conversion webhook whose Service is missing', () => {
  const through = (name) => ({
    strategy: 'Webhook',
    webhook: { conversionReviewVersions: ['v1'], clientConfig: { service: { namespace: 'default', name } } },
  });
  const moveTo = (crd, name, spec) => patchCrd(plane, crd, { spec: { conversion: through(name), ...spec } });
  const decisionsOn = async ({ metadata }) =>
    (await logged([plane.guard], 'decision')).filter(({ crd }) => crd === metadata.name);
  async function converted() {
    const crd = widgets(both('v1'), { conversion: through('converter') });
    await createCrd(plane, crd);
    return crd;
  }
  beforeAll(() => must(plane.kubectl(['create', 'service', 'clusterip', 'converter', '--tcp=443'])));

  test('gets a warning, and its repair gets none', async () => {
    const crd = await converted();
    expect(expectAdmitted(await moveTo(crd, 'typo'), 'conversion-unreachable')).toContain(
      'names the Service default/typo',
    );
    expectAdmitted(await moveTo(crd, 'converter'));
  });

  test('is judged once beside a new storage version, and a replace that moves it keeps the record', async () => {
    const crd = await converted();
    expectAdmitted(await moveTo(crd, 'typo', { versions: both('v2') }), 'conversion-unreachable');
    const history = storageHistory(await getCrd(plane, crd));
    expect(history.map(({ versions }) => versions)).toEqual([['v1'], ['v1']]);
    expect(await decisionsOn(crd)).toHaveLength(1);

    const { metadata, ...live } = await getCrd(plane, crd);
    const replacement = {
      ...live,
      metadata: { name: metadata.name },
      spec: { ...live.spec, conversion: through('other-typo') },
      // A write of the main resource ignores this, so it is no trim.
      status: { storedVersions: ['v2'] },
    };
    expectAdmitted(await plane.kubectl(['replace', '-f', '-'], JSON.stringify(replacement)), 'conversion-unreachable');
    expect(storageHistory(await getCrd(plane, crd))).toEqual(history.slice(-1));
  });

  test('is denied where the policy says so, until it is approved', async () => {
    const crd = await converted();
    await plane.setPolicy({ exceptions: [{ crds: [crd.metadata.name], rules: { 'conversion-unreachable': 'deny' } }] });
    const denial = expectDenied(await moveTo(crd, 'typo'), 'conversion-unreachable');
    await must(plane.kubectl(denial.match(/^ +kubectl (annotate .*)$/m)[1].split(' ')));
    expect(expectAdmitted(await moveTo(crd, 'typo'), 'conversion-unreachable')).toContain('approved: ');
  });
});
