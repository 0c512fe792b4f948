import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { describe, test } from 'vitest';
import { helmBinary } from '../../scripts/control-plane/binaries.ts';
import { must } from '../../scripts/control-plane/process.ts';
import { CRDS, crdPath } from '../../src/client/paths.ts';
import { findCrd } from '../../src/cluster/crds.ts';
import { toCrd } from '../../src/kube/documents/crd.ts';
import { decodeText } from '../../src/kube/documents/decode.ts';
import { parseDocuments } from '../../src/kube/documents/parse.ts';
import { accountWith, cli, cliJson, fileOf, scratch } from '../support/cli.ts';
import { createCrd, createObject, getCrd, listObjects, mergePatch } from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { chartOf, withPrograms } from '../support/folders.ts';
import { useGuard } from '../support/guard.ts';
import { REFUSED_UPDATES } from '../support/refused-updates.ts';

const plane = useGuard();

const INTEGER = { type: 'integer' };
const TEXT = { type: 'string' };
const SIZED = [version('v1', object({ size: INTEGER }))];
const COLOURED = [version('v1', object({ size: INTEGER, colour: TEXT }))];

/** On a busy machine even a scan of one object can outlast a request. */
async function settled(command) {
  const result = await command();
  return result.code !== 0 && result.stderr.includes('still checking') ? settled(command) : result;
}

const helm = (major, args) => settled(() => plane.helm(major, args));
const kubectlApply = (documents, ...flags) =>
  settled(() => plane.kubectl(['apply', '-f', fileOf(plane, ...documents), ...flags]));
const apply = (...crds) => cliJson(plane, ['apply', '-f', fileOf(plane, ...crds), '--yes']);
const check = (crd, options) => cliJson(plane, ['check', '-f', fileOf(plane, crd)], options);
const rulesOf = ({ crds }) => crds.flatMap(({ findings }) => findings.map(({ rule }) => rule));
const fieldsOf = async (crd) =>
  Object.keys((await getCrd(plane, crd)).spec.versions[0].schema.openAPIV3Schema.properties.spec.properties);

/** A CRD with an object that uses `colour`, and an update that drops that field. */
async function inUse() {
  const crd = widgets(COLOURED);
  await createCrd(plane, crd, [objectOf(crd, 'a', { spec: { colour: 'red' } })]);
  return { crd, harmful: withVersions(crd, SIZED) };
}

const withHelm = async (major) => withPrograms(plane, await helmBinary(major));

