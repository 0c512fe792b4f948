import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { split } from 'shlex';
import { describe, expect, test } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { must } from '../../scripts/control-plane/process.ts';
import { corePath, subPath } from '../../src/client/paths.ts';
import { cli, cliJson, fileOf, scratch } from '../support/cli.ts';
import { createObject, getCrd } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { operatorRelease } from '../support/operator-chart.ts';
import { eventually, expectIntact } from '../support/verdicts.ts';

// The recipes of docs/upgrade.md for when Helm is stuck, or is run by another tool.

const plane = useGuard();

const withField = (crd, name) => withVersions(crd, [version('v1', object({ [name]: { type: 'string' } }))]);
const keep = (...args) => cliJson(plane, ['helm', 'keep', ...args, '--yes']);
const findingsOn = async ({ metadata }) =>
  (await cliJson(plane, ['audit', '--crd', metadata.name])).findings.filter(({ crd }) => crd);

async function installed(major, crd = widgets(), template = crd) {
  const release = operatorRelease(plane, major);
  await must(release.install('1', { templated: [template] }));
  await eventually(
    () => createObject(plane, crd, objectOf(crd, 'mine')),
    (it) => it.toBeDefined(),
  );
  return { release, crd };
}

async function uninstalled(major) {
  const { release, crd } = await installed(major);
  await keep(release.name);
  await must(release.helm('uninstall'));
  return { release, crd };
}

/** Runs the first command in Helm's warnings that starts with these words. */
function paste(major, stderr, start) {
  const [program, ...args] = split(stderr.match(new RegExp(`: +(${start} [^"\\n]*)`))[1]);
  return must(program === 'helm' ? plane.helm(major, args) : cli(plane, [...args, '--yes']));
}

describe.concurrent.each([3, 4])('with Helm %i', (major) => {
  test('an upgrade to the old chart goes back over a kept CRD, where Helm 3 cannot roll back', async () => {
    const { release, crd } = await installed(major);
    await must(release.upgrade('2', {}));
    const refusal = { code: 1, stderr: expect.stringContaining('no CustomResourceDefinition with the name') };
    expect(await release.helm('rollback', '1')).toMatchObject(major === 3 ? refusal : { code: 0 });

    const values = join(scratch(plane), 'values.yaml');
    writeFileSync(values, await must(plane.helm(major, ['get', 'values', release.name, '--revision=1', '-o=yaml'])));
    const chart = release.chart('1', { templated: [crd] });
    await must(release.helm('upgrade', chart, '--reset-values', '--values', values));
    expect(await release.image()).toBe('1');
    await expectIntact(plane, crd, 1);
  });

  test('a failed atomic install that had adopted a CRD can be retried after the commands in its warnings', async () => {
    const { release, crd } = await uninstalled(major);
    const broken = release.chart('2', {
      templated: [crd, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: '_' } }],
    });
    const { stderr } = await release.helm('install', broken, major === 3 ? '--atomic' : '--rollback-on-failure');
    const retry = () => release.helm('upgrade', release.chart('2', { templated: [crd] }), '--install');
    expect((await retry()).stderr).toContain('has no deployed releases');

    await paste(major, stderr, 'crd-keeper helm keep');
    await paste(major, stderr, 'helm uninstall');
    await must(retry());
    await expectIntact(plane, crd, 1);
  });

  test('a release of another name adopts a kept CRD with --take-ownership, as audit says', async () => {
    const { crd } = await uninstalled(major);
    expect(await findingsOn(crd)).toMatchObject([
      { id: 'owner-gone', fix: expect.stringContaining('--take-ownership') },
    ]);
    const renamed = operatorRelease(plane, major);
    const chart = renamed.chart('2', { templated: [withField(crd, 'size')] });
    expect((await renamed.helm('install', chart)).stderr).toContain('invalid ownership metadata');
    await must(renamed.helm('install', chart, '--take-ownership'));
    expect((await getCrd(plane, crd)).metadata.annotations['meta.helm.sh/release-name']).toBe(renamed.name);
    await expectIntact(plane, crd, 1);
  });

  test('helm keep takes a key that is written twice, and a tool that hides warnings leaves an Event', async () => {
    const crd = widgets();
    const twice = 'metadata:\n  annotations: {first: "1"}\n  annotations: {second: "2"}\n';
    const { release } = await installed(major, crd, stringify(crd).replace('metadata:\n', twice));
    expect((await release.helm('uninstall')).stderr).toContain(`failed to delete release: ${release.name}`);
    await eventually(
      () => must(plane.kubectl(['get', 'events', '-n', 'default', '--field-selector', 'source=crd-keeper'])),
      (it) => it.toMatch(new RegExp(`Denied .*deleting ${crd.metadata.name} would destroy 1 Widget`)),
    );
    expect(await findingsOn(crd)).toMatchObject([{ message: expect.stringContaining('half uninstalled') }]);

    expect(await keep(release.name)).toMatchObject({ code: 0, releases: [{ changed: true }] });
    await must(release.helm('uninstall'));
    await expectIntact(plane, crd, 1);
  });

  test("audit does not call a rolled-back chart's CRD an upgrade", async () => {
    const [release, crd] = [operatorRelease(plane, major), widgets()];
    const [older, newer] = [withField(crd, 'retired'), withVersions(crd, [version('v1', object({}))])];
    await must(release.install('2', { folder: [newer] }));
    await must(release.upgrade('1', { folder: [older] }));
    const [{ id, fix, command }] = await findingsOn(crd);
    expect([id, command]).toEqual(['stale-crd', 'crd-keeper check --chart REPO/operator --version 1.0.0']);
    expect(fix).not.toMatch(/upgrade/i);
  });
});

