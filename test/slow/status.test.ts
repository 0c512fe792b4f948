import { readFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { startGuard } from '../../scripts/control-plane/guard.ts';
import { freePort, must, waitFor } from '../../scripts/control-plane/process.ts';
import { ifFound } from '../../src/client/errors.ts';
import { collectionPath } from '../../src/client/paths.ts';
import { accountWith, cli, cliJson, fileOf, scratch } from '../support/cli.ts';
import { createCrd, createObject, getCrd } from '../support/cluster.ts';
import { startConverter } from '../support/converter.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { operatorRelease } from '../support/operator-chart.ts';
import { post, reviewOf } from '../support/reviews.ts';
import { AS_FLUX, FLUX, fluxApply, fluxTries, inUse, recordOf, statusWith } from '../support/status.ts';
import { approvalIn, deleteCrd, eventsOn, eventually, expectDenied, setVersions } from '../support/verdicts.ts';

const plane = useGuard();
const findingsOn = async (name) => (await cliJson(plane, ['audit', '--crd', name])).findings;

describe('under the default policy', () => {
  test.concurrent("a person's dry runs, the audit's probe and two tries of a controller set nothing off", async () => {
    const { crd, name, harmful } = await inUse(plane);
    for (let i = 0; i < 3; i++) {
      expectDenied(await deleteCrd(plane, crd, '--dry-run=server'));
      await cli(plane, ['status', name, ...AS_FLUX]);
    }
    await fluxTries(plane, harmful, 2);
    await statusWith(plane, name, { denied: [{ user: FLUX, count: 2, stuck: false }] });
    expect([await findingsOn(name), await eventsOn(plane, crd)]).toEqual([[], []]);
    expect(await recordOf(plane)).not.toContain('approvals.maxAge');
  });

  test.concurrent('a sync is no longer stuck once its dry run passes', async () => {
    const { name, harmful } = await inUse(plane);
    await fluxTries(plane, harmful, 3);
    await statusWith(plane, name, { denied: [{ stuck: true }] });
    await must(plane.kubectl(['delete', name, '--all']));
    await must(fluxApply(plane, harmful, '--dry-run=server'));
    await statusWith(plane, name, { denied: [], losses: [] });
  });

  test.concurrent("a person's denied delete is shown, is no finding, and is not waived with a stuck update", async () => {
    const { crd, name, harmful } = await inUse(plane);
    await fluxTries(plane, harmful, 3);
    expect(expectDenied(await deleteCrd(plane, crd))).not.toContain('waiver');
    await statusWith(plane, name, { denied: [{ stuck: true }, { operation: 'delete', user: 'admin', stuck: false }] });
    expect(await findingsOn(name)).toMatchObject([{ id: 'sync-stuck' }]);
    expect(await must(cli(plane, ['status', name]))).toContain(`crd-keeper check --delete ${name}\n`);
    const { waivers } = parse(await must(cli(plane, ['status', name, '--print-waiver'])));
    expect(waivers).toMatchObject([{ crds: [name], rules: ['fields-pruned'], paths: ['spec.colour'] }]);
  });

  test.concurrent('an approval with a full stop is refused, and the loss of a deleted CRD is found', async () => {
    const { crd, name } = await inUse(plane);
    const approval = approvalIn(expectDenied(await deleteCrd(plane, crd)));
    const stopped = await plane.kubectl([...approval.slice(0, -1), `${approval.at(-1)}.`]);
    expect(expectDenied(stopped, 'approval-refused')).toContain('full stop');
    await must(plane.kubectl(approval));
    await statusWith(plane, name, { approvals: [{ crd: name }], denied: [{ operation: 'delete' }] });
    await must(deleteCrd(plane, crd));
    await waitFor('the CRD to go', async () => !(await ifFound(getCrd(plane, crd))));
    await statusWith(plane, name, { denied: [], losses: [{ operation: 'delete', user: 'admin', objects: 1 }] });
    expect(await findingsOn(name)).toMatchObject([{ id: 'recent-loss', crd: name }]);
  });

  test.concurrent("one caller's losses are one incident, which the printed command takes back whole", async () => {
    const subjects = await Promise.all(
      ['a', 'b'].map((part) => inUse(plane, { group: `${part}.incident.example.com` })),
    );
    for (const { crd } of subjects) {
      await must(plane.kubectl(approvalIn(expectDenied(await deleteCrd(plane, crd, '--dry-run=server')))));
      await must(deleteCrd(plane, crd));
    }
    const pattern = '*.incident.example.com';
    await statusWith(plane, pattern, { losses: [{}, {}], holds: [{ keeps: 'dependents' }, { keeps: 'dependents' }] });
    const commands = (await must(cli(plane, ['status', pattern]))).match(/(?<=crd-keeper )undo .*/g);
    expect(commands).toEqual([`undo ${subjects[0].name} ${subjects[1].name}`]);
    await must(cli(plane, [...commands[0].split(' '), '--yes', '--to', scratch(plane)]));
    await statusWith(plane, pattern, { losses: [], holds: [] });
  });

  test.concurrent('a changed default, of which the policy only warns, is in the status and is no finding', async () => {
    const sized = (size) => [version('v1', object({ size: { type: 'integer', default: size } }))];
    const crd = widgets(sized(undefined));
    await createCrd(plane, crd, [objectOf(crd, 'a', { spec: {} })]);
    await must(setVersions(plane, crd, sized(2)));
    await statusWith(plane, crd.metadata.name, { losses: [{ rules: ['default-changed'], objects: 1 }] });
    expect(await findingsOn(crd.metadata.name)).toEqual([]);
  });

  test.concurrent.for([3, 4])('Helm %i prints the advice once, and the audit was green before', async (major) => {
    const crds = [widgets(), widgets(), widgets()];
    const release = operatorRelease(plane, major);
    await must(release.install('1', { templated: crds }));
    for (const crd of crds) await waitFor('an object', () => createObject(plane, crd, objectOf(crd, 'a')));
    const names = crds.map(({ metadata }) => metadata.name).join();
    expect(await findingsOn(names)).toEqual([]);
    const { stderr } = await release.helm('uninstall');
    const times = (words) => stderr.split(words).length - 1;
    expect(['would destroy', 'kubectl annotate', 'helm keep', 'helm rollback'].map(times)).toEqual([3, 3, 1, 1]);
    expect((await findingsOn(names)).map(({ id }) => id)).toEqual(Array(3).fill('helm-would-delete'));
  });

  test.concurrent('the audit shows Flux as an owner', async () => {
    const labels = {
      'kustomize.toolkit.fluxcd.io/name': 'crds',
      'kustomize.toolkit.fluxcd.io/namespace': 'flux-system',
    };
    const { name } = await inUse(plane, { metadata: { labels } });
    expect(await must(cli(plane, ['audit', '--crd', name]))).toContain(' flux:Kustomization/flux-system/crds ');
  });

  test.concurrent('the audit finds a bound that Kubernetes 1.36 will not take, and leaves one that fits', async () => {
    const bounded = (format) => ({ type: 'integer', format, maximum: 4294967295 });
    const crd = await createCrd(
      plane,
      widgets([version('v1', object({ asn: bounded('int32'), id: bounded('int64') }))]),
    );
    const message = 'from Kubernetes 1.36 on, every value is invalid in spec.asn at v1 (its maximum is no int32)';
    expect(await findingsOn(crd.metadata.name)).toMatchObject([{ id: 'bound-unfit', message }]);
  });

  test.concurrent('the audit finds a dead conversion webhook behind a warm watch cache', async () => {
    const converter = await startConverter();
    const versions = [version('v1'), version('v2', FREE_FORM, { storage: false })];
    const crd = widgets(versions, { conversion: converter.conversion });
    await createCrd(plane, crd, [objectOf(crd, 'a')]);
    const cached = () => plane.api.json({ path: collectionPath(crd, 'v2'), query: { resourceVersion: '0' } });
    await waitFor('the cache', async () => (await cached()).items.length === 1);
    expect(await findingsOn(crd.metadata.name)).toEqual([]);
    converter.stop();
    expect(await findingsOn(crd.metadata.name)).toMatchObject([{ id: 'conversion-webhook-down' }]);
  });

  test.concurrent('--contexts folds equal results, and names a cluster that cannot be reached', async () => {
    const { name, harmful } = await inUse(plane);
    await fluxTries(plane, harmful, 3);
    await statusWith(plane, name, { denied: [{ stuck: true }] });
    const config = parse(readFileSync(plane.kubeconfig, 'utf8'));
    const [{ context }] = config.contexts;
    const dead = { name: 'dead', cluster: { server: `https://127.0.0.1:${await freePort()}` } };
    const contexts = [
      ...['prod-a', 'prod-b', 'other'].map((one) => ({ name: one, context })),
      { name: 'prod-dead', context: { ...context, cluster: 'dead' } },
    ];
    const options = { kubeconfig: fileOf(plane, { ...config, clusters: [...config.clusters, dead], contexts }) };

    expect(await cliJson(plane, ['audit', '--crd', name, '--contexts', 'prod-*'], options)).toMatchObject({
      code: 2,
      clusters: [{ context: 'prod-a', crds: [{ crd: name }] }, { context: 'prod-b' }, { error: expect.any(String) }],
      findings: [{ id: 'sync-stuck', contexts: ['prod-a', 'prod-b'] }],
    });
    for (const args of [['audit', '--crd'], ['status']]) {
      const { code, stdout } = await cli(plane, [...args, name, '--contexts', 'prod-*'], options);
      expect([code, stdout.split(FLUX).length - 1]).toEqual([2, 1]);
      expect(stdout).toMatch(/^prod-a +guarding .*^prod-dead +failed.*^prod-dead: cannot reach/ms);
      expect(stdout).toMatch(/for context in prod-a prod-b; do crd-keeper status .* --context "\$context"; done/);
    }
    const waiver = await must(
      cli(plane, ['status', name, '--contexts', '*-a', '--contexts=*-b', '--print-waiver'], options),
    );
    expect(parse(waiver).waivers).toHaveLength(1);
    const one = await must(cli(plane, ['status', name, '--context', 'other'], options));
    expect(one).toMatch(/^other: crd-keeper is guarding.*--print-waiver --context other$/ms);
  });

  test.concurrent('without the right to read the record, status is incomplete and the audit says so', async () => {
    const { name } = await inUse(plane);
    const apiGroups = ['apiextensions.k8s.io', 'admissionregistration.k8s.io', name.replace('widgets.', '')];
    const options = {
      kubeconfig: await accountWith(plane, 'reader', [{ apiGroups, resources: ['*'], verbs: ['list'] }]),
    };
    expect(await cliJson(plane, ['status'], options)).toMatchObject({ code: 2, serverState: 'untested' });
    const { code, notes } = await cliJson(plane, ['audit', '--crd', name], options);
    expect([code, notes]).toEqual([
      0,
      expect.arrayContaining([expect.stringContaining('a stuck sync would not be seen')]),
    ]);
  });
});

describe('the record', () => {
  const running = {};
  afterAll(() => running.second?.stop());

  test('adds up what two replicas denied', async () => {
    running.second = await startGuard(plane, plane.installed, { port: await freePort() });
    const { crd, name } = await inUse(plane);
    const review = reviewOf(await getCrd(plane, crd), null, { dryRun: true, userInfo: { username: FLUX } });
    await Promise.all([plane.guard, running.second].flatMap((guard) => [post(guard, review), post(guard, review)]));
    await statusWith(plane, name, { denied: [{ count: 4, stuck: true }] });
  });

  test('that is damaged is named, and starts afresh with the next denial', async () => {
    const { crd, name } = await inUse(plane);
    await must(
      plane.kubectl([
        'patch',
        'cm',
        'crd-keeper-decisions',
        '-n',
        'crd-keeper',
        '-p',
        '{"data":{"decisions.json":"[1"}}',
      ]),
    );
    await statusWith(plane, name, { code: 2, gaps: [{ message: expect.stringContaining('is damaged') }] });
    expectDenied(await deleteCrd(plane, crd));
    await statusWith(plane, name, { code: 0, denied: [{}] });
  });

  test('shows what warn mode would have denied, and a loss that has no snapshot', async () => {
    await plane.setPolicy({ mode: 'warn', snapshots: 'never' });
    const { name, harmful } = await inUse(plane);
    await must(fluxApply(plane, harmful));
    const wouldDeny = [{ user: FLUX, rules: ['fields-pruned'] }];
    await statusWith(plane, name, { mode: 'warn', denied: [], wouldDeny, losses: [{ crd: name }] });
    expect(await findingsOn(name)).toMatchObject([
      { id: 'recent-loss', message: expect.stringContaining('no snapshot') },
    ]);
  });
});

test('a waiver with its placeholder lifts nothing and is reported, and the rest of the policy holds', async () => {
  await plane.setPolicy({});
  const { name, harmful } = await inUse(plane);
  await fluxTries(plane, harmful, 1);
  await statusWith(plane, name, { denied: [{}] });
  const waiver = await must(cli(plane, ['status', name, '--print-waiver']));
  await plane.setPolicy(`apiVersion: crd-keeper/v1\nshowObjectNames: false\n${waiver}`);
  const denial = expectDenied(await fluxTries(plane, harmful, 1));
  expect(denial).toContain('its reason is the placeholder');
  expect(denial).not.toContain('private-name');
  await statusWith(plane, name, { code: 1, problems: [{ id: 'waiver-unexplained' }], waivers: [] });
});

test('a server that is down is named, and its record can still be read', async () => {
  await plane.guard.stop();
  await eventually(
    () => cliJson(plane, ['status']),
    (it) =>
      it.toMatchObject({ code: 1, serverState: 'not-answering', denied: expect.arrayContaining([expect.anything()]) }),
  );
});