describe.concurrent('reading', () => {
  test('scalars are what kubectl makes of them', async ({ expect }) => {
    const scalars =
      `yes No ON off y N ~ Null nil 0755 0o17 08 0x1F 0X1f 0b11 -0b11 +1 -0x10 1_000 1e3 1E+3 .5 1. 1.10 +.5e-2
      1:30 2001-01-01 2001-01-01T00:00:00Z = _1 0x 1e 1e999 tRue 1.2.3 "yes" 9223372036854775807`.split(/\s+/);
    const text = `apiVersion: v1\nkind: A\nmetadata: {name: a}\nbase: &base {p: 1, q: 1}\nspec:\n  <<: *base\n  q: 2\n  twice: 1\n  twice: 2\n  on: key\n  list:\n${scalars.map((scalar) => `  - ${scalar}\n`).join('')}`;
    const theirs = await must(plane.kubectl(['label', '--local', '-f', '-', 'a=b', '-o', 'json'], text));
    expect(parseDocuments(text, 'test')[0].object.spec).toEqual(JSON.parse(theirs).spec);
  });

  test('merge keys, tags and byte order marks are what kubectl makes of them', async ({ expect }) => {
    const maps = [
      'q: 2\n  <<: *x',
      '<<: *x\n  <<: *z',
      'p: 0\n  <<: [*x, *z]\n  r: 3',
      'q: 2\n  <<: *x\n  q: 3\n  <<: {200: a}\n  200: b\n  201: c\n  <<: {201: d}',
      '{q: 2, <<: *x, s: {p: 5, <<: *z}}',
      '&m\n  q: 2\n  <<: *x\n- *m',
      "'<<': {a: 1}\n  v: <<\n  w: [<<]",
      'a: 1\n  !!merge <<: {a: 2}',
      '{a: !foo bar, b: !Ref {c: 1}, d: !Join [1], e: !!str 1}',
    ];
    const head = '\ufeffapiVersion: v1\nkind: A\nmetadata: {name: a}\nx: &x {p: 1, q: 1}\nz: &z {p: 2, r: 2}\nspec:\n';
    const text = maps.map((map) => `${head}- ${map}\n`).join('---\n');
    for (const bytes of [Buffer.from(text), Buffer.from(text, 'utf16le')]) {
      const theirs = await must(plane.kubectl(['label', '--local', '-f', '-', 'a=b', '-o', 'json'], bytes));
      const specsIn = (one) => parseDocuments(one, 'test').map(({ object }) => object.spec);
      expect(specsIn(decodeText(bytes))).toEqual(specsIn(theirs));
      expect(specsIn(theirs)).toHaveLength(maps.length);
    }
  });

  test('a CRD is what the API server stores', async ({ expect }) => {
    const empty = {
      description: '',
      nullable: false,
      required: [],
      enum: [],
      properties: {},
      default: null,
      pattern: null,
    };
    const zeros = { type: 'integer', minimum: 0, default: 0, exclusiveMinimum: false, readOnly: true };
    const schema = object({
      zeros,
      empty: { type: 'object', ...empty },
      closed: { type: 'object', additionalProperties: false },
    });
    const columns = [{ name: 'a', type: 'string', jsonPath: '.a', priority: 0, description: '' }];
    const clientConfig = { service: { name: 'a', namespace: 'b' } };
    const crd = widgets(
      [
        version('v1', schema, { deprecated: false, subresources: {}, additionalPrinterColumns: columns }),
        { name: 'v2', schema: { openAPIV3Schema: FREE_FORM }, subresources: { status: {} }, selectableFields: [] },
      ],
      {
        preserveUnknownFields: false,
        conversion: { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } },
      },
    );
    const stored = await plane.api.json({ method: 'POST', path: CRDS, body: crd });
    expect(toCrd(parseDocuments(JSON.stringify(crd), 'test')[0]).spec).toEqual(stored.spec);
  });

  test('the API server refuses each update that is refused offline', async ({ expect }) => {
    const crd = widgets();
    const { metadata } = await createCrd(plane, crd);
    for (const [name, change] of REFUSED_UPDATES) {
      const body = { ...change(crd), metadata: (await getCrd(plane, crd)).metadata };
      await expect(plane.api.text({ method: 'PUT', path: crdPath(metadata.name), body }), name).rejects.toMatchObject({
        code: 422,
      });
    }
  });
});

