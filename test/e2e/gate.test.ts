import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { parse } from 'yaml';
import { helmBinary } from '../../scripts/control-plane/binaries.ts';
import { freePort, must } from '../../scripts/control-plane/process.ts';
import { startChartServer } from '../support/chart-server.ts';
import { accountWith, cli, cliJson, fileOf } from '../support/cli.ts';
import { createCrd, createObject, getCrd, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { chartOf, withPrograms } from '../support/folders.ts';
import { fromRepository, helmRelease, pullRequest, source } from '../support/gitops.ts';

const plane = useControlPlane();
const TEXT = { type: 'string' };
const charts = {};
const tools = {};
beforeAll(async () => {
  Object.assign(charts, await startChartServer(plane));
  Object.assign(tools, withPrograms(plane, await helmBinary(3)));
});
afterAll(() => charts.stop?.());

/** A kubeconfig with a context for each of these kubeconfigs, by name. */
function fleetOf(kubeconfigs) {
  const all = Object.entries(kubeconfigs).map(([name, file]) => ({ name, ...parse(readFileSync(file, 'utf8')) }));
  return fileOf(plane, {
    clusters: all.map(({ name, clusters }) => ({ ...clusters[0], name })),
    users: all.map(({ name, users }) => ({ ...users[0], name })),
    contexts: all.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
  });
}

describe.concurrent('check', () => {
  test("lets a chart's lookup ask each cluster of a fleet", async ({ expect }) => {
    const crd = widgets();
    const lookup = `lookup "${crd.apiVersion}" "${crd.kind}" "" "${crd.metadata.name}"`;
    const chart = chartOf(plane, { 'templates/crd.yaml': `{{ if not (${lookup}) }}${JSON.stringify(crd)}{{ end }}` });
    await must(plane.helm(3, ['install', 'looking', chart, '--wait']));
    await createObject(plane, crd, objectOf(crd, 'a'));
    const kubeconfig = fleetOf({ a: plane.kubeconfig, b: plane.kubeconfig });
    expect(
      await cliJson(plane, ['check', '--chart', chart, '--contexts', '*'], { ...tools, kubeconfig }),
    ).toMatchObject({
      code: 1,
      crds: [{ operation: 'delete', contexts: ['a', 'b'] }],
    });
  });

  test('judges a version bump in every cluster of a fleet, and renders it once', async ({ expect }) => {
    const crd = widgets([version('v1', object({ size: TEXT, colour: TEXT }))]);
    const pruning = withVersions(crd, [version('v1', object({ size: TEXT }))]);
    // As many charts do, it refuses a cluster that lacks an API.
    const needs = `{{ if not (.Capabilities.APIVersions.Has "${crd.spec.group}/v1/Widget") }}{{ fail "no API" }}{{ end }}`;
    await Promise.all([
      createCrd(plane, crd, [objectOf(crd, 'a', { spec: { colour: 'red' } })]),
      charts.publish('operator', '1.0.0', { 'templates/crd.yaml': crd }),
      charts.publish('operator', '2.0.0', { 'templates/crd.yaml': pruning, 'templates/needs.yaml': needs }),
    ]);
    const down = fileOf(plane, {
      clusters: [{ cluster: { server: `https://127.0.0.1:${await freePort()}` } }],
      users: [{ user: { token: 'none' } }],
    });
    const kubeconfig = fleetOf({ 'prod-a': plane.kubeconfig, 'prod-b': plane.kubeconfig, 'prod-c': down, test: down });
    const release = (number) => ({ 'cluster/app.yaml': helmRelease(fromRepository('operator', number)) });
    const files = {
      'cluster/charts.yaml': source('HelmRepository', 'charts', { url: charts.url }),
      ...release('1.0.0'),
    };
    const { cwd, args, lineAt } = pullRequest(plane, files, release('2.0.0'));
    const options = { ...tools, cwd, kubeconfig };

    const result = await cliJson(plane, [...args, '--contexts', 'prod-*', '--print-waiver'], options);
    const contexts = ['prod-a', 'prod-b'];
    expect(result).toMatchObject({
      code: 2,
      crds: [{ verdict: 'deny', contexts, findings: [{ rule: 'fields-pruned', contexts }] }],
      clusters: [
        { exitCode: 1 },
        { exitCode: 1 },
        { context: 'prod-c', error: expect.stringContaining('cannot reach') },
      ],
      waivers: [{ crds: [crd.metadata.name], paths: ['spec.colour'] }],
    });
    expect(lineAt(result.crds[0].findings[0].position)).toBe('cluster/app.yaml: version: 2.0.0');
    expect(charts.requested.filter((path) => path === '/operator-2.0.0.tgz')).toHaveLength(1);

    const one = await cli(plane, [...args, '--context', 'prod-b'], options);
    expect(one).toMatchObject({ code: 1, stdout: expect.stringContaining('The cluster is prod-b.') });
  });

  test('judges a CRD that a new chart drops as the delete that Helm then makes', async ({ expect }) => {
    const [staying, dropped, optional] = [widgets(), widgets(), widgets()];
    const templates = {
      'templates/a.yaml': staying,
      'templates/c.yaml': `{{ if .Values.more }}${JSON.stringify(optional)}{{ end }}`,
    };
    await must(
      plane.helm(3, [
        'install',
        'app',
        chartOf(plane, { ...templates, 'templates/b.yaml': dropped }),
        '--set=more=true',
        '--wait',
      ]),
    );
    await createObject(plane, dropped, objectOf(dropped, 'a'));
    const chart = chartOf(plane, templates);
    const reader = await accountWith(plane, 'no-secrets', [
      { apiGroups: ['apiextensions.k8s.io', dropped.spec.group], resources: ['*'], verbs: ['get', 'list'] },
    ]);

    const results = await Promise.all([
      cliJson(plane, ['check', '--chart', chart], tools),
      cliJson(plane, ['check', '--chart', chart, '--set=more=true'], { ...tools, kubeconfig: reader }),
    ]);
    for (const { code, crds } of results) {
      const deletes = crds.filter(({ operation }) => operation === 'delete');
      expect([code, ...deletes]).toMatchObject([1, { crd: dropped.metadata.name, verdict: 'deny' }]);
    }
    const bundling = chartOf(plane, {
      'Chart.yaml': { apiVersion: 'v2', name: 'other', version: '1.0.0' },
      'crds/a.yaml': staying,
    });
    expect(await cliJson(plane, ['check', '--chart', bundling], tools)).toMatchObject({
      code: 0,
      crds: [{ operation: 'update' }],
    });

    await must(plane.helm(3, ['upgrade', 'app', chart]));
    await expect.poll(() => getCrd(plane, dropped).catch(({ code }) => code)).toBe(404);
    expect((await getCrd(plane, optional)).metadata.deletionTimestamp).toBeUndefined();
  });
});
