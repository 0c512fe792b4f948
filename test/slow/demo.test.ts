import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { must, run, startDaemon, waitFor } from '../../scripts/control-plane/process.ts';

test('the demonstration stays up for use, leaves the kubeconfig alone and cleans up when interrupted', async () => {
  const dir = await mkdtemp(join(tmpdir(), 'crd-keeper-start-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  // Unparsable, so that reading it would fail.
  const own = join(dir, 'own-kubeconfig');
  await writeFile(own, '{');
  const env = { TMPDIR: dir, KUBECONFIG: own, TSX_DISABLE_CACHE: '1' };
  const demo = startDaemon(process.execPath, ['--import=tsx', 'scripts/demo/main.ts'], { env });
  onTestFinished(() => demo.stop('SIGTERM'));
  await waitFor('the demonstration', async () => demo.output().includes('Ctrl-C'), demo);
  expect(demo.output()).toMatch(/would destroy 3 Databases .*\[objects-deleted\]/);
  expect(demo.output()).toMatch(/\$ crd-keeper undo --yes\n[^$]* 3 restored/);

  const exports = demo.output().match(/^ {2}export .*$/gm);
  const shell = (command) => run('sh', ['-c', [...exports, command].join('\n')]);
  expect(await shell('crd-keeper check --delete databases.demo.example.com')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('[objects-deleted]'),
  });
  const server = (await must(shell('kubectl config view -o=jsonpath={..server}'))).trim();
  const [metrics] = demo.output().match(/http:\S+\/metrics/);

  await demo.stop('SIGINT');
  expect(await demo.exited).toBe(130);
  expect(await readdir(dir)).toEqual(['own-kubeconfig']);
  expect(await readFile(own, 'utf8')).toBe('{');
  for (const url of [server, metrics]) {
    await expect.poll(() => fetch(url).catch((error) => error.cause.code)).toBe('ECONNREFUSED');
  }
});