describe.concurrent('check', () => {
  test("gives the webhook's verdict and words, and changes nothing", async ({ expect }) => {
    const { crd, harmful } = await inUse();
    const before = await getCrd(plane, crd);
    const result = await check(harmful);
    expect(result).toMatchObject({ code: 1, policy: 'ConfigMap crd-keeper/crd-keeper-policy', notes: [] });
    const { stderr } = await kubectlApply([harmful], '--dry-run=server');
    expect(stderr).toContain(`${result.crds[0].findings[0].message} [fields-pruned]`);
    expect(stderr).toContain(result.crds[0].approvalToken.split('.')[1]);
    const deletion = await cli(plane, ['check', '--delete', crd.metadata.name]);
    expect(deletion).toMatchObject({ code: 1, stdout: expect.stringContaining('would destroy 1 Widget (default/a)') });
    expect(await getCrd(plane, crd)).toEqual(before);
  });

  test('reports what only the API server knows to refuse', async ({ expect }) => {
    const rules = { 'x-kubernetes-validations': [{ rule: 'self.missing > 1' }] };
    const { code, crds } = await check(widgets([version('v1', object({ size: INTEGER }, rules))]));
    expect([code, crds[0].verdict]).toEqual([1, 'refused']);
    expect(crds[0].refusals).toEqual([expect.stringContaining("undefined field 'missing'")]);
  });

  test('works with read-only rights, says what it could not ask, and never takes that for a pass', async ({
    expect,
  }) => {
    const { crd, harmful } = await inUse();
    const reading = (...apiGroups) => [{ apiGroups, resources: ['*'], verbs: ['get', 'list'] }];
    const reader = { kubeconfig: await accountWith(plane, 'reader', reading('apiextensions.k8s.io', crd.spec.group)) };
    expect(await check(harmful, reader)).toMatchObject({
      code: 1,
      policy: 'default',
      notes: [expect.stringContaining('crd-keeper/crd-keeper-policy may not be read')],
      crds: [{ verdict: 'deny', notes: [expect.stringContaining('could not be asked to validate')] }],
    });
    expect((await check(withVersions(crd, [version('v2')]), reader)).crds[0].verdict).toBe('refused');

    const blind = { kubeconfig: await accountWith(plane, 'blind', reading('apiextensions.k8s.io')) };
    const result = await check(harmful, blind);
    expect([result.code, rulesOf(result)]).toEqual([2, ['check-incomplete']]);
  });
});

