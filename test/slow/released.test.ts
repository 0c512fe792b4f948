// The last release against this checkout: what it stored still opens, and either command line works with either server.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { installGuard, MAIN, startGuard } from '../../scripts/control-plane/guard.ts';
import { must, run, waitFor } from '../../scripts/control-plane/process.ts';
import { hasReleased, RELEASED_IS_MISSING, releasedFolder } from '../../scripts/released.ts';
import { accountWith, cliJson, fileOf, scratch } from '../support/cli.ts';
import {
  createCrd,
  createObject,
  getCrd,
  listObjects,
  mergePatch,
  objectPath,
  useControlPlane,
} from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { startRelay } from '../support/relay.ts';
import {
  approvalIn,
  deleteCrd,
  eventually,
  expectAdmitted,
  expectDenied,
  patchCrd,
  setVersions,
} from '../support/verdicts.ts';

const available = await hasReleased();
if (!available) console.warn(`Skipping the tests against the last release: ${RELEASED_IS_MISSING}`);

const STRING = { type: 'string' };
const WIDE = [version('v1', object({ kept: STRING, dropped: STRING }))];
const NARROW = [version('v1', object({ kept: STRING }))];
const storedAt = (storage) => ['v1', 'v2'].map((name) => version(name, FREE_FORM, { storage: name === storage }));

/** Has every key that the release knew. */
const POLICY = stringify({
  apiVersion: 'crd-keeper/v1',
  mode: 'enforce',
  servedVersions: 'in-use',
  protectEmpty: true,
  showObjectNames: true,
  rules: { 'objects-invalid': 'deny' },
  exceptions: [
    { crds: ['*.lenient.example.com'], users: ['admin'], groups: ['system:masters'], mode: 'warn' },
    { crds: ['*.private.example.com'], showObjectNames: false, rules: { 'fields-pruned': 'ignore' } },
  ],
  approvals: { maxAge: '2h', users: ['system:serviceaccount:default:*'], groups: ['system:masters'] },
});

