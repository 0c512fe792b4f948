import { readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { beforeAll, describe, test } from 'vitest';
import { parse } from 'yaml';
import { helmBinary, kubernetesBinary } from '../../scripts/control-plane/binaries.ts';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { must, run } from '../../scripts/control-plane/process.ts';
import { accountWith, cli, cliJson, fileOf, offline, scratch } from '../support/cli.ts';
import { createCrd, getCrd, listObjects } from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { chartOf, folderOf, withPrograms, writeFiles } from '../support/folders.ts';
import { useGuard } from '../support/guard.ts';

/** The first block of this language in a section of docs/ci.md. */
function blockOf(title, language) {
  const section = readFileSync('docs/ci.md', 'utf8').split(`\n## ${title}\n`)[1];
  return section.match(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 's'))[1];
}

const plane = useGuard({ values: { ...parse(blockOf('A GitOps repository', 'yaml')), rbac: { apiGroups: [] } } });

const TEXT = { type: 'string' };
const SIZED = [version('v1', object({ size: TEXT }))];
const COLOURED = [version('v1', object({ size: TEXT, colour: TEXT }))];
const withSpec = (crd, spec) => ({ ...crd, spec: { ...crd.spec, ...spec } });
const check = (crd, ...flags) => cliJson(plane, ['check', '-f', fileOf(plane, crd), ...flags]);

async function inUse() {
  const crd = widgets(COLOURED);
  await createCrd(plane, crd, [objectOf(crd, 'a', { spec: { colour: 'red' } })]);
  return crd;
}