describe.concurrent('apply', () => {
  test('applies none if one is denied', async ({ expect }) => {
    const [{ crd, harmful }, fresh] = [await inUse(), widgets()];
    const crds = [{ verdict: 'allow' }, { verdict: 'deny' }];
    expect(await apply(fresh, harmful)).toMatchObject({ code: 1, applied: false, crds });
    // Not even under a policy of one's own, since the webhook would stop it halfway.
    const lax = fileOf(plane, { apiVersion: 'crd-keeper/v1', mode: 'warn' });
    const args = ['apply', '-f', fileOf(plane, fresh, harmful), '--policy', lax, '--yes'];
    expect(await cliJson(plane, args)).toMatchObject({ code: 1, applied: false, crds });
    expect(await findCrd(plane.api, fresh.metadata.name)).toBeUndefined();
    expect(await fieldsOf(crd)).toEqual(['colour', 'size']);
  });

  test('takes only the CRDs, whatever their size, and objects can follow at once', async ({ expect }) => {
    const crd = widgets([
      version('v1', object({ big: { ...INTEGER, default: 123 } }, { description: 'x'.repeat(400_000) })),
    ]);
    const file = join(scratch(plane), 'bundle.json');
    const other = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'not-applied' } };
    writeFileSync(
      file,
      JSON.stringify(other) + JSON.stringify(crd).replace('"default":123', '"default":9007199254740993'),
    );

    expect(await cli(plane, ['apply', '-f', file])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--yes'),
    });
    await must(cli(plane, ['apply', '-f', file, '--dry-run']));
    expect(await findCrd(plane.api, crd.metadata.name)).toBeUndefined();
    await must(cli(plane, ['apply', '-f', file, '--yes']));
    const created = plane.kubectl(['create', '-f', fileOf(plane, objectOf(crd, 'a', { spec: {} })), '-o', 'json']);
    expect(await must(created)).toContain('"big": 9007199254740993');
    expect((await plane.kubectl(['get', 'configmap', 'not-applied'])).stderr).toContain('not found');
    expect((await cliJson(plane, ['apply', '-f', file])).crds).toMatchObject([{ unchanged: true }]);
  });

  test('keeps what was injected, and removes what an earlier manifest set', async ({ expect }) => {
    const caBundle = btoa(rootCertificates[0]);
    const conversionWith = (config) => ({
      strategy: 'Webhook',
      webhook: { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1:1/', ...config } },
    });
    const inject = (crd, conversion) =>
      mergePatch(plane, crdPath(crd.metadata.name), { spec: { conversion } }, { fieldManager: 'injector' });
    const conversionOf = async (crd) => (await getCrd(plane, crd)).spec.conversion;

    const declared = widgets(SIZED, { conversion: conversionWith({}) });
    await must(kubectlApply([declared]));
    await inject(declared, conversionWith({ caBundle }));
    const next = (conversion) => ({ ...declared, spec: { ...declared.spec, versions: COLOURED, conversion } });
    expect((await apply(next(conversionWith({ caBundle: 'Cg==' })))).code).toBe(0);
    expect([await fieldsOf(declared), await conversionOf(declared)]).toEqual([
      ['colour', 'size'],
      conversionWith({ caBundle }),
    ]);
    expect((await apply(next(undefined))).code).toBe(0);
    expect(await conversionOf(declared)).toEqual({ strategy: 'None' });

    await inject(declared, conversionWith({ caBundle }));
    expect((await apply(withVersions(next(undefined), SIZED))).code).toBe(0);
    expect([await fieldsOf(declared), await conversionOf(declared)]).toEqual([['size'], conversionWith({ caBundle })]);
  });

  test.for([3, 4])(
    'upgrades the CRDs of a chart and its subchart, and Helm %i can go on',
    async (major, { expect }) => {
      const [own, sub] = [widgets(SIZED), widgets(SIZED)];
      const labels = { release: '{{ .Release.Name }}', note: '{{ .Values.note }}' };
      const templated = widgets(SIZED, { metadata: { labels } });
      const added = widgets(SIZED);
      const chartAt = (versions) =>
        chartOf(plane, {
          ...(versions !== SIZED && { 'templates/crds/added.yaml': withVersions(added, versions) }),
          'values.yaml': { note: 'none' },
          'crds/own.yaml': withVersions(own, versions),
          'templates/crd.yaml': withVersions(templated, versions),
          'charts/sub/Chart.yaml': { apiVersion: 'v2', name: 'sub', version: '1.0.0' },
          'charts/sub/crds/sub.yaml': withVersions(sub, versions),
        });
      const release = `app${major}`;
      await must(helm(major, ['install', release, chartAt(SIZED)]));

      const args = ['apply', '--chart', chartAt(COLOURED), '--version', '1.0.0', '--set', 'note=set', '--yes'];
      await must(cli(plane, args, await withHelm(major)));
      for (const crd of [own, sub, templated, added]) expect(await fieldsOf(crd)).toEqual(['colour', 'size']);
      expect((await getCrd(plane, templated)).metadata).toMatchObject({
        labels: { release, note: 'set' },
        annotations: { 'meta.helm.sh/release-name': release },
      });
      await must(helm(major, ['upgrade', release, chartAt([version('v1', object({ shape: INTEGER }))])]));
      for (const crd of [templated, added]) expect(await fieldsOf(crd)).toEqual(['shape']);
    },
  );

  test('removes a label that an earlier manifest set, and leaves those of others', async ({ expect }) => {
    const labelled = (crd, labels) => ({ ...crd, metadata: { ...crd.metadata, labels, annotations: labels } });
    const installers = [apply, (crd) => kubectlApply([crd]), (crd) => kubectlApply([crd], '--server-side')];
    const attempt = async (install) => {
      const crd = widgets();
      await install(labelled(crd, { stays: 'a', goes: 'b' }));
      await must(plane.kubectl(['label', 'crd', crd.metadata.name, 'other=c']));
      expect((await apply(labelled(crd, { stays: 'a' }))).crds).toMatchObject([{ unchanged: false }]);
      const { labels, annotations } = (await getCrd(plane, crd)).metadata;
      expect([labels, annotations.stays, annotations.goes]).toEqual([{ stays: 'a', other: 'c' }, 'a', undefined]);
      expect((await check(labelled(crd, { stays: 'a' }))).crds).toMatchObject([{ unchanged: true }]);
    };
    await Promise.all(installers.map(attempt));
  });

  test.for([3, 4])(
    'knows crds/ from templates/ whatever their comments say, with Helm %i',
    async (major, { expect }) => {
      const [first, second, templated] = [widgets(), widgets(), widgets()];
      const under = (path, crd) => `---\n# Source: ${path}\n${JSON.stringify(crd)}\n`;
      const chart = chartOf(plane, {
        'crds/all.yaml': under('up/templates/a.yaml', first) + under('up/templates/b.yaml', second),
        'templates/crd.yaml': under('app/crds/c.yaml', templated),
      });
      const args = ['apply', '--chart', chart, '--release', 'commented', '--yes'];
      const { crds } = await cliJson(plane, args, await withHelm(major));
      expect(crds[1].position).toEqual({ file: join(chart, 'crds/all.yaml'), line: 6, column: 1 });
      const owner = async (crd) => (await getCrd(plane, crd)).metadata.annotations?.['meta.helm.sh/release-name'];
      expect(await Promise.all([first, second, templated].map(owner))).toEqual([undefined, undefined, 'commented']);
    },
  );

  test('passes a chart to Helm as text', async ({ expect }) => {
    const stderr = expect.stringMatching(/^error: helm template failed: .*got: --help;.*\n$/);
    expect(await cli(plane, ['apply', '--chart=--help; $(x)'], await withHelm(3))).toMatchObject({ code: 2, stderr });
  });
});

