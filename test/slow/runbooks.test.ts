// Runs the commands of the two runbooks as they are written, on a terminal, in the state that each section describes.
import { readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { LOOPBACK_SERVICE, startGuard, workloadOf } from '../../scripts/control-plane/guard.ts';
import { freePort, must, run } from '../../scripts/control-plane/process.ts';
import { createCrd, listObjects, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { writeFiles } from '../support/folders.ts';
import { shellFor } from '../support/shell.ts';
import { forceDelete, snapshotsOf, TEXT, untilGone } from '../support/snapshots.ts';
import { deleteCrd } from '../support/verdicts.ts';

const EXAMPLE_ID = '20270131-120000-9f3c1a';

/** Each line of a page's `sh` blocks, without its comment, and the heading that it stands under. */
function commandsOf(page) {
  return readFileSync(page, 'utf8')
    .split(/^#{1,3} (?=[A-Za-z])/m)
    .flatMap((section) =>
      [...section.matchAll(/```sh\n(.*?) *```/gs)].flatMap(([, block]) =>
        block
          .trim()
          .split('\n')
          .map((line) => ({ heading: section.split('\n')[0], line: line.replace(/ +#.*/, '').trim() })),
      ),
    );
}

const COMMANDS = ['docs/recovery.md', 'docs/denied.md'].flatMap(commandsOf);
const under = (heading) => COMMANDS.filter((command) => command.heading === heading).map(({ line }) => line);
const typed = new Set();

const plane = useControlPlane();
const kubectl = (...args) => must(plane.kubectl(args));
const terminal = {};

beforeAll(async () => {
  const port = await freePort();
  Object.assign(terminal, await shellFor(plane));
  symlinkSync(resolve('manifests'), join(terminal.cwd, 'manifests'));

  const release = ['crd-keeper', 'manifests/chart', '-n', 'crd-keeper', '--create-namespace'];
  await must(plane.helm(3, ['install', ...release, `--set=service.port=${port}`]));
  await leadServiceToLoopback();
  const deployment = JSON.parse(await kubectl('get', 'deployment', 'crd-keeper', '-n', 'crd-keeper', '-o=json'));
  plane.guard = await startGuard(plane, await workloadOf(plane, deployment, port));
  await kubectl('create', 'namespace', 'shop');
});
afterAll(() => plane.guard?.stop());

const leadServiceToLoopback = () =>
  kubectl('patch', 'service', 'crd-keeper', '-n', 'crd-keeper', '-p', JSON.stringify({ spec: LOOPBACK_SERVICE }));

/** Types a line, answers yes if it asks, and returns all that it prints. It must exit with `code`. */
async function type(line, { id = EXAMPLE_ID, code = 0 } = {}) {
  typed.add(line);
  const args = ['--quiet', '--return', '--command', line.replace(EXAMPLE_ID, id), '/dev/null'];
  const result = await run('script', args, { ...terminal, input: 'y\n' });
  expect(result.code, `${line}\n${result.stdout}`).toBe(code);
  return result.stdout;
}

/** Creates a CRD of this name, with one object in each namespace. */
async function install(name, kind, namespaces = ['shop'], versions = undefined) {
  const [plural, ...group] = name.split('.');
  const crd = widgets(versions, { group: group.join('.'), names: { plural, kind }, metadata: { name } });
  const objects = namespaces.map((namespace) =>
    objectOf(crd, 'a', { metadata: { namespace }, spec: { colour: 'red' } }),
  );
  await createCrd(plane, crd, objects);
  return crd;
}

async function lose(crd) {
  await forceDelete(plane, crd);
  await untilGone(plane, crd);
}

const countOf = async (crd) => (await listObjects(plane, crd)).length;

describe.skipIf(process.platform !== 'linux')('the runbooks', () => {
  test('Get data back', async () => {
    const [lastIncident, byPattern] = under('Get data back');
    const crds = await Promise.all([
      install('topics.kafka.strimzi.io', 'Topic'),
      install('users.kafka.strimzi.io', 'User'),
    ]);
    for (const line of [lastIncident, byPattern]) {
      for (const crd of crds) await lose(crd);
      await type(line);
      expect(await Promise.all(crds.map(countOf))).toEqual([1, 1]);
    }
  });

  test('Objects were deleted, and their CRD stayed', async ({ task }) => {
    const crd = await install('kafkas.kafka.strimzi.io', 'Kafka', ['shop', 'default']);
    await kubectl('delete', crd.metadata.name, '--all', '--all-namespaces');
    await type(...under(task.name));
    expect(await listObjects(plane, crd)).toMatchObject([{ metadata: { namespace: 'shop' }, spec: { colour: 'red' } }]);
  });

  test('Choosing a snapshot', async ({ task }) => {
    const [list, undo, writeOut, remove] = under(task.name);
    const crd = await install('databases.demo.example.com', 'Database');
    await lose(crd);
    const [{ id }] = await snapshotsOf(plane, crd);
    expect(await type(list)).toContain(id);
    await type(undo, { id });
    expect(await countOf(crd)).toBe(1);
    expect(await type(writeOut)).toContain(`backup/${crd.metadata.name}`);
    await type(remove, { id });
    expect((await snapshotsOf(plane, crd)).map((snapshot) => snapshot.id)).not.toContain(id);
  });

  test('Backups', async ({ task }) => {
    const [backup, everything, oneNamespace] = under(task.name);
    const crd = await install('certificates.cert-manager.io', 'Certificate', ['shop', 'default']);
    await type(backup);
    for (const [line, restored] of [
      [oneNamespace, 1],
      [everything, 2],
    ]) {
      await kubectl('delete', crd.metadata.name, '--all', '--all-namespaces');
      await type(line);
      expect(await countOf(crd)).toBe(restored);
    }
  });

  test('Waiving under GitOps, and approving one change', async () => {
    const crd = await install('widgets.example.com', 'Widget', ['shop'], [version('v1', object({ colour: TEXT }))]);
    writeFiles(terminal.cwd, {
      'crds/widgets.yaml': JSON.stringify(withVersions(crd, [version('v1', object({ size: TEXT }))])),
    });
    const apply = () => plane.kubectl(['apply', '-f', join(terminal.cwd, 'crds')]);
    expect((await apply()).stderr).toContain('[fields-pruned]');

    const [fromCheck, fromStatus] = under('Waiving under GitOps');
    expect(await type(fromCheck, { code: 1 })).toMatch(/waivers:.*fields-pruned/s);
    await expect.poll(() => type(fromStatus)).toMatch(/waivers:.*fields-pruned/s);
    await type(...under('Approving one change'));
    expect(await apply()).toMatchObject({ code: 0 });
  });

  test('When the server is down', async ({ task }) => {
    const [letThrough, protectAgain] = under(task.name);
    const crd = await install('levers.example.com', 'Lever');
    const tryDelete = async () => (await deleteCrd(plane, crd, '--dry-run=server')).stderr;
    await plane.guard.stop();
    expect(await tryDelete()).toContain('failed calling webhook');
    await type(letThrough);
    await expect.poll(tryDelete).toBe('');
    await type(protectAgain);
    await expect.poll(tryDelete).toContain('failed calling webhook');
  });

  test('have no command that was not run', () => {
    expect(COMMANDS.map(({ line }) => line).filter((line) => !typed.has(line))).toEqual([]);
  });
});