describe.concurrent('the recipes of docs/ci.md', () => {
  const tools = {};
  beforeAll(async () => {
    const bin = scratch(plane);
    symlinkSync(MAIN, join(bin, 'crd-keeper'));
    tools.env = withPrograms(plane, join(bin, 'crd-keeper'), process.execPath).env;
    await must(plane.kubectl(['create', 'serviceaccount', 'ci']));
    tools.ci = await plane.kubeconfigFor({ token: (await must(plane.kubectl(['create', 'token', 'ci']))).trim() });
  });

  /** Runs a recipe in a new repository, where a branch has changed the files from `before` to `after`. */
  async function runRecipe(title, before, after, kubeconfig) {
    const cwd = writeFiles(join(scratch(plane), 'repository'), { 'README.md': 'Ours.', ...before });
    const env = { ...tools.env, GIT_CONFIG_GLOBAL: '/dev/null', ...(kubeconfig && { KUBECONFIG: kubeconfig }) };
    const shell = (script) => run('sh', ['-ec', script], { cwd, env });
    const commit =
      'git add -A && git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change';
    await must(shell(`git init -q && ${commit} && git tag v1.0.0 && git update-ref refs/remotes/origin/main HEAD`));
    for (const file of Object.keys(before)) rmSync(join(cwd, file.split('/')[0]), { recursive: true, force: true });
    writeFiles(cwd, after);
    await must(shell(commit));
    return { cwd, ...(await shell(blockOf(title, 'sh'))) };
  }
  const gitOps = (before, after, kubeconfig = tools.ci) => runRecipe('A GitOps repository', before, after, kubeconfig);
  const FILE = 'clusters/prod/crd.yaml';

  test('for GitOps fails on a lost field or a removed CRD, with the read-only role', async ({ expect }) => {
    const crd = await inUse();
    // The role follows the cluster's CRDs.
    const mayList = ['auth', 'can-i', 'list', crd.metadata.name, '--as=system:serviceaccount:default:ci'];
    await expect.poll(async () => (await plane.kubectl(mayList)).code).toBe(0);
    const [pruned, removed] = await Promise.all([
      gitOps({ [FILE]: crd }, { [FILE]: withVersions(crd, SIZED) }),
      gitOps({ [FILE]: crd }, {}),
    ]);
    expect(pruned.stdout).toMatch(/^::error file=clusters\/prod\/crd.yaml,line=\d+,.*spec.colour.*\[fields-pruned\]/m);
    expect(removed.stdout).toMatch(/^::error .*1 Widget \(default\/a\).*\[objects-deleted\]/m);
    expect([pruned.code, removed.code]).toEqual([1, 1]);
    expect(await listObjects(plane, crd)).toHaveLength(1);
  });

  test("the read-only role is enough for the administrator's findings on every kind of change", async ({ expect }) => {
    const crd = widgets([...COLOURED, version('v2', object({ size: TEXT, colour: TEXT }), { storage: false })]);
    const [v1, v2] = crd.spec.versions;
    await createCrd(plane, crd, [objectOf(crd, 'a', { at: 'v2', spec: { colour: 'red' } })]);
    const clientConfig = { service: { namespace: 'default', name: 'missing' } };
    const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
    const changes = {
      'served-version-dropped': ['-f', fileOf(plane, withVersions(crd, [v1, { ...v2, served: false }]))],
      'fields-pruned': ['-f', fileOf(plane, withVersions(crd, [...SIZED, v2]))],
      'conversion-unreachable': ['-f', fileOf(plane, withSpec(crd, { conversion }))],
      'objects-deleted': ['--delete', crd.metadata.name],
    };
    const outcome = async (args) => {
      const { code, policy, crds } = await cliJson(plane, ['check', ...args, '--require-policy']);
      return { code, policy, complete: crds[0].complete, findings: crds[0].findings };
    };
    const asCi = '--as=system:serviceaccount:default:ci';
    await expect.poll(async () => (await plane.kubectl(['get', crd.metadata.name, asCi])).code).toBe(0);
    for (const [rule, args] of Object.entries(changes)) {
      const [ours, administrators] = await Promise.all([outcome([...args, asCi]), outcome(args)]);
      expect(ours).toEqual(administrators);
      expect(ours).toMatchObject({ complete: true, findings: [{ rule }] });
    }
    const { crds } = await cliJson(plane, ['check', ...changes['objects-deleted'], asCi]);
    expect(crds[0].notes).toContainEqual(expect.stringContaining('dependents may have been missed'));
  });

  test('for GitOps passes a first CRD, and a repository without any', async ({ expect }) => {
    const [first, none] = await Promise.all([gitOps({}, { [FILE]: widgets() }), gitOps({}, {})]);
    expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining('1 CRD checked: 1 allowed.') });
    expect(none).toMatchObject({ code: 0, stdout: expect.stringContaining('There is no CRD to check.') });
  });

  test('for GitOps is exit 2 if the policy cannot be read', async ({ expect }) => {
    const rules = [{ apiGroups: ['apiextensions.k8s.io'], resources: ['*'], verbs: ['get', 'list'] }];
    const result = await gitOps({}, { [FILE]: widgets() }, await accountWith(plane, 'no-policy', rules));
    expect(result).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/policy is required, but .* may not be read/),
    });
  });

  test("for an API's authors fails on a risky change or a removed CRD, with no cluster", async ({ expect }) => {
    const [kept, removed] = [widgets(COLOURED), widgets()];
    const released = { 'config/crd/bases/a.yaml': kept, 'config/crd/bases/b.yaml': removed };
    const rulesAfter = async (files) => {
      const { code, cwd } = await runRecipe("An API's authors", released, files);
      const { runs } = JSON.parse(readFileSync(join(cwd, 'crd-keeper.sarif'), 'utf8'));
      return [code, ...runs[0].results.map(({ ruleId }) => ruleId)];
    };
    expect(await rulesAfter(released)).toEqual([0]);
    const breaking = { 'config/crd/bases/a.yaml': withVersions(kept, SIZED) };
    expect(await rulesAfter(breaking)).toEqual([1, 'fields-pruned', 'objects-deleted']);
  });
});

test('under --strict, removing a CRD is a finding even if it is already being deleted here', async ({ expect }) => {
  const crd = widgets(SIZED, { metadata: { finalizers: ['example.com/hold'] } });
  await createCrd(plane, crd);
  const remove = () => plane.kubectl(['delete', 'crd', crd.metadata.name, '--wait=false']);
  await expect.poll(remove).toMatchObject({ code: 0 });
  const args = ['check', '-f', scratch(plane), '--base', fileOf(plane, crd)];
  expect(await cliJson(plane, args)).toMatchObject({ code: 0 });
  const findings = [{ rule: 'objects-deleted' }];
  expect(await cliJson(plane, [...args, '--strict'])).toMatchObject({ code: 1, crds: [{ findings }] });
});

