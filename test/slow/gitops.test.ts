import { mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { helmBinary, kubernetesBinary } from '../../scripts/control-plane/binaries.ts';
import { must, run } from '../../scripts/control-plane/process.ts';
import { startChartServer } from '../support/chart-server.ts';
import { fileOf, offline } from '../support/cli.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { folderOf, withPrograms, writeFiles } from '../support/folders.ts';
import {
  application,
  configMap,
  documents,
  fromRepository,
  helmRelease,
  kustomization,
  pullRequest,
  source,
  THIS_REPOSITORY,
} from '../support/gitops.ts';

// These run the real helm and kustomize. Files stand in for the cluster, which test/e2e/gate.test.ts has.
const place = { dir: mkdtempSync(join(tmpdir(), 'crd-keeper-')) };
const TEXT = { type: 'string' };
const crd = widgets([version('v1', object({ size: TEXT, colour: TEXT }))]);
const pruning = withVersions(crd, [version('v1', object({ size: TEXT }))]);
const extra = widgets();
const annotated = (one, annotations) => ({ ...one, metadata: { ...one.metadata, annotations } });
const liveWith = (second) =>
  fileOf(place, crd, second, objectOf(crd, 'a', { spec: { colour: 'red' } }), objectOf(extra, 'a'));
const live = liveWith(extra);
const KEEP = { 'helm.sh/resource-policy': 'keep' };
const SWITCHED = `{{- if eq (toString .Values.slim) "true" }}\n${stringify(pruning)}{{- else }}\n${stringify(crd)}{{- end }}\n`;
const NO_COLOUR = JSON.stringify([
  { op: 'remove', path: '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/colour' },
]);
const patches = [{ target: { kind: 'CustomResourceDefinition', name: crd.metadata.name }, patch: NO_COLOUR }];
const chartIn = (folder, files, metadata) => ({
  [`${folder}/Chart.yaml`]: { apiVersion: 'v2', name: 'local', version: '1.0.0', ...metadata },
  ...Object.fromEntries(Object.entries(files).map(([path, content]) => [`${folder}/${path}`, content])),
});

const tools = {};
const charts = {};
const digests = [];
beforeAll(async () => {
  for (const major of [3, 4])
    tools[major] = withPrograms(place, await helmBinary(major), await kubernetesBinary('kubectl'));
  Object.assign(charts, await startChartServer(place));
  const published = await Promise.all([
    charts.publish('operator', '1.0.0', { 'templates/crd.yaml': crd, 'templates/extra.yaml': extra }),
    charts.publish('operator', '2.0.0', { 'templates/crd.yaml': pruning, 'templates/extra.yaml': extra }),
    charts.publish('operator', '0.9.0', { 'templates/crd.yaml': crd }),
    charts.publish('operator', '0.8.0', { 'templates/crd.yaml': crd, 'crds/extra.yaml': extra }),
    charts.publish('operator', '0.7.0', {
      'templates/extra.yaml': annotated(extra, { 'helm.sh/hook': 'pre-install' }),
    }),
    charts.publish('renamed', '1.0.0', { 'templates/extra.yaml': extra }),
    charts.publish('kept', '1.0.0', { 'templates/extra.yaml': annotated(extra, KEEP) }),
    charts.publish('folder', '1.0.0', { 'crds/crd.yaml': crd, 'crds/extra.yaml': extra }),
    charts.publish('folder', '2.0.0', { 'crds/crd.yaml': pruning }),
    charts.publish('switched', '1.0.0', { 'templates/crd.yaml': SWITCHED, 'slim.yaml': { slim: true } }),
    charts.publish('untouched', '1.0.0', { 'templates/crd.yaml': pruning }),
  ]);
  digests.push(...published.map(({ digest }) => digest));
});
afterAll(() => {
  charts.stop?.();
  rmSync(place.dir, { recursive: true });
});

/** Checks a pull request. `found` has each finding's rule, and the line that it points at. */
async function check(files, changed, { flags = [], helm = 3, from = live, prepare, args } = {}) {
  const request = pullRequest(place, files, changed);
  await prepare?.(request.cwd);
  const all = [...(args ?? request.args), '--from', from, '-o', 'json', ...flags];
  const { code, stdout, stderr } = await offline(all, { ...tools[helm], cwd: request.cwd });
  if (!stdout) throw new Error(stderr);
  const result = JSON.parse(stdout);
  const found = result.crds.flatMap(({ findings }) =>
    findings.map(({ rule, position }) => `${rule} ${request.lineAt(position)}`),
  );
  return {
    code,
    ...result,
    found,
    causes: result.unrendered.map(({ message }) => message).join('\n'),
    cwd: request.cwd,
  };
}

const repository = () => ({ 'cluster/charts.yaml': source('HelmRepository', 'charts', { url: charts.url }) });
const release = (spec) => ({ 'cluster/app.yaml': helmRelease(spec) });
const between = (before, after, options) =>
  check({ ...repository(), ...release(before) }, after ? release(after) : { 'cluster/app.yaml': null }, options);
const at = (chart, number, spec) => ({ ...fromRepository(chart, number), ...spec });
const PRUNED = { code: 1, found: [expect.stringMatching(/^fields-pruned /)] };

describe.concurrent('a HelmRelease', () => {
  test.for([3, 4])('is judged at the line of its new version, with Helm %i', async (helm, { expect }) => {
    const untouched = { 'cluster/other.yaml': helmRelease(at('untouched', '1.0.0'), 'other') };
    const result = await check(
      { ...repository(), ...untouched, ...release(at('operator', '1.0.0')) },
      release(at('operator', '2.0.0')),
      { helm },
    );
    expect(result).toMatchObject({ code: 1, found: ['fields-pruned cluster/app.yaml: version: 2.0.0'] });
    expect(result.crds[0].installer).toBe('HelmRelease default/app');
    expect(charts.requested).not.toContain('/untouched-1.0.0.tgz');
  });

  test.for([
    ['a tag', 3, () => ({ tag: '2.0.0' }), 'tag: 2.0.0'],
    ['a tag', 4, () => ({ tag: '2.0.0' }), 'tag: 2.0.0'],
    ['a range', 3, () => ({ semver: '2.x' }), 'semver: 2.x'],
    ['a digest', 3, () => ({ tag: '1.0.0', digest: digests[1] }), 'digest: sha256'],
    ['a digest', 4, () => ({ tag: '1.0.0', digest: digests[1] }), 'digest: sha256'],
  ])('from an OCIRepository follows %s, with Helm %i', async ([, helm, ref, line], { expect }) => {
    const oci = (ref) => ({
      'cluster/oci.yaml': source('OCIRepository', 'oci', { url: `${charts.oci}/operator`, insecure: true, ref }),
    });
    const files = { ...release({ chartRef: { kind: 'OCIRepository', name: 'oci' } }), ...oci({ tag: '1.0.0' }) };
    const { found, causes } = await check(files, oci(ref()), { helm });
    expect([causes, ...found]).toEqual(['', expect.stringContaining(`fields-pruned cluster/oci.yaml: ${line}`)]);
  });

  test('from an OCI HelmRepository is rendered with no base too', async ({ expect }) => {
    const files = {
      'cluster/charts.yaml': source('HelmRepository', 'charts', { type: 'oci', url: charts.oci }),
      ...release(at('operator', '2.0.0')),
    };
    expect(await check(files, {}, { args: ['check', '-f', 'cluster'] })).toMatchObject(PRUNED);
  });

  test('from a private repository is fetched with the login that Helm has for it', async ({
    expect,
    onTestFinished,
  }) => {
    const guarded = await startChartServer(place, { login: 'ci:example' });
    onTestFinished(guarded.stop);
    await guarded.publish('operator', '2.0.0', { 'templates/crd.yaml': pruning });
    const files = { 'cluster/charts.yaml': source('HelmRepository', 'charts', { url: guarded.url }) };
    expect((await check(files, release(at('operator', '2.0.0')))).causes).toContain('401');
    await must(run('helm', ['repo', 'add', 'ours', guarded.url, '--username=ci', '--password=example'], tools[3]));
    expect(await check(files, release(at('operator', '2.0.0')))).toMatchObject(PRUNED);
  });

  test('from a chart in the repository is judged when that chart changes', async ({ expect }) => {
    const spec = fromRepository('./charts/local', undefined, { sourceRef: THIS_REPOSITORY });
    const files = {
      ...release(spec),
      ...chartIn('charts/local', { 'templates/crd.yaml': SWITCHED, 'values.yaml': '# Ours.\nslim: false\n' }),
    };
    // The whole repository is the input, and so holds the template, which is no YAML.
    const result = await check(
      files,
      { 'charts/local/values.yaml': '# Ours.\nslim: true\n' },
      { args: ['check', '-f', '.', '--base', '../base'] },
    );
    expect(result).toMatchObject({ code: 1, found: ['fields-pruned charts/local/values.yaml: slim: true'] });
  });

  const from = (...valuesFrom) => ({ valuesFrom });
  test.for([
    ['values', { values: { slim: true } }, true],
    ['a ConfigMap', from({ kind: 'ConfigMap', name: 'slim' }), true],
    [
      'a later ConfigMap',
      from({ kind: 'ConfigMap', name: 'slim' }, { kind: 'ConfigMap', name: 'slim', valuesKey: 'wide' }),
      false,
    ],
    ['values over a ConfigMap', { ...from({ kind: 'ConfigMap', name: 'slim' }), values: { slim: false } }, false],
    [
      'a targetPath over values',
      { ...from({ kind: 'Secret', name: 'flag', valuesKey: 'flag', targetPath: 'slim' }), values: { slim: false } },
      true,
    ],
    ['an optional ConfigMap that is missing', from({ kind: 'ConfigMap', name: 'none', optional: true }), false],
    ["a values file of the chart's", fromRepository('switched', '1.0.0', { valuesFiles: ['slim.yaml'] }), true],
    ['a post-renderer', { postRenderers: [{ kustomize: { patches } }] }, true],
  ])('is rendered with %s', async ([, spec, prunes], { expect }) => {
    const secret = { ...configMap('flag', { flag: btoa('true') }), kind: 'Secret' };
    const values = documents(configMap('slim', { 'values.yaml': 'slim: true', wide: 'slim: false' }), secret);
    const files = { ...repository(), 'cluster/values.yaml': values, ...release(at('switched', '1.0.0')) };
    expect(await check(files, release(at('switched', '1.0.0', spec)))).toMatchObject(
      prunes ? PRUNED : { code: 0, crds: [{ unchanged: true }] },
    );
  });

  test('is judged when only its ConfigMap changes', async ({ expect }) => {
    const values = (slim) => ({ 'cluster/values.yaml': configMap('values', { slim }) });
    const spec = from({ kind: 'ConfigMap', name: 'values', valuesKey: 'slim', targetPath: 'slim' });
    const { found } = await check(
      { ...repository(), ...release(at('switched', '1.0.0', spec)), ...values('false') },
      values('true'),
    );
    expect(found).toEqual(['fields-pruned cluster/values.yaml: slim: "true"']);
  });

  test("updates a chart's crds/ only under CreateReplace, and never deletes them", async ({ expect }) => {
    const [left, replaced] = await Promise.all(
      [{}, { upgrade: { crds: 'CreateReplace' } }].map((policy) =>
        between(at('folder', '1.0.0', policy), at('folder', '2.0.0', policy)),
      ),
    );
    expect(left).toMatchObject({ code: 0, crds: [] });
    expect(left.notes).toContainEqual(
      expect.stringContaining(`is not CreateReplace, so these stay as they are: ${crd.metadata.name}`),
    );
    expect(replaced.found).toEqual(['fields-pruned cluster/app.yaml: version: 2.0.0']);
  });

  test.for([
    ['the new chart drops it', at('operator', '0.9.0'), 'version: 0.9.0'],
    ['the new chart moves it to crds/', at('operator', '0.8.0'), 'version: 0.8.0'],
    [
      'the upgrade that drops it adds keep',
      at('operator', '0.9.0', { commonMetadata: { annotations: KEEP } }),
      'version: 0.9.0',
    ],
    ['the new chart makes it a hook', at('operator', '0.7.0'), 'version: 0.7.0'],
    ['the release is renamed', at('operator', '1.0.0', { releaseName: 'other' }), 'releaseName: other'],
    ['the chart is renamed', at('renamed', '1.0.0'), 'chart: renamed'],
  ])('deletes a templated CRD if %s', async ([, after, line], { expect }) => {
    const { crds, found } = await between(at('operator', '1.0.0'), after);
    expect(crds.filter((one) => one.crd === extra.metadata.name)).toMatchObject([
      { operation: 'delete', verdict: 'deny' },
    ]);
    expect(found).toContain(`objects-deleted cluster/app.yaml: ${line}`);
  });

  test('keeps a CRD that is marked in the cluster on an upgrade, but not on an uninstall', async ({ expect }) => {
    const options = { from: liveWith(annotated(extra, KEEP)) };
    const [upgraded, removed] = await Promise.all(
      [at('operator', '0.9.0'), undefined].map((after) => between(at('operator', '1.0.0'), after, options)),
    );
    expect([upgraded.code, upgraded.notes.at(-1)]).toEqual([
      0,
      expect.stringContaining('is not deleted, because it has helm.sh/resource-policy: keep'),
    ]);
    expect(removed).toMatchObject({ code: 1, crds: [{ operation: 'delete' }, { operation: 'delete' }] });
  });

  test.for([
    ['its manifest keeps them', at('kept', '1.0.0')],
    ['they are in crds/', at('folder', '1.0.0')],
    ['it is suspended', at('missing', '1.0.0', { suspend: true })],
  ])('that is removed deletes no CRDs if %s', async ([, spec], { expect }) => {
    expect(await between(spec)).toMatchObject({ code: 0, crds: [] });
  });

  test('may be repaired, and moved to another file', async ({ expect }) => {
    const moved = {
      'cluster/app.yaml': null,
      'cluster/moved.yaml': helmRelease(at('missing', '1.0.0', { interval: '5m' })),
    };
    expect(await check({ ...repository(), ...release(at('missing', '1.0.0')) }, moved)).toMatchObject({
      code: 0,
      crds: [],
    });
    expect(await between(at('operator', '1.0.1'), at('operator', '1.0.0'))).toMatchObject({ code: 0, crds: [{}, {}] });
  });

  test('is judged when it takes the version that a namesake already has', async ({ expect }) => {
    const files = {
      ...repository(),
      ...release(at('operator', '1.0.0')),
      'cluster/staging.yaml': helmRelease(at('operator', '2.0.0')),
    };
    expect((await check(files, release(at('operator', '2.0.0')))).crds.map(({ operation }) => operation)).toEqual([
      'update',
      'update',
    ]);
  });
});

describe.concurrent('a Flux Kustomization', () => {
  const root = { 'cluster/sync.yaml': kustomization('flux-system', './cluster') };
  const apps = (spec) => ({ ...root, 'cluster/apps.yaml': kustomization('apps', './apps/prod', spec) });
  const overlay = (number) => ({
    'apps/prod/kustomization.yaml': { resources: ['../base', '../charts.yaml'], patches: [{ path: 'version.yaml' }] },
    'apps/prod/version.yaml': helmRelease({ chart: { spec: { version: number } } }),
    'apps/base/kustomization.yaml': { resources: ['app.yaml'] },
    'apps/base/app.yaml': helmRelease(at('operator', '0.0.0')),
    'apps/charts.yaml': source('HelmRepository', 'charts', { url: charts.url }),
  });

  test('leads to the releases in its path, and to the patch that has the version', async ({ expect }) => {
    const { found } = await check({ ...apps(), ...overlay('1.0.0') }, overlay('2.0.0'));
    expect(found).toEqual(['fields-pruned apps/prod/version.yaml: version: 2.0.0']);
  });

  test('replaces its variables in them', async ({ expect }) => {
    const variables = (VERSION) => ({ 'cluster/variables.yaml': configMap('variables', { VERSION }) });
    const postBuild = { substituteFrom: [{ kind: 'ConfigMap', name: 'variables' }] };
    const { found } = await check(
      { ...apps({ postBuild }), ...overlay(`\${VERSION}`), ...variables('1.0.0') },
      variables('2.0.0'),
    );
    expect(found).toEqual(['fields-pruned cluster/variables.yaml: VERSION: 2.0.0']);
  });

  test('applies its own patches', async ({ expect }) => {
    const { found } = await check({ ...apps(), 'apps/prod/crd.yaml': crd }, apps({ patches }));
    expect(found).toEqual(['fields-pruned cluster/apps.yaml: patches:']);
  });

  const unpruned = annotated(extra, { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' });
  test.for([
    ['a CRD is dropped', {}, { 'apps/prod/extra.yaml': null }, live, 1],
    ['a CRD is dropped, and it does not prune', { prune: false }, { 'apps/prod/extra.yaml': null }, live, 0],
    ['a CRD is dropped that may not be pruned', {}, { 'apps/prod/extra.yaml': null }, liveWith(unpruned), 0],
    ['a CRD moves to another', {}, { 'apps/prod/extra.yaml': null, 'cluster/extra.yaml': extra }, live, 0],
    ['a release is dropped', {}, { 'apps/prod/app.yaml': null }, live, 1],
    ['a release is dropped, and it does not prune', { prune: false }, { 'apps/prod/app.yaml': null }, live, 0],
    ['it is removed', {}, { 'cluster/apps.yaml': null }, live, 2],
    ['it is removed, and orphans what it holds', { deletionPolicy: 'Orphan' }, { 'cluster/apps.yaml': null }, live, 0],
  ])('deletes what Flux would if %s', async ([, spec, changed, from, deletes], { expect }) => {
    const files = {
      ...apps(spec),
      ...repository(),
      'apps/prod/extra.yaml': extra,
      'apps/prod/app.yaml': helmRelease(at('operator', '0.9.0')),
    };
    const { code, crds } = await check(files, changed, { from });
    expect([code, crds.filter(({ operation }) => operation === 'delete').length]).toEqual([
      Math.min(deletes, 1),
      deletes,
    ]);
  });

  test('that no longer renders is exit 2, and its releases do not count as removed', async ({ expect }) => {
    const result = await check({ ...apps(), ...overlay('1.0.0') }, { 'apps/base/app.yaml': null });
    expect(result).toMatchObject({
      code: 2,
      crds: [],
      causes: expect.stringMatching(/Kustomization default\/apps .*app.yaml/),
    });
  });
});

describe.concurrent('an Application', () => {
  const repoURL = 'https://git.example.com/platform/fleet.git';
  const app = (spec) => ({ 'cluster/app.yaml': application(spec) });
  const chart = (name, targetRevision, rest) => ({ repoURL: charts.url, chart: name, targetRevision, ...rest });
  const path = (folder, rest) => app({ source: { repoURL, path: folder, targetRevision: 'main', ...rest } });

  test.for([
    ['a chart repository', (number) => chart('operator', number)],
    ["a chart's crds/", (number) => chart('folder', number)],
    ['a registry', (number) => chart('operator', number, { repoURL: charts.oci.slice('oci://'.length) })],
    ['an OCI URL', (number) => ({ repoURL: `${charts.oci}/operator`, path: '.', targetRevision: number })],
  ])('is judged for %s', async ([, sourceAt], { expect }) => {
    const { found, causes } = await check(app({ source: sourceAt('1.0.0') }), app({ source: sourceAt('2.0.0') }));
    expect([causes, ...found]).toEqual(['', 'fields-pruned cluster/app.yaml: targetRevision: 2.0.0']);
  });

  test.for([
    ['values', { values: 'slim: true' }, true],
    ['valuesObject over values', { values: 'slim: true', valuesObject: { slim: false } }, false],
    ['a parameter over values', { values: 'slim: false', parameters: [{ name: 'slim', value: 'true' }] }, true],
    ['a parameter whose comma stays text', { parameters: [{ name: 'other', value: 'a,slim=true' }] }, false],
    ["a values file of the chart's", { valueFiles: ['slim.yaml', 'none.yaml'], ignoreMissingValueFiles: true }, true],
  ])('is rendered with %s', async ([, helm, prunes], { expect }) => {
    expect(await check({}, app({ source: chart('switched', '1.0.0', { helm }) }))).toMatchObject(
      prunes ? PRUNED : { code: 0, crds: [{ unchanged: true }] },
    );
  });

  test('takes values from another of its sources', async ({ expect }) => {
    const sources = [
      chart('switched', '1.0.0', { helm: { valueFiles: ['$ours/values/prod.yaml'] } }),
      { repoURL, ref: 'ours' },
    ];
    const { found } = await check(
      { ...app({ sources }), 'values/prod.yaml': { a: 1, slim: false } },
      { 'values/prod.yaml': { a: 1, slim: true } },
    );
    expect(found).toEqual(['fields-pruned values/prod.yaml: slim: true']);
  });

  test.for([3, 4])('fetches the dependencies of a chart in the repository, with Helm %i', async (helm, { expect }) => {
    const umbrella = (number) =>
      chartIn(
        'charts/umbrella',
        {},
        {
          dependencies: [
            { name: 'local', repository: 'file://../inner', version: '1.0.0' },
            { name: 'operator', repository: charts.url, version: number },
          ],
        },
      );
    const { found, causes, cwd } = await check(
      { ...path('charts/umbrella'), ...umbrella('1.0.0'), ...chartIn('charts/inner', {}) },
      umbrella('2.0.0'),
      { helm },
    );
    expect([causes, ...found]).toEqual(['', 'fields-pruned charts/umbrella/Chart.yaml: version: 2.0.0']);
    expect(readdirSync(join(cwd, 'charts/umbrella'))).toEqual(['Chart.yaml']);
  });

  test.for([
    ['a folder', {}, {}, 'crds/crd.yaml', 1],
    ['a kustomization', {}, { 'crds/kustomization.yaml': { resources: ['crd.yaml'] } }, 'crds/crd.yaml', 1],
    ['a subfolder', {}, {}, 'crds/sub/crd.yaml', 0],
    ['a subfolder, with recurse', { directory: { recurse: true, include: '{a,sub}/*' } }, {}, 'crds/sub/crd.yaml', 1],
    ['a file that is excluded', { directory: { exclude: 'crd.*' } }, {}, 'crds/crd.yaml', 0],
  ])('with a path applies %s as Argo CD does', async ([, options, files, file, code], { expect }) => {
    expect(await check({ ...path('crds', options), ...files, [file]: crd }, { [file]: pruning })).toMatchObject({
      code,
    });
  });

  test('leads to the Applications that it holds', async ({ expect }) => {
    const child = (number) => ({ 'apps/child.yaml': application({ source: chart('operator', number) }, 'child') });
    expect((await check({ ...path('apps'), ...child('1.0.0') }, child('2.0.0'))).found).toEqual([
      'fields-pruned apps/child.yaml: targetRevision: 2.0.0',
    ]);
  });

  test('prunes only a CRD that it tracks, and deletes none when it is removed', async ({ expect }) => {
    const pruned = (number) => app({ source: chart('operator', number), syncPolicy: { automated: { prune: true } } });
    const from = liveWith(
      annotated(extra, { 'argocd.argoproj.io/tracking-id': 'app:apiextensions.k8s.io/CustomResourceDefinition:/x' }),
    );
    const results = await Promise.all([
      check(pruned('1.0.0'), pruned('0.9.0'), { from }),
      check(pruned('0.0.1'), pruned('0.9.0'), { from }),
      check(pruned('1.0.0'), pruned('0.9.0')),
      check(pruned('0.0.1'), pruned('0.9.0')),
      check(pruned('1.0.0'), { 'cluster/app.yaml': null }, { from }),
    ]);
    expect(results.map(({ code }) => code)).toEqual([1, 1, 0, 0, 0]);
  });

  test.for([
    ['git@git.example.com:platform/fleet', 1],
    ['https://git.example.com/others/fleet.git', 2],
  ])('knows its repository by the remote %s', async ([remote, code], { expect }) => {
    const prepare = (cwd) => must(run('sh', ['-ec', 'git init -q && git remote add origin "$0"', remote], { cwd }));
    expect(
      await check({ ...path('crds'), 'crds/crd.yaml': crd }, { 'crds/crd.yaml': pruning }, { prepare }),
    ).toMatchObject({ code });
  });
});

describe.concurrent('a CRD that is removed, and stays in the cluster,', () => {
  const marks = {
    ...KEEP,
    'meta.helm.sh/release-name': 'app',
    'meta.helm.sh/release-namespace': 'default',
    'kustomize.toolkit.fluxcd.io/prune': 'disabled',
  };
  const tracked = { 'argocd.argoproj.io/tracking-id': 'app:example.com/Widget:default/held' };
  const held = objectOf(extra, 'held');
  const liveHeld = (annotations) =>
    fileOf(place, crd, annotated(extra, marks), objectOf(extra, 'other'), annotated(held, annotations));
  const chart = { chart: { spec: { chart: './app', sourceRef: THIS_REPOSITORY } } };
  const source = { repoURL: 'https://git.example.com/platform/fleet.git', path: 'app/templates' };
  const installers = {
    HelmRelease: { ...release(chart), ...chartIn('app', {}) },
    Kustomization: { 'cluster/app.yaml': kustomization('app', './app/templates') },
    Application: { 'cluster/app.yaml': application({ source, syncPolicy: { automated: { prune: true } } }) },
  };
  const holding = (kind, annotations = {}) => ({
    ...installers[kind],
    'app/templates/crd.yaml': crd,
    'app/templates/extra.yaml': annotated(extra, KEEP),
    'app/templates/held.yaml': annotated(held, annotations),
  });
  const [noCrd, noObject] = [{ 'app/templates/extra.yaml': null }, { 'app/templates/held.yaml': null }];
  const lost = ({ code, crds }) => [
    code,
    ...crds.flatMap(({ findings }) => findings.flatMap(({ samples }) => samples)),
  ];

  test.for([
    ['HelmRelease', KEEP],
    ['Kustomization', { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' }],
    ['Application', { 'argocd.argoproj.io/sync-options': 'Prune=false' }],
  ])('fails for the objects that its %s deletes with it', async ([kind, keep], { expect }) => {
    const from = liveHeld(tracked);
    const results = await Promise.all([
      check(holding(kind), { ...noCrd, ...noObject }, { from }),
      check(holding(kind), { ...noCrd, ...noObject }, { from: liveHeld({ ...tracked, ...keep }) }),
      check(holding(kind), noCrd, { from }),
      check(holding(kind), noObject, { from }),
    ]);
    expect(results.map(lost)).toEqual([[1, 'default/held'], [0], [0], [0]]);
    expect(results[0].crds.at(-1).advice[0].text).toContain(Object.entries(keep)[0].join(': '));
  });

  test('passes if those objects have moved to where Flux does not prune them', async ({ expect }) => {
    const moved = { ...noCrd, ...noObject, 'cluster/held.yaml': held };
    expect(lost(await check(holding('Kustomization'), moved, { from: liveHeld({}) }))).toEqual([0]);
  });

  test('fails for those that an uninstall deletes, which goes by their manifests', async ({ expect }) => {
    const uninstall = (written) =>
      check(
        { ...holding('HelmRelease', written), 'app/templates/crd.yaml': '' },
        { 'cluster/app.yaml': null },
        { from: liveHeld(KEEP) },
      );
    expect((await Promise.all([{}, KEEP].map(uninstall))).map(lost)).toEqual([[1, 'default/held'], [0]]);
  });

  test('is told from the marks on the objects if there is no base', async ({ expect }) => {
    const options = { from: liveHeld({ ...marks, 'helm.sh/resource-policy': '' }), args: ['check', '-f', 'cluster'] };
    expect(lost(await check(holding('HelmRelease'), { ...noCrd, ...noObject }, options))).toEqual([1, 'default/held']);
  });
});

describe.concurrent('what has changed and cannot be rendered', () => {
  const local = (path, rest) => ({
    'cluster/app.yaml': application({ source: { repoURL: 'https://git.example.com/a/b', path, ...rest } }),
  });
  const appSet = { ...application({ template: {} }), kind: 'ApplicationSet' };
  const sealed = { ...configMap('values', { 'values.yaml': 'ENC[abc]' }), kind: 'Secret', sops: { version: '3' } };
  const withSecret = release(at('switched', '1.0.0', { valuesFrom: [{ kind: 'Secret', name: 'values' }] }));

  test.for([
    ['a version that does not exist', release(at('operator', '7.0.0')), /helm pull failed: .*7.0.0/],
    ['a version that is a number', release(at('operator', 1.1)), /spec.chart.spec.version must be text/],
    [
      'a source that is missing',
      { ...release(at('operator', '1.0.0')), 'cluster/charts.yaml': null },
      /HelmRepository charts is not in the input/,
    ],
    ['values that are missing', withSecret, /Secret values is not in the input/],
    ['values that are encrypted', { ...withSecret, 'cluster/secret.yaml': sealed }, /Secret values is encrypted/],
    ['a Git tag', local('cluster', { targetRevision: 'v1.2.0' }), /Git revision v1.2.0/],
    ['a plugin', local('cluster', { plugin: {} }), /by a plugin/],
    ['an ApplicationSet', { 'cluster/set.yaml': appSet }, /ApplicationSet default\/app/],
    ['a chart name that is a flag', release(at('--untardir=x', '1.0.0')), /is no chart's name/],
    [
      'a release name that is a flag',
      release(at('operator', '1.0.0', { releaseName: '--debug' })),
      /release name "--debug"/,
    ],
    ['a path above the checkout', local('../base/cluster'), /outside the repository/],
    [
      'a values file above the checkout',
      { ...local('c', { helm: { valueFiles: ['../../base/cluster/charts.yaml'] } }), ...chartIn('c', {}) },
      /outside the repository/,
    ],
    [
      "a values file above a chart's archive",
      release(fromRepository('switched', '1.0.0', { valuesFiles: ['../x.yaml'] })),
      /is outside/,
    ],
    [
      'a resource above the checkout',
      { ...local('k'), 'k/kustomization.yaml': { resources: ['../../base/cluster/charts.yaml'] } },
      /outside the repository/,
    ],
    [
      'a dependency above the checkout',
      { ...local('c'), ...chartIn('c', {}, { dependencies: [{ name: 'a', repository: 'file://../../base' }] }) },
      /outside the repository/,
    ],
  ])('is exit 2 for %s', async ([, changed, cause], { expect }) => {
    expect(await check(repository(), changed)).toMatchObject({ code: 2, causes: expect.stringMatching(cause) });
  });

  test('is reported without the password in its URL', async ({ expect }) => {
    const url = `${charts.url.replace('//', '//bob:hunter2@')}/missing`;
    const files = { 'cluster/charts.yaml': source('HelmRepository', 'charts', { url }) };
    const { causes } = await check(files, release(at('operator', '0.0.1')));
    expect(causes).toContain(`${charts.url}/missing`);
    expect(causes).not.toContain('hunter2');
  });

  test('is exit 2 for a link that leads out of the checkout', async ({ expect }) => {
    const prepare = (cwd) => symlinkSync(folderOf(place, { 'crd.yaml': crd }), join(cwd, 'c/templates'));
    expect(await check({}, { ...local('c'), ...chartIn('c', {}) }, { prepare })).toMatchObject({
      code: 2,
      causes: expect.stringContaining('outside the repository'),
    });
  });

  test('is exit 2 for a resource that leads out from behind a link', async ({ expect }) => {
    const files = {
      ...local('a/b/link'),
      'a/b/.gitkeep': '',
      'k/kustomization.yaml': { resources: ['../../base/cluster/charts.yaml'] },
    };
    const prepare = (cwd) => symlinkSync('../../k', join(cwd, 'a/b/link'));
    expect((await check(repository(), files, { prepare })).causes).toContain('outside the repository');
  });

  test('is exit 2 for a folder that reaches the cluster as an artifact', async ({ expect }) => {
    const sourceRef = { kind: 'OCIRepository', name: 'artifact' };
    const files = { 'cluster/crds.yaml': kustomization('crds', 'crds', { sourceRef }), 'crds/crd.yaml': crd };
    expect(await check(files, { 'crds/crd.yaml': pruning })).toMatchObject({
      code: 2,
      causes: expect.stringContaining('OCIRepository artifact'),
    });
  });

  test('is a note with --allow-unrendered, or if it has not changed', async ({ expect }) => {
    const results = await Promise.all([
      check(repository(), release(at('operator', '7.0.0')), { flags: ['--allow-unrendered'] }),
      check({ 'cluster/set.yaml': appSet, 'cluster/crd.yaml': crd }, {}),
    ]);
    for (const { code, notes } of results)
      expect([code, notes]).toEqual([
        0,
        expect.arrayContaining([expect.stringContaining('installs were not checked')]),
      ]);
  });
});

describe.concurrent('a change is not missed', () => {
  const repoURL = 'https://git.example.com/a/b';
  const root = (spec) => ({ 'cluster/sync.yaml': kustomization('flux-system', './cluster', spec) });
  const apps = (spec) => ({ 'cluster/apps.yaml': kustomization('apps', './apps', spec) });
  const listing = (folder, ...resources) => ({ [`${folder}/kustomization.yaml`]: { resources } });
  const DELETED = { code: 1, crds: expect.arrayContaining([expect.objectContaining({ operation: 'delete' })]) };
  const unrendered = (cause) => ({ code: 2, causes: expect.stringContaining(cause) });

  test.for([
    ['an absolute path', (cwd) => `${cwd}/apps/link/../crd.yaml`],
    ['a link that goes through another', () => 'through.yaml'],
  ])('if %s leads out of the checkout', async ([, resource], { expect }) => {
    const prepare = (cwd) => {
      symlinkSync(join(folderOf(place, { 'crd.yaml': pruning, 'sub/.gitkeep': '' }), 'sub'), join(cwd, 'apps/link'));
      symlinkSync('link/../crd.yaml', join(cwd, 'apps/through.yaml'));
      writeFiles(cwd, listing('apps', resource(cwd)));
    };
    expect(await check({}, { ...apps(), 'apps/crd.yaml': crd }, { prepare })).toMatchObject(
      unrendered('outside the repository'),
    );
  });

  test.for(['extra.yaml', 'app.yaml', 'apps.yaml'])(
    'if %s is unlisted, and its file stays',
    async (name, { expect }) => {
      const names = ['sync.yaml', 'charts.yaml', 'extra.yaml', 'app.yaml', 'apps.yaml'];
      const files = {
        ...root(),
        ...repository(),
        ...listing('cluster', ...names),
        ...(name === 'apps.yaml'
          ? { ...apps(), 'apps/crd.yaml': crd }
          : { 'cluster/apps.yaml': configMap('none', {}) }),
        ...release(at('operator', '0.9.0')),
        'cluster/extra.yaml': extra,
      };
      expect(await check(files, listing('cluster', ...names.filter((one) => one !== name)))).toMatchObject(DELETED);
    },
  );

  const oci = (tag) => source('OCIRepository', 'oci', { url: `${charts.oci}/operator`, insecure: true, ref: { tag } });
  const fromOci = helmRelease({ chartRef: { kind: 'OCIRepository', name: 'oci' } });
  const inBoth = (filesOf) => ({ ...filesOf('prod'), ...filesOf('staging') });

  test.for([
    ['cluster/prod/oci.yaml', (name) => ({ [`cluster/${name}/app.yaml`]: fromOci })],
    [
      'sources/prod/oci.yaml',
      (name) => ({
        [`cluster/${name}/all.yaml`]: documents(kustomization('apps', 'apps'), kustomization('oci', `sources/${name}`)),
        'apps/app.yaml': fromOci,
      }),
    ],
  ])('if %s has a namesake in another cluster', async ([file, filesOf], { expect }) => {
    const files = inBoth((name) => ({ ...filesOf(name), [file.replace('prod', name)]: oci('1.0.0') }));
    expect(await check(files, { [file]: oci('2.0.0') })).toMatchObject({
      code: 1,
      causes: '',
      found: [`fields-pruned ${file}: tag: 2.0.0`],
    });
  });

  test('if it is not known which namesake is meant', async ({ expect }) => {
    const files = {
      'cluster/app.yaml': fromOci,
      ...inBoth((name) => ({ [`cluster/${name}/oci.yaml`]: oci('1.0.0') })),
    };
    expect(await check(files, { 'cluster/prod/oci.yaml': oci('2.0.0') })).toMatchObject(
      unrendered('more than one OCIRepository oci'),
    );
  });

  test.for([
    ['prod', undefined],
    ['staging', undefined],
    ['prod', '0.9.0'],
    ['staging', '0.9.0'],
  ])('if one of two equal releases, in %s, goes to %s', async ([changed, number], { expect }) => {
    const files = inBoth((name) => ({
      [`cluster/${name}/apps.yaml`]: kustomization('apps', `apps/${name}`),
      [`apps/${name}/charts.yaml`]: source('HelmRepository', 'charts', { url: charts.url }),
      [`apps/${name}/app.yaml`]: helmRelease(at('operator', '1.0.0')),
    }));
    const after = number ? helmRelease(at('operator', number)) : null;
    expect(await check(files, { [`apps/${changed}/app.yaml`]: after })).toMatchObject(DELETED);
  });

  test('if a CRD is dropped that another cluster keeps', async ({ expect }) => {
    const files = inBoth((name) => ({
      [`cluster/${name}/apps.yaml`]: kustomization('apps', `apps/${name}`),
      [`apps/${name}/crd.yaml`]: crd,
      [`apps/${name}/extra.yaml`]: extra,
    }));
    expect(await check(files, { 'apps/prod/extra.yaml': null })).toMatchObject(DELETED);
  });

  test.for(['crds/crd.yaml', 'values.yaml'])(
    'in %s, behind a source that cannot be rendered',
    async (file, { expect }) => {
      const sources = [
        { repoURL, path: 'chart', targetRevision: 'v1.0.0', helm: { valueFiles: ['$ours/values.yaml'] } },
        { repoURL, path: 'crds' },
        { repoURL, ref: 'ours' },
      ];
      const files = { 'cluster/app.yaml': application({ sources }), 'crds/crd.yaml': crd, 'values.yaml': {} };
      expect(await check(files, { [file]: pruning })).toMatchObject(unrendered('Git revision v1.0.0'));
    },
  );

  test("in a variable of a release's ConfigMap", async ({ expect }) => {
    const postBuild = { substituteFrom: [{ kind: 'ConfigMap', name: 'variables' }] };
    const variables = (SLIM) => ({ 'cluster/variables.yaml': configMap('variables', { SLIM }) });
    const files = {
      ...root({ postBuild }),
      ...repository(),
      ...variables('false'),
      ...release(at('switched', '1.0.0', { valuesFrom: [{ kind: 'ConfigMap', name: 'values' }] })),
      'cluster/values.yaml': configMap('values', { 'values.yaml': `slim: \${SLIM}` }),
    };
    expect((await check(files, variables('true'))).found).toEqual([
      'fields-pruned cluster/variables.yaml: SLIM: "true"',
    ]);
  });

  const [{ target }] = patches;
  const transformer = {
    apiVersion: 'builtin',
    kind: 'PatchTransformer',
    metadata: { name: 'a' },
    path: 'patch.json',
    target,
  };
  test.for([
    ['a file', 'config/patch.yaml'],
    ['a folder', 'config'],
    ['the kustomization', stringify(transformer)],
  ])('in a file that a transformer in %s names', async ([, entry], { expect }) => {
    const files = {
      ...apps(),
      ...listing('apps/config', 'patch.yaml'),
      'apps/kustomization.yaml': { resources: ['crd.yaml'], transformers: [entry] },
      'apps/config/patch.yaml': transformer,
      'apps/crd.yaml': crd,
      'apps/patch.json': JSON.stringify([{ op: 'test', path: '/kind', value: crd.kind }]),
    };
    expect(await check(files, { 'apps/patch.json': NO_COLOUR })).toMatchObject(PRUNED);
  });

  test.for(['.argocd-source.yaml', '.argocd-source-app.yaml'])('in %s', async (name, { expect }) => {
    const files = {
      'cluster/app.yaml': application({ source: { repoURL, path: 'chart' } }),
      ...chartIn('chart', { 'templates/crd.yaml': SWITCHED }),
    };
    const helm = { parameters: [{ name: 'slim', value: 'true' }] };
    expect(await check(files, { [`chart/${name}`]: { helm } })).toMatchObject(PRUNED);
  });

  test.for(['.sourceignore', 'apps/.sourceignore'])('in %s', async (file, { expect }) => {
    const files = { ...apps(), 'apps/crd.yaml': crd, [file]: '*.md\n' };
    expect(await check(files, { [file]: 'crd.yaml\n' })).toMatchObject(unrendered('.sourceignore'));
    expect(await check(files, { 'apps/extra.yaml': extra })).toMatchObject({ code: 0 });
  });
});