describe('a release of Flux', () => {
  /** Labelled as Flux labels it, with its HelmRelease in flux-system, and stored in `storage`. */
  async function fluxRelease(storage) {
    const labels = { 'helm.toolkit.fluxcd.io/name': 'operator', 'helm.toolkit.fluxcd.io/namespace': 'flux-system' };
    const { release, crd } = await installed(4, widgets(undefined, { metadata: { labels } }));
    const name = `sh.helm.release.v1.${release.name}.v1`;
    const pathIn = (namespace) => subPath(corePath(namespace, 'secrets'), name);
    const { metadata, ...secret } = await plane.api.json({ path: pathIn('default') });
    await plane.api.text({ method: 'DELETE', path: pathIn('default') });
    await plane.kubectl(['create', 'namespace', storage]);
    const body = { ...secret, metadata: { name, labels: metadata.labels } };
    await plane.api.text({ method: 'POST', path: corePath(storage, 'secrets'), body });
    return { release, crd, stored: () => plane.api.json({ path: pathIn(storage) }) };
  }

  test.concurrent.for(['flux-system', 'default', 'helm-storage'])(
    'that is stored in %s is found by audit and by the command in a denial',
    async (storage, { expect }) => {
      const { release, crd } = await fluxRelease(storage);
      expect(await findingsOn(crd)).toEqual([]);

      const { stderr } = await release.helm('uninstall', '-n', storage);
      expect(await findingsOn(crd)).toMatchObject([
        { id: 'helm-would-delete', command: `crd-keeper helm keep ${release.name} -n ${storage}` },
      ]);
      expect(await paste(4, stderr, 'crd-keeper helm keep')).toContain(`${storage}/${release.name}: 1 CRD now kept`);
      await must(release.helm('uninstall', '-n', storage));
      await expectIntact(plane, crd, 1);
    },
  );

  test('that the server would not protect is to be kept in its HelmRelease', async ({ onTestFinished }) => {
    const { crd } = await fluxRelease('flux-system');
    await plane.setPolicy({ mode: 'warn' });
    onTestFinished(() => plane.setPolicy({}));
    const findings = await findingsOn(crd);
    expect(findings).toMatchObject([{ id: 'helm-would-delete', fix: expect.stringContaining('flux-system/operator') }]);
    expect(findings[0]).not.toHaveProperty('command');
  });

  test('is left alone by --all, which says what to do instead', async () => {
    const { release, stored } = await fluxRelease('flux-system');
    const before = await stored();
    const { code, releases, notes } = await keep('--all');
    expect(releases.find(({ name }) => name === release.name)).toMatchObject({ skipped: true, changed: false });
    expect([code, notes]).toEqual([0, expect.arrayContaining([expect.stringContaining('postRenderers')])]);
    expect(await stored()).toEqual(before);
  });

  test("keeps its CRDs with the docs' patch, which kustomize applies as a post-renderer would", async () => {
    const recipe = parse(readFileSync('docs/upgrade.md', 'utf8').match(/```yaml\n(.*?postRenderers.*?)```/s)[1]);
    const input = fileOf(plane, widgets(), widgets(undefined, { metadata: { annotations: { a: 'b' } } }));
    const kustomization = { resources: [basename(input)], ...recipe.spec.postRenderers[0].kustomize };
    writeFileSync(join(dirname(input), 'kustomization.yaml'), stringify(kustomization));
    const rendered = parseAllDocuments(await must(plane.kubectl(['kustomize', dirname(input)])));
    const policies = rendered.map((document) => document.toJS().metadata.annotations['helm.sh/resource-policy']);
    expect(policies).toEqual(['keep', 'keep']);
  });
});