describe.skipIf(!available)('the last release', () => {
  const plane = useControlPlane();
  const programs = { current: MAIN };
  const rig = {};
  /** By API group, a promise that holds up the server's scans after their first page. */
  const stalls = new Map();

  /** Applies the manifests, keeps the policy, and runs that program as the server. */
  async function serve(program, manifests) {
    await stopServing();
    const installed = await installGuard(plane, { manifests });
    await mergePatch(plane, '/api/v1/namespaces/crd-keeper/configmaps/crd-keeper-policy', {
      data: { 'policy.yaml': POLICY },
    });
    rig.relay = await startRelay(plane, installed.kubeconfig);
    rig.relay.before = (url) => url.includes('continue=') && stalls.get(url.split('/')[2]);
    const command = [process.execPath, programs[program]];
    rig.server = await startGuard(plane, installed, { command, kubeconfig: rig.relay.kubeconfig });
  }

  function stallScans(crd) {
    const stall = {};
    stalls.set(crd.spec.group, new Promise((resume) => Object.assign(stall, { resume })));
    return stall.resume;
  }

  const stopServing = () => Promise.all([rig.server?.stop(), rig.relay?.stop()]);

  async function withWidgets(versions, specs, options) {
    const crd = widgets(versions, options);
    await createCrd(
      plane,
      crd,
      specs.map((spec, i) => objectOf(crd, `w${i}`, { spec })),
    );
    return crd;
  }

  const tlsSecret = () => plane.api.json({ path: '/api/v1/namespaces/crd-keeper/secrets/crd-keeper-tls' });

  beforeAll(async () => {
    const folder = await releasedFolder();
    programs.released = join(folder, 'dist/main.js');
    await serve('released', await readFile(join(folder, 'manifests/install.yaml'), 'utf8'));
  });
  afterAll(stopServing);

  /** What a user of `program` does day to day, against whichever server is running. */
  function commandLineTests(program) {
    async function command(args, kubeconfig = plane.kubeconfig) {
      const { code, stdout, stderr } = await run(process.execPath, [
        programs[program],
        ...args,
        '-o',
        'json',
        '--kubeconfig',
        kubeconfig,
      ]);
      expect(stdout, stderr).not.toBe('');
      return { code, ...JSON.parse(stdout) };
    }

    test('a harmful update is denied, approved and applied', async () => {
      const crd = await withWidgets(WIDE, [{ dropped: 'x' }]);
      const file = fileOf(plane, withVersions(crd, NARROW));
      expect(await command(['apply', '-f', file, '--yes'])).toMatchObject({
        code: 1,
        crds: [{ verdict: 'deny', findings: [{ rule: 'fields-pruned', count: 1 }] }],
      });
      expect(await command(['approve', '-f', file, '--yes', '--to', scratch(plane)])).toMatchObject({
        code: 0,
        crds: [{ approved: true }],
      });
      expect(await command(['apply', '-f', file, '--yes'])).toMatchObject({ code: 0, crds: [{ verdict: 'approved' }] });
      expect((await getCrd(plane, crd)).spec.versions).toEqual(NARROW);
    });

    test("a denial that only the server foresees is shown, and approved with the server's token", async () => {
      // This account cannot read the policy, so it does not know that empty CRDs are protected.
      const crd = await withWidgets(WIDE, []);
      const kubeconfig = await accountWith(plane, `${program}-user`, [
        { apiGroups: ['apiextensions.k8s.io', crd.spec.group], resources: ['*'], verbs: ['*'] },
      ]);
      const target = ['--delete', crd.metadata.name];
      const checked = await command(['check', ...target], kubeconfig);
      expect(checked).toMatchObject({ code: 1, crds: [{ verdict: 'deny' }] });
      expect(String(checked.crds[0].webhookDenial)).toContain('[objects-deleted]');
      expect(await command(['approve', ...target, '--yes', '--no-backup'], kubeconfig)).toMatchObject({
        code: 0,
        crds: [{ approved: true }],
      });
      expect(await deleteCrd(plane, crd)).toMatchObject({ code: 0 });
    });

    test('"try again" is passed over by check, and waited out by apply', async () => {
      const crd = await withWidgets(WIDE, Array(70).fill({ kept: 'x' }));
      const file = fileOf(plane, withVersions(crd, NARROW));
      const resume = stallScans(crd);
      const seen = await startRelay(plane, plane.kubeconfig);
      try {
        const applying = command(['apply', '-f', file, '--yes'], seen.kubeconfig);
        expect(await command(['check', '-f', file])).toMatchObject({ code: 0, crds: [{ verdict: 'allow' }] });
        await waitFor('apply to be told to try again', async () =>
          seen.answers.some(({ method, code }) => method === 'PATCH' && code === 403),
        );
        resume();
        expect(await applying).toMatchObject({ code: 0, crds: [{ verdict: 'allow' }] });
        expect((await getCrd(plane, crd)).spec.versions).toEqual(NARROW);
      } finally {
        resume();
        seen.stop();
      }
    });

    test('a storage version is migrated and trimmed', async () => {
      const crd = await withWidgets(storedAt('v1'), [{}, {}]);
      expectAdmitted(await setVersions(plane, crd, storedAt('v2')));
      expect(await command(['migrate', crd.metadata.name, '--yes'])).toMatchObject({ code: 0 });
      expect((await getCrd(plane, crd)).status.storedVersions).toEqual(['v2']);
    });
  }

  describe.concurrent('serves the current command line', () => commandLineTests('current'));

  describe('is upgraded', () => {
    const stored = {};

    async function storeBackup() {
      const crd = widgets([version('v1', FREE_FORM, { subresources: { status: {} } })]);
      await createCrd(plane, crd);
      const owner = await createObject(
        plane,
        crd,
        objectOf(crd, 'owner', { spec: { text: 'größe ✓', list: [1, 2.5] } }),
      );
      const ownerReferences = [
        { apiVersion: owner.apiVersion, kind: owner.kind, name: 'owner', uid: owner.metadata.uid },
      ];
      await createObject(
        plane,
        crd,
        objectOf(crd, 'owned', { metadata: { ownerReferences, labels: { a: 'b' } }, spec: {} }),
      );
      await mergePatch(plane, `${objectPath(crd, owner)}/status`, { status: { phase: 'Ready' } });
      const folder = scratch(plane);
      const approve = [
        'approve',
        '--delete',
        crd.metadata.name,
        '--yes',
        '--to',
        folder,
        '--kubeconfig',
        plane.kubeconfig,
      ];
      await must(run(process.execPath, [programs.released, ...approve]));
      stored.backup = { crd, folder, objects: await listObjects(plane, crd) };
      await must(deleteCrd(plane, crd));
    }

    /** One token is set before the upgrade, and the other is only printed. */
    async function storeTokens() {
      const [deleted, updated] = await Promise.all([1, 2].map(() => withWidgets(WIDE, [{ dropped: 'x' }])));
      await must(plane.kubectl(approvalIn(expectDenied(await deleteCrd(plane, deleted)))));
      stored.tokens = {
        deleted,
        updated,
        printed: approvalIn(expectDenied(await setVersions(plane, updated, NARROW))),
      };
    }

    async function storeRecord() {
      stored.switched = await withWidgets(storedAt('v1'), [{}, {}]);
      expectAdmitted(await setVersions(plane, stored.switched, storedAt('v2')));
    }

    beforeAll(async () => {
      await Promise.all([storeBackup(), storeTokens(), storeRecord()]);
      stored.secret = await tlsSecret();
      await serve('current');
    });

    describe.concurrent('and what it stored still opens:', () => {
      test('a backup', async () => {
        const { crd, folder, objects } = stored.backup;
        expect(await cliJson(plane, ['restore', folder, '--yes'])).toMatchObject({
          code: 0,
          crds: [{ crdCreated: true, restored: 2, failures: [] }],
        });
        const content = ({ metadata: { name, labels, annotations }, spec, status }) => ({
          name,
          labels,
          annotations,
          spec,
          status,
        });
        const restored = await listObjects(plane, crd);
        expect(restored.map(content)).toEqual(objects.map(content));
        const [owned, owner] = restored;
        expect(owner.status).toEqual({ phase: 'Ready' });
        expect(owned.metadata.ownerReferences).toMatchObject([{ uid: owner.metadata.uid }]);
      });

      test('a policy', async () => {
        const [lenient, unnamed, empty] = await Promise.all([
          withWidgets(WIDE, [{}], { group: 'a.lenient.example.com' }),
          withWidgets(WIDE, [{ dropped: 'x' }], { group: 'a.private.example.com' }),
          withWidgets(WIDE, []),
        ]);
        expect(await rig.server.metrics()).toMatch(/^crd_keeper_policy_valid 1$/m);
        expectAdmitted(await deleteCrd(plane, lenient, '--dry-run=server'), 'objects-deleted');
        expect(expectDenied(await deleteCrd(plane, unnamed), 'objects-deleted')).not.toContain('default/w0');
        expectAdmitted(await setVersions(plane, unnamed, NARROW));
        expectDenied(await deleteCrd(plane, empty), 'objects-deleted');
      });

      test('approval tokens', async () => {
        const { deleted, updated, printed } = stored.tokens;
        expectAdmitted(await deleteCrd(plane, deleted), 'objects-deleted');
        expectDenied(await setVersions(plane, updated, NARROW), 'fields-pruned');
        await must(plane.kubectl(printed));
        expectAdmitted(await setVersions(plane, updated, NARROW), 'fields-pruned');
      });

      test('a storage record', async () => {
        const crd = stored.switched;
        const trim = () => patchCrd(plane, crd, { status: { storedVersions: ['v2'] } }, '--subresource=status');
        const rewrite = (name) => mergePatch(plane, objectPath(crd, objectOf(crd, name)), { spec: { edited: true } });
        expect(JSON.parse((await getCrd(plane, crd)).metadata.annotations['crd-keeper/storage-record']).format).toBe(1);
        await rewrite('w0');
        expect(expectDenied(await trim(), 'objects-unmigrated')).toContain('1 Widget (default/w1)');
        await rewrite('w1');
        expectAdmitted(await trim());
      });

      test('the TLS Secret', async () => {
        // The API server has called the new server by now, so that serves a certificate from this Secret's CA.
        expect(Object.keys(stored.secret.data).sort()).toEqual(['ca.crt', 'ca.key', 'tls.crt', 'tls.key']);
        expect((await tlsSecret()).data).toEqual(stored.secret.data);
        const { webhooks } = await plane.api.json({
          path: '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/crd-keeper',
        });
        expect(new Set(webhooks.map(({ clientConfig }) => clientConfig.caBundle))).toEqual(
          new Set([stored.secret.data['ca.crt']]),
        );
      });
    });

    describe.concurrent('and its command line works with the current server', () => {
      commandLineTests('released');

      test('an approval that has been used is replaced by a new one', async () => {
        const crd = await withWidgets(WIDE, [{ dropped: 'x' }]);
        const flags = ['-f', fileOf(plane, withVersions(crd, NARROW)), '--yes', '--kubeconfig', plane.kubeconfig];
        const released = (...args) => run(process.execPath, [programs.released, ...args, ...flags]);
        await must(released('approve', '--no-backup'));
        await must(released('apply'));
        await must(setVersions(plane, crd, WIDE));
        await eventually(
          async () => (await listObjects(plane, crd))[0].spec,
          (it) => it.toEqual({ dropped: 'x' }),
        );
        expect((await released('apply')).code).toBe(1);
        await must(released('approve', '--no-backup'));
        await must(released('apply'));
        expect((await getCrd(plane, crd)).spec.versions).toEqual(NARROW);
      });
    });
  });
});