describe.concurrent('a kustomization', () => {
  const COLOUR = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/colour';
  const withKubectl = async () => withPrograms(plane, await kubernetesBinary('kubectl'));

  test('is rendered with -k as kubectl renders it, and -f says that it is not', async ({ expect }) => {
    const crd = await inUse();
    const patch = JSON.stringify([{ op: 'remove', path: COLOUR }]);
    const patches = [{ target: { kind: 'CustomResourceDefinition' }, patch }];
    const overlay = folderOf(plane, { 'crd.yaml': crd, 'kustomization.yaml': { resources: ['crd.yaml'], patches } });
    const theirs = async () => (await plane.kubectl(['apply', '-k', overlay, '--dry-run=server'])).stderr;
    await expect.poll(theirs).toContain('[fields-pruned]');

    const position = { file: join(overlay, 'kustomization.yaml') };
    expect(await cliJson(plane, ['check', '-k', overlay], await withKubectl())).toMatchObject({
      code: 1,
      crds: [{ findings: [{ rule: 'fields-pruned', path: 'spec.colour', position }] }],
    });
    expect(await cliJson(plane, ['check', '-f', overlay])).toMatchObject({
      crds: [{ unchanged: true }],
      notes: [expect.stringContaining(`the kustomization in ${overlay} was not rendered`)],
    });
  });

  test('that no longer lists a CRD deletes it, though the file is still there', async ({ expect }) => {
    const files = { 'used.yaml': await inUse(), 'new.yaml': widgets() };
    const listing = (...resources) => folderOf(plane, { ...files, 'kustomization.yaml': { resources } });
    const args = ['check', '-k', listing('new.yaml'), '--base', listing('new.yaml', 'used.yaml')];
    expect(await cliJson(plane, args, await withKubectl())).toMatchObject({
      code: 1,
      crds: [{ operation: 'create' }, { operation: 'delete', verdict: 'deny' }],
    });
  });

  test('is rendered for --from too, so that dropping its patch is seen', async ({ expect }) => {
    const crd = widgets(SIZED);
    const patch = JSON.stringify([{ op: 'add', path: COLOUR, value: TEXT }]);
    const overlay = (...patches) =>
      folderOf(plane, { 'crd.yaml': crd, 'kustomization.yaml': { resources: ['crd.yaml'], patches } });
    const old = overlay({ target: { kind: 'CustomResourceDefinition' }, patch });
    const result = await offline(['check', '-k', overlay(), '--from', old, '--strict'], await withKubectl());
    expect(result).toMatchObject({ code: 1, stdout: expect.stringMatching(/spec.colour .*\[fields-pruned\]/) });
  });

  test('that cannot be rendered is exit 2', async ({ expect }) => {
    const broken = folderOf(plane, { 'kustomization.yaml': { resources: ['missing.yaml'] } });
    const failed = await offline(['check', '-k', broken], await withKubectl());
    expect(failed).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/kubectl kustomize failed: .*missing.yaml/),
    });
    const bare = await offline(['check', '-k', broken], { env: { PATH: broken } });
    expect(bare).toMatchObject({ code: 2, stderr: expect.stringContaining('needs kubectl or kustomize') });
  });
});

