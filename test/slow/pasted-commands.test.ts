// A printed command acts on the cluster that it is about. The shell that it is pasted into has another one as its current.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { must, run } from '../../scripts/control-plane/process.ts';
import { createObject, listObjects } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { chartOf } from '../support/folders.ts';
import { useGuard } from '../support/guard.ts';
import { shellFor } from '../support/shell.ts';
import { untilGone } from '../support/snapshots.ts';
import { inUse } from '../support/status.ts';

const THERE = `--kubeconfig 'all clusters' --context 'eu staging'`;

const plane = useGuard();
const shell = {};

beforeAll(async () => {
  const { cwd, env } = await shellFor(plane);
  const config = parse(readFileSync(plane.kubeconfig, 'utf8'));
  const [{ context }] = config.contexts;
  const allClusters = {
    ...config,
    clusters: [...config.clusters, { name: 'prod', cluster: { server: 'https://127.0.0.1:1' } }],
    contexts: [
      { name: 'eu staging', context },
      { name: 'prod', context: { ...context, cluster: 'prod' } },
    ],
    'current-context': 'prod',
  };
  writeFileSync(join(cwd, 'all clusters'), JSON.stringify(allClusters));
  env.KUBECONFIG = join(cwd, 'prod only');
  writeFileSync(env.KUBECONFIG, JSON.stringify({ ...allClusters, contexts: allClusters.contexts.slice(1) }));
  Object.assign(shell, { cwd, env });
});

const paste = (line) => run('sh', ['-c', line], shell);

function printed({ stdout, stderr }, start) {
  const [line] =
    new RegExp(`(?<=: +|^ +)${start} .*`, 'm').exec(stdout) ?? expect.unreachable(`no ${start} in ${stdout}${stderr}`);
  return line;
}

describe.concurrent('a printed command goes to the same cluster', () => {
  test.for([THERE, `--kubeconfig 'all clusters' --contexts 'eu *'`])(
    'from check %s to delete, and on to restore',
    async (flags) => {
      const { crd } = await inUse(plane);
      const checked = await paste(`crd-keeper check --delete ${crd.metadata.name} ${flags}`);
      const deleted = await paste(`${printed(checked, 'crd-keeper delete')} --yes`);
      expect(deleted).toMatchObject({ code: 0 });
      await untilGone(plane, crd);
      await must(paste(`${printed(deleted, 'crd-keeper restore')} --yes`));
      expect(await listObjects(plane, crd)).toHaveLength(1);
    },
  );

  test('from check to the approval, and from status to its withdrawal', async () => {
    const { name } = await inUse(plane);
    const check = () => paste(`crd-keeper check --delete ${name} ${THERE}`);
    await must(paste(printed(await check(), 'kubectl annotate')));
    expect(await check()).toMatchObject({ code: 0 });
    await must(paste(printed(await paste(`crd-keeper status ${name} ${THERE}`), 'kubectl annotate')));
    expect(await check()).toMatchObject({ code: 1 });
  });

  test("from check to Helm's commands, and to the chart's lookup", async () => {
    const crd = widgets();
    const found = `lookup "${crd.apiVersion}" "${crd.kind}" "" "${crd.metadata.name}"`;
    const chart = chartOf(plane, { 'templates/crd.yaml': `{{ if not (${found}) }}${JSON.stringify(crd)}{{ end }}` });
    await must(plane.helm(3, ['install', 'app', chart, '--wait']));
    await createObject(plane, crd, objectOf(crd, 'db'));
    const upgrade = await paste(`crd-keeper check --chart ${chart} --release app ${THERE}`);
    expect(upgrade.stdout).toContain(`${crd.metadata.name} was removed from Helm release`);

    const checked = await paste(`crd-keeper check --delete ${crd.metadata.name} ${THERE}`);
    await must(paste(printed(checked, 'helm rollback')));
    await must(paste(`${printed(checked, 'crd-keeper helm keep')} --yes`));
    expect(await must(paste(printed(checked, 'helm uninstall')))).toContain('uninstalled');
    expect(await listObjects(plane, crd)).toHaveLength(1);
  });
});
