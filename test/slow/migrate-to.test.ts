import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { must, waitFor } from '../../scripts/control-plane/process.ts';
import { collectionPath } from '../../src/client/paths.ts';
import { storageVersion } from '../../src/kube/crd.ts';
import { OBJECTS_FILE } from '../../src/recovery/copy/format.ts';
import { cli, cliJson, fileOf, scratch } from '../support/cli.ts';
import { createCrd, getCrd, listObjects, mergePatch, objectPath } from '../support/cluster.ts';
import { startConverter } from '../support/converter.ts';
import { FREE_FORM, object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { operatorRelease } from '../support/operator-chart.ts';
import { startRelay } from '../support/relay.ts';
import { renamingVersions, startRenamer } from '../support/renaming.ts';
import { storedObjects, storing } from '../support/storage.ts';
import { expectDenied, setVersions } from '../support/verdicts.ts';

const plane = useGuard();
const renamer = await startRenamer();
afterAll(() => renamer.stop());

const INTEGER = { type: 'integer' };
const FORGOTTEN = { size: 1, disk: 'forgotten' };
const populated = (crd, spec = { size: 3, disk: 'ssd', timeout: '1h' }) =>
  createCrd(plane, crd, [objectOf(crd, 'a', { spec })]);
const nameOf = ({ metadata }) => metadata.name;
const migrate = (args, options) => cliJson(plane, ['migrate', ...args, '--yes', '--backup', scratch(plane)], options);
const copiedSpec = ({ backups: [copy] }) => JSON.parse(readFileSync(join(copy, OBJECTS_FILE), 'utf8')).spec;

async function expectUntouched(crd, spec) {
  expect((await getCrd(plane, crd)).metadata.generation).toBe(crd.metadata.generation);
  expect(await storedObjects(plane, crd)).toMatchObject([{ storedAt: 'v1', spec }]);
}

describe.concurrent('behind a conversion webhook that renames fields', () => {
  test('the objects are stored in their new shape, and a copy has the old one', async () => {
    const crd = await populated(renamer.crd());
    const { code, crds } = await migrate([nameOf(crd), '--to', 'v2']);
    expect({ code, crds }).toMatchObject({ code: 0, crds: [{ switchedFrom: 'v1', rewritten: 1, notes: [] }] });
    expect(await storedObjects(plane, crd)).toMatchObject([
      { storedAt: 'v2', spec: { replicas: 3, storageClass: 'ssd' } },
    ]);
    expect(copiedSpec(crds[0])).toEqual({ size: 3, disk: 'ssd', timeout: '1h' });
  });

  test('a forgotten field stops --to before any CRD is changed', async () => {
    const [fine, lossy] = await Promise.all([populated(renamer.crd()), populated(renamer.crd(), FORGOTTEN)]);
    const { code, stdout } = await cli(plane, ['migrate', nameOf(fine), nameOf(lossy), '--to', 'v2', '--yes']);
    expect([code, ...stdout.trimEnd().split('\n')]).toEqual([
      2,
      `${nameOf(lossy)} cannot be migrated:`,
      '  default/a would lose spec.disk, which the conversion webhook does not bring back from v2 (--drop-fields accepts that)',
      'Nothing was changed.',
    ]);
    await expectUntouched(fine, { disk: 'ssd' });
    await expectUntouched(lossy, FORGOTTEN);
  });

  test('a webhook that forgets labels and annotations stops it too', async ({ onTestFinished }) => {
    const converter = await startConverter();
    onTestFinished(() => converter.stop());
    converter.before = (objects) => {
      for (const { metadata } of objects) Object.assign(metadata, { labels: undefined, annotations: undefined });
    };
    const crd = widgets([version('v1'), version('v2', FREE_FORM, { storage: false })], {
      conversion: converter.conversion,
    });
    await createCrd(plane, crd, [
      objectOf(crd, 'a', { metadata: { labels: { team: 'shop' }, annotations: { note: 'kept' } } }),
    ]);
    const { code, stdout } = await cli(plane, ['migrate', nameOf(crd), '--to', 'v2', '--yes']);
    expect([code, stdout]).toEqual([
      2,
      expect.stringContaining('would lose metadata.labels.team, metadata.annotations.note,'),
    ]);
  });

  test('after a switch by somebody else, the object that would lose it is left, unless --drop-fields', async () => {
    const crd = await populated(renamer.crd(), FORGOTTEN);
    await must(setVersions(plane, crd, renamingVersions('v2')));
    expect(await migrate([nameOf(crd)])).toMatchObject({
      code: 2,
      crds: [{ rewritten: 0, failures: [{ object: 'default/a', cause: expect.stringContaining('lose spec.disk,') }] }],
    });
    expect(await storedObjects(plane, crd)).toMatchObject([{ storedAt: 'v1', spec: FORGOTTEN }]);
    const { code, crds } = await migrate([nameOf(crd), '--drop-fields']);
    expect([code, copiedSpec(crds[0])]).toEqual([0, FORGOTTEN]);
  });

  test('an old version that is not served cannot be tried, so nothing is rewritten', async () => {
    const crd = await populated(renamer.crd());
    const [v1, v2] = renamingVersions('v2');
    const unserved = withVersions(renamer.crd({ group: crd.spec.group }), [{ ...v1, served: false }, v2]);
    await must(cli(plane, ['approve', '-f', fileOf(plane, unserved), '--yes']));
    await must(setVersions(plane, crd, unserved.spec.versions));
    const args = ['migrate', nameOf(crd), '--yes', '--backup', scratch(plane)];
    expect(await cli(plane, args)).toMatchObject({ code: 2, stderr: expect.stringContaining('serve v1 again') });
    expect(await storedObjects(plane, crd)).toMatchObject([{ storedAt: 'v1' }]);
  });

  test('if only the API server reaches the webhook, the switch is tried and taken back', async () => {
    const crd = await populated(renamer.crd(), FORGOTTEN);
    // The command offers no cipher that the webhook takes, and reaches the API server through a relay without TLS.
    const env = { NODE_OPTIONS: '--tls-cipher-list=TLS_AES_128_CCM_8_SHA256' };
    const relay = await startRelay(plane, plane.kubeconfig);
    const result = await migrate([nameOf(crd), '--to', 'v2'], { env, kubeconfig: relay.kubeconfig }).finally(
      relay.stop,
    );
    expect(result).toMatchObject({
      code: 2,
      crds: [
        {
          failures: [{ object: 'default/a' }],
          notes: expect.arrayContaining([expect.stringContaining('cannot be called from here')]),
        },
      ],
    });
    expect(storageVersion(await getCrd(plane, crd))).toBe('v1');
    expect(await storedObjects(plane, crd)).toMatchObject([{ storedAt: 'v1', spec: FORGOTTEN }]);
  });
});

describe.concurrent('without a conversion webhook', () => {
  const narrowing = [
    version('v1', object({ size: INTEGER, old: INTEGER })),
    version('v2', object({ size: INTEGER }), { storage: false }),
  ];

  test('a field that the new version lacks stops --to, unless --drop-fields', async () => {
    const crd = await populated(widgets(narrowing), { size: 1, old: 7 });
    expect(await migrate([nameOf(crd), '--to', 'v2'])).toMatchObject({
      code: 2,
      stopped: true,
      crds: [{ storageVersion: 'v1', failures: [{ cause: expect.stringContaining('lose spec.old, which v2 lacks') }] }],
    });
    await expectUntouched(crd, { old: 7 });
    const { code, crds } = await migrate([nameOf(crd), '--to', 'v2', '--drop-fields']);
    expect([code, copiedSpec(crds[0])]).toEqual([0, { size: 1, old: 7 }]);
    expect((await getCrd(plane, crd)).status.storedVersions).toEqual(['v2']);
  });

  test('a CRD that lacks the version stops the others', async () => {
    const [ready, behind] = await Promise.all([populated(widgets(storing('v1'))), populated(widgets())]);
    const { code, crds } = await migrate([nameOf(ready), nameOf(behind), '--to', 'v2']);
    expect([code, crds[1].error]).toEqual([2, expect.stringContaining('has no version v2, only v1')]);
    await expectUntouched(ready, { size: 3 });
  });

  test('before the switch, a bare migrate refuses, and a denial gives the command that helps', async () => {
    const crd = await populated(widgets(storing('v1')));
    const bare = await cli(plane, ['migrate', nameOf(crd), '--yes']);
    expect(bare).toMatchObject({ code: 2, stderr: expect.stringContaining('pass --to v2') });
    const { stdout } = await cli(plane, [
      'check',
      '-f',
      fileOf(plane, withVersions(widgets([], { group: crd.spec.group }), [version('v2')])),
    ]);
    expect(stdout).toContain(`crd-keeper migrate ${nameOf(crd)} --to v2`);
  });

  test('giving up a newer version moves its writers back', async () => {
    const crd = await populated(widgets(storing('v1')));
    await mergePatch(plane, objectPath(crd, objectOf(crd, 'a', { at: 'v2' })), { spec: { more: 1 } });
    expect(expectDenied(await setVersions(plane, crd, [version('v1')]))).toContain(`migrate ${nameOf(crd)} --to v1`);
    await migrate([nameOf(crd), '--to', 'v1']);
    expect(expectDenied(await setVersions(plane, crd, [version('v1')]))).not.toContain('[apply-broken]');
  });

  test('it says that Helm will switch back, and that Helm 4.0.4 deletes what it moves', async () => {
    const crd = widgets(storing('v1'));
    const [operator, app] = [operatorRelease(plane, 4), operatorRelease(plane, 3)];
    await must(operator.install('1', { templated: [crd] }));
    await must(app.install('1', { templated: [objectOf(crd, 'a', { spec: {} })] }));
    const { crds } = await migrate([nameOf(crd), '--to', 'v2']);
    expect(crds[0].notes).toEqual([
      expect.stringMatching(`Helm release default/${operator.name} .* a chart that stores v2`),
      expect.stringMatching(`release default/${app.name} .* Helm 4.0.4 deletes`),
    ]);
    // Helm 4 applies server-side, so it would conflict with a field that migrate had kept.
    await must(
      operator.upgrade('2', { templated: [withVersions(crd, storing('v2', { ...FREE_FORM, description: 'new' }))] }),
    );
  });
});

test('check and audit show who reads at an old version', async () => {
  const versions = [version('v1', FREE_FORM, { storage: false, deprecated: true }), version('v2')];
  const definition = widgets(versions);
  const crd = await populated(definition);
  await listObjects(plane, crd, 'v1');
  const audit = () => cliJson(plane, ['audit', '--crd', nameOf(crd)]);
  const read = await audit();
  expect(read.notes).toContain(
    `${nameOf(crd)}: the deprecated v1 has 0 open watches, and 1 read since the API server started`,
  );
  expect(read.findings.map(({ id }) => id)).not.toContain('deprecated-version-in-use');

  const watch = await plane.api.stream({ path: collectionPath(crd, 'v1'), query: { watch: true } });
  try {
    await waitFor('the finding', async () =>
      (await audit()).findings.some(({ id }) => id === 'deprecated-version-in-use'),
    );
    const { stdout } = await cli(plane, ['check', '-f', fileOf(plane, withVersions(definition, [version('v2')]))]);
    expect(stdout).toContain('v1 has 1 open watch, and 1 read since');
  } finally {
    watch.destroy();
  }
});

test('helm keep says that the uninstall deletes the conversion Service', async () => {
  const service = { namespace: 'default', name: 'converter' };
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig: { service } } };
  const crd = widgets(storing('v1'), { conversion });
  const serviceNamed = (name) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name },
    spec: { type: 'ExternalName', externalName: 'localhost' },
  });
  const release = operatorRelease(plane, 3);
  await must(release.install('1', { templated: [crd, serviceNamed('converter'), serviceNamed('metrics')] }));
  const { releases, notes } = await cliJson(plane, ['helm', 'keep', release.name, '--yes']);
  expect(releases[0].conversionServices).toEqual([{ service: 'default/converter', crds: [nameOf(crd)] }]);
  expect(notes).toContainEqual(expect.stringContaining('deletes the Service default/converter'));
});