describe.concurrent('approve', () => {
  const approve = (...args) => cliJson(plane, ['approve', ...args, '--yes'], { cwd: scratch(plane) });

  test('lets kubectl make exactly the changes that it was shown', async ({ expect }) => {
    const [first, second] = await Promise.all([inUse(), inUse()]);
    const file = fileOf(plane, first.harmful, second.harmful, widgets());
    await must(cli(plane, ['approve', '-f', file, '--dry-run']));
    expect((await kubectlApply([first.harmful])).stderr).toContain('[fields-pruned]');

    const result = await approve('-f', file, '--no-backup');
    expect(result).toMatchObject({
      code: 0,
      backups: [],
      crds: [{ approved: true }, { approved: true }, { approved: false }],
    });
    expect((await plane.kubectl(['delete', 'crd', first.crd.metadata.name])).stderr).toContain('[objects-deleted]');
    await must(kubectlApply([first.harmful]));
    await must(kubectlApply([second.harmful], '--server-side', '--force-conflicts'));
  });

  test.for([3, 4])('lets Helm %i upgrade a templated CRD', async (major, { expect }) => {
    const crd = widgets(COLOURED);
    const release = `approved${major}`;
    await must(helm(major, ['install', release, chartOf(plane, { 'templates/crd.yaml': crd }), '--wait']));
    await createObject(plane, crd, objectOf(crd, 'a', { spec: { colour: 'red' } }));
    const chart = chartOf(plane, { 'templates/crd.yaml': withVersions(crd, SIZED) });
    expect((await helm(major, ['upgrade', release, chart])).stderr).toContain('[fields-pruned]');
    await must(cli(plane, ['approve', '--chart', chart, '--no-backup', '--yes'], await withHelm(major)));
    await must(helm(major, ['upgrade', release, chart]));
    expect(await fieldsOf(crd)).toEqual(['size']);
  });

  test('backs up before a delete, into a folder that check and restore can read', async ({ expect }) => {
    const { crd, harmful } = await inUse();
    const cwd = scratch(plane);
    const { stdout } = await cli(plane, ['approve', '--delete', crd.metadata.name, '--yes'], { cwd });
    expect(stdout.split('\n')[0]).toBe(`${crd.metadata.name}: delete approved`);
    expect(stdout).toContain('would destroy 1 Widget');
    expect(stdout).not.toContain('denied');
    expect(readdirSync(join(cwd, 'backup'))).toEqual([crd.metadata.name]);
    await must(plane.kubectl(['delete', 'crd', crd.metadata.name]));

    const offline = await cliJson(plane, ['check', '-f', fileOf(plane, harmful), '--from', './backup'], { cwd });
    expect(rulesOf(offline)).toEqual(['fields-pruned']);
    await must(cli(plane, ['restore', './backup', '--yes'], { cwd }));
    expect(await listObjects(plane, crd)).toMatchObject([{ spec: { colour: 'red' } }]);
    expect((await getCrd(plane, crd)).metadata.annotations).toBeUndefined();
  });

  test('retires a version from start to finish', async ({ expect }) => {
    const crd = widgets();
    await apply(crd);
    await must(kubectlApply([objectOf(crd, 'a', { spec: { size: 1 } })], '--server-side'));
    const retired = withVersions(crd, [version('v2')]);
    expect((await cli(plane, ['check', '-f', fileOf(plane, retired)])).stdout).toContain(
      'First apply a CRD that still has v1',
    );
    expect((await apply(withVersions(crd, [version('v1', FREE_FORM, { storage: false }), version('v2')]))).code).toBe(
      0,
    );

    const denial = await cli(plane, ['apply', '-f', fileOf(plane, retired), '--yes']);
    expect(denial).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`crd-keeper migrate ${crd.metadata.name}`),
    });
    expect(await approve('-f', fileOf(plane, retired))).toMatchObject({ code: 1, crds: [{ verdict: 'refused' }] });
    await must(cli(plane, ['migrate', crd.metadata.name, '--yes']));

    expect(rulesOf(await apply(retired))).toEqual(['served-version-dropped']);
    expect(await approve('-f', fileOf(plane, retired))).toMatchObject({ code: 0, backups: [{ objects: 1 }] });
    expect(await apply(retired)).toMatchObject({ code: 0, applied: true, crds: [{ verdict: 'approved' }] });
    await must(kubectlApply([objectOf(retired, 'a', { spec: { size: 2 } })], '--server-side'));
    expect(await listObjects(plane, retired)).toMatchObject([{ spec: { size: 2 } }]);
  });
});