describe.concurrent('what the API server refuses late', () => {
  const named = (crd, names) => withSpec(crd, { names: { ...crd.spec.names, ...names } });
  const gadgets = (holder, names) => ({
    ...named(holder, { plural: 'gadgets', kind: 'Gadget', shortNames: undefined, ...names }),
    metadata: { name: `gadgets.${holder.spec.group}` },
  });

  test.for([
    ["another CRD's short name", (holder) => gadgets(holder, { shortNames: ['taken'] }), 'refused'],
    ["another CRD's singular", (holder) => gadgets(holder, { shortNames: ['widget'] }), 'refused'],
    ["another CRD's kind", (holder) => gadgets(holder, { kind: 'Widget', singular: 'gadget' }), 'refused'],
    ['its own name, as a new short name', (holder) => named(holder, { shortNames: ['widgets'] }), 'refused'],
    ['its own name, as a short name from the start', (holder) => gadgets(holder, { shortNames: ['gadget'] }), 'warn'],
  ])('%s', async ([, change, verdict], { expect }) => {
    const holder = named(widgets(), { shortNames: ['taken'] });
    await createCrd(plane, holder);
    const crd = change(holder);
    expect(await check(crd)).toMatchObject({ code: verdict === 'refused' ? 1 : 0, crds: [{ verdict }] });

    await must(plane.kubectl(['apply', '-f', fileOf(plane, crd)]));
    const accepted = async () =>
      (await getCrd(plane, crd)).status.conditions?.find(({ type }) => type === 'NamesAccepted');
    await expect.poll(accepted).toMatchObject({ status: verdict === 'refused' ? 'False' : 'True' });
  });

  const certificate = btoa(rootCertificates[0]);
  test.for([
    ['a placeholder over a certificate', certificate, 'Cg=='],
    ['a placeholder over none', undefined, 'Cg=='],
    ['text that is not base64', certificate, 'CA_BUNDLE'],
    ['a placeholder over itself', 'Cg==', 'Cg=='],
    ['another certificate', certificate, btoa(rootCertificates[1])],
  ])('a caBundle: %s', async ([, current, next], { expect }) => {
    const crd = widgets();
    const withBundle = (caBundle) => {
      const webhook = { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1:1/', caBundle } };
      return withSpec(crd, { conversion: { strategy: 'Webhook', webhook } });
    };
    if (current === 'Cg==') await must(plane.kubectl(['create', '-f', fileOf(plane, withBundle(current))]));
    else await createCrd(plane, withBundle(current));

    const theirs = await plane.kubectl(['apply', '-f', fileOf(plane, withBundle(next)), '--dry-run=server']);
    const [{ warnings }] = (await check(withBundle(next))).crds;
    expect(warnings.some((warning) => warning.includes('kubectl would be refused'))).toBe(theirs.code !== 0);
    if (theirs.code !== 0) expect((await check(withBundle(next), '--strict')).code).toBe(1);
  });
});

describe.concurrent('what only the command line can see', () => {
  const V2 = version('v2');
  const BOTH = [version('v1', FREE_FORM, { storage: false }), V2];
  const UNSERVED = [version('v1', FREE_FORM, { storage: false, served: false }), V2];
  const policyFile = (policy) => fileOf(plane, { apiVersion: 'crd-keeper/v1', ...policy });
  const childOf = (name, { apiVersion, kind, metadata }) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }] },
  });

  /** On a busy machine even a scan of one object can outlast a request. */
  async function helm(major, ...args) {
    const result = await plane.helm(major, args);
    return result.stderr.includes('try again') ? helm(major, ...args) : must(Promise.resolve(result));
  }

  test('a version that a Helm release holds cannot go, until the release has moved on', async ({ expect }) => {
    const crd = widgets(BOTH);
    await createCrd(plane, crd);
    const holding = (at) => chartOf(plane, { 'templates/a.yaml': objectOf(crd, 'a', { at, spec: {} }) });
    await helm(3, 'install', 'holder', holding('v1'));
    const file = fileOf(plane, withVersions(crd, UNSERVED));
    const command = (...args) => cliJson(plane, [...args, '-f', file], { cwd: scratch(plane) });

    const results = await Promise.all([
      command('check'),
      command('check', '--policy', policyFile({ servedVersions: 'in-use' })),
      command('apply', '--yes'),
      command('approve', '--yes'),
    ]);
    for (const { code, crds } of results) {
      expect([code, crds[0].verdict, crds[0].approvalToken]).toEqual([1, 'deny', undefined]);
      expect(crds[0].findings[0]).toMatchObject({ action: 'deny', version: 'v1', release: 'default/holder' });
      expect(crds[0].advice[0].text).toContain('First upgrade Helm release default/holder');
      expect(JSON.stringify(crds[0].advice)).not.toContain('kubectl annotate');
    }
    expect((await getCrd(plane, crd)).metadata.annotations?.['crd-keeper/approve']).toBeUndefined();
    expect(await command('approve', '--print-waiver')).toMatchObject({
      code: 1,
      waivers: [],
      notes: [`no waiver lets ${crd.metadata.name} through`],
    });
    const lax = await command('check', '--policy', policyFile({ mode: 'warn' }));
    expect(lax).toMatchObject({ code: 0, crds: [{ findings: [{ action: 'warn', release: 'default/holder' }, {}] }] });

    await helm(3, 'upgrade', 'holder', holding('v2'));
    expect(await command('approve', '--yes')).toMatchObject({ code: 0 });
    expect(await command('apply', '--yes')).toMatchObject({ code: 0, applied: true });
    await helm(3, 'uninstall', 'holder');
  });

  test.for([3, 4])("but the release's own upgrade may drop it, with Helm %i", async (major, { expect }) => {
    const crd = widgets(BOTH);
    const release = `own${major}`;
    const chart = (versions, at) =>
      chartOf(plane, {
        'templates/crd.yaml': withVersions(crd, versions),
        ...(at && { 'templates/a.yaml': objectOf(crd, 'a', { at, spec: {} }) }),
      });
    await helm(major, 'install', release, chart(BOTH), '--wait');
    await helm(major, 'upgrade', release, chart(BOTH, 'v1'));
    const options = withPrograms(plane, await helmBinary(major));
    const command = (name, at, ...flags) =>
      cliJson(plane, [name, '--chart', chart(UNSERVED, at), '--yes', ...flags], options);

    expect(await command('approve', 'v1', '--no-backup')).toMatchObject({ code: 1 });
    const approved = await command('approve', 'v2', '--no-backup');
    expect(approved).toMatchObject({ code: 0, crds: [{ approved: true }] });
    expect(approved.crds[0].advice[0].text).toContain('Make this change with "helm upgrade"');
    // Applying the CRD ahead of the upgrade would strand the release, approved or not.
    expect(await command('apply', 'v2')).toMatchObject({ code: 1, applied: false });
    await helm(major, 'upgrade', release, chart(UNSERVED, 'v2'));
    await helm(major, 'upgrade', release, chart(UNSERVED, 'v2'));
  });

  test('children whose owner references use that version are named', async ({ expect }) => {
    const crd = widgets(BOTH);
    await createCrd(plane, crd, [objectOf(crd, 'a')]);
    const [[old], [current]] = await Promise.all(['v1', 'v2'].map((at) => listObjects(plane, crd, at)));
    await must(plane.kubectl(['create', '-f', fileOf(plane, childOf('at-v1', old), childOf('at-v2', current))]));
    const { code, crds } = await check(
      withVersions(crd, UNSERVED),
      '--policy',
      policyFile({ servedVersions: 'in-use' }),
    );
    expect([code, crds[0].verdict]).toEqual([0, 'warn']);
    expect(crds[0].findings[0]).toMatchObject({
      samples: ['ConfigMap default/at-v1'],
      message: expect.stringContaining('would never be garbage-collected'),
    });
  });

  test('the dependents of a delete are counted by kind', async ({ expect }) => {
    const crd = await inUse();
    const [owner] = await listObjects(plane, crd);
    await must(plane.kubectl(['create', '-f', fileOf(plane, childOf('one', owner), childOf('two', owner))]));
    const { crds } = await cliJson(plane, ['check', '--delete', crd.metadata.name]);
    expect(crds[0].dependents).toMatchObject({ total: 2, kinds: [{ kind: 'ConfigMap', count: 2 }] });
    const { stdout } = await cli(plane, ['approve', '--delete', crd.metadata.name, '--dry-run']);
    expect(stdout).toContain('no copy holds these dependents: 2 ConfigMaps');
  });
});