// One after the other, and last, because they change the guard.
describe('the webhook', () => {
  test('is asked about a delete with a dry run, which deletes nothing', async ({ expect }) => {
    const crd = await createCrd(plane, widgets());
    const result = await cliJson(plane, ['check', '--delete', crd.metadata.name]);
    expect(result).toMatchObject({ code: 0, crds: [{ verdict: 'allow', notes: [] }] });
    expect((await getCrd(plane, crd)).metadata.deletionTimestamp).toBeUndefined();
  });

  test('gives its own token to a user who cannot read its policy', async ({ expect }) => {
    const { crd, harmful } = await inUse();
    await plane.setPolicy({ approvals: { maxAge: '10m' } });
    const rules = [{ apiGroups: ['apiextensions.k8s.io', crd.spec.group], resources: ['*'], verbs: ['*'] }];
    const kubeconfig = await accountWith(plane, 'no-policy', rules);
    await must(cli(plane, ['approve', '-f', fileOf(plane, harmful), '--no-backup', '--yes'], { kubeconfig }));
    await must(kubectlApply([harmful]));
    expect(await fieldsOf(crd)).toEqual(['size']);
  });

  test.for(['check', 'approve'])(
    'lets exactly the change through whose waiver %s printed',
    async (name, { expect }) => {
      const all = [version('v1', object({ size: INTEGER, colour: TEXT, shape: TEXT }))];
      const crd = widgets([...all, version('v1beta1', FREE_FORM, { storage: false })]);
      const other = await inUse();
      await createCrd(plane, crd, [objectOf(crd, 'a', { spec: { size: 1, colour: 'red', shape: 'round' } })]);
      const wanted = withVersions(crd, COLOURED);
      const printed = await cli(plane, [name, '-f', fileOf(plane, wanted), '--print-waiver']);
      expect(printed).toMatchObject({ code: name === 'check' ? 1 : 0, stderr: expect.stringContaining('spec.shape') });
      expect((await getCrd(plane, crd)).metadata.annotations?.['crd-keeper/approve']).toBeUndefined();
      await plane.setPolicy(`apiVersion: crd-keeper/v1\n${printed.stdout.replace(/reason: .*/g, 'reason: Reviewed')}`);

      expect((await kubectlApply([withVersions(crd, SIZED)])).stderr).toMatch(/denied.*spec.colour.*\[fields-pruned\]/);
      expect((await kubectlApply([other.harmful])).stderr).toMatch(/denied.*\[fields-pruned\]/);
      expect((await plane.kubectl(['delete', 'crd', crd.metadata.name])).stderr).toContain('[objects-deleted]');
      const waived = { action: 'warn', waiver: { crds: [crd.metadata.name] } };
      expect(await check(wanted)).toMatchObject({ code: 0, crds: [{ findings: [waived, waived] }] });
      await must(kubectlApply([wanted]));
    },
  );

  test('in warn mode has apply say what it did, and how to undo it', async ({ expect }) => {
    const { crd, harmful } = await inUse();
    await plane.setPolicy({ mode: 'warn' });
    const args = ['apply', '-f', fileOf(plane, harmful), '--yes'];
    expect(await must(cli(plane, [...args, '--dry-run']))).toContain('would erase spec.colour');
    const stdout = await must(cli(plane, args));
    expect(stdout.match(/\w+ erase spec.colour/g)).toEqual(['will erase spec.colour']);
    expect(stdout).toContain(`crd-keeper undo ${crd.metadata.name} --snapshot `);
  });

  test("has approve follow an exception's own approvers", async ({ expect }) => {
    const [open, closed, foreign] = await Promise.all([inUse(), inUse(), inUse()]);
    const exception = ({ crd }, approvals) => ({ crds: [crd.metadata.name], approvals });
    const exceptions = [exception(open, { users: ['admin'] }), exception(closed, 'none')];
    await plane.setPolicy({ approvals: { users: ['alice'] }, exceptions });
    const approve = ({ harmful }) => cli(plane, ['approve', '-f', fileOf(plane, harmful), '--no-backup', '--yes']);
    expect(await Promise.all([open, closed, foreign].map(approve))).toMatchObject([
      { code: 0 },
      { code: 1, stdout: expect.stringContaining('The policy allows no approval here') },
      { code: 1, stdout: expect.stringContaining('admin is not an approver') },
    ]);
    await plane.setPolicy({});
  });

  test('that may not list the objects is exit 2, and can be approved', async ({ expect }) => {
    const crd = await createCrd(plane, widgets(COLOURED));
    const { name } = crd.metadata;
    await must(plane.kubectl(['delete', 'clusterrole', 'crd-keeper-objects']));

    const denied = {
      code: 2,
      crds: [{ verdict: 'deny', webhookDenial: expect.stringContaining('[check-incomplete]') }],
    };
    await expect.poll(() => cliJson(plane, ['check', '--delete', name])).toMatchObject(denied);
    expect(await apply(widgets(SIZED, { group: crd.spec.group }))).toMatchObject(denied);
    await must(cli(plane, ['approve', '--delete', name, '--no-backup', '--yes']));
    // It cannot take a snapshot either, and going without one takes a second approval.
    const { stderr } = await plane.kubectl(['delete', 'crd', name]);
    expect(stderr).toContain('To go ahead without a snapshot');
    await must(plane.kubectl(['annotate', 'crd', name, '--overwrite', stderr.match(/crd-keeper\/approve=\S+/)[0]]));
    await must(plane.kubectl(['delete', 'crd', name]));
  });
});
