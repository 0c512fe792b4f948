import { beforeAll, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { crdPath } from '../../src/client/paths.ts';
import { readDenial } from '../../src/cluster/denial.ts';
import { RULES } from '../../src/rules/all.ts';
import { createCrd, mergePatch } from '../support/cluster.ts';
import { objectOf, widgets, withVersions } from '../support/crds.ts';
import { writeStatus } from '../support/differential/observe.ts';
import { useGuard } from '../support/guard.ts';
import { operatorRelease } from '../support/operator-chart.ts';
import { deleteCrd, patchCrd } from '../support/verdicts.ts';

// The chart's match conditions decide which requests reach the server at all, so only a real API server can show
// that a rule is ever called.
const plane = useGuard({ values: { helm: { preflight: true } } });
const SET_UP = ['--as=set-up', '--as-group=system:masters'];
const groupOf = (id) => `${id}.example.com`;

beforeAll(() => {
  const ofRules = RULES.map(({ id, example }) => ({ crds: [`*.${groupOf(id)}`], ...example.settings }));
  return plane.setPolicy({ exceptions: [{ users: ['set-up'], mode: 'warn' }, ...ofRules] });
});

async function send(crd, request, flags = []) {
  if (request.type === 'delete') return deleteCrd(plane, crd, '--wait=false', ...flags);
  if (request.type === 'patch') {
    const subresource = request.subresource ? [`--subresource=${request.subresource}`] : [];
    return patchCrd(plane, crd, request.patch, ...subresource, ...flags);
  }
  const place = request.folder === 'crds' ? 'folder' : 'templated';
  const release = operatorRelease(plane, 3);
  await must(release.install('1', {}));
  const annotations = { 'meta.helm.sh/release-name': release.name, 'meta.helm.sh/release-namespace': 'default' };
  const labels = { 'app.kubernetes.io/managed-by': 'Helm' };
  await mergePatch(plane, crdPath(crd.metadata.name), { metadata: { annotations, labels } });
  return release.upgrade('2', { [place]: [withVersions(crd, request.versions)] });
}

test.concurrent.for(RULES)('the example of $id fires it through the shipped webhooks', async (rule, { expect }) => {
  const { versions, object, setUp = [], request } = rule.example;
  const crd = widgets(versions, { group: groupOf(rule.id) });
  const objects = object ? [objectOf(crd, 'one', object)] : [];
  await createCrd(plane, crd, objects);
  if (object?.status && versions[0].subresources?.status) await writeStatus(plane, crd, objects[0], object.status);
  for (const step of setUp) await must(send(crd, step, SET_UP));

  const { code, stderr } = await send(crd, request);
  expect(stderr).toContain(`[${rule.id}]`);
  expect(code, stderr).toBe(rule.default === 'deny' ? 1 : 0);
});

test('a denial carries its rules, paths and token as data, and is printed once', async ({ expect }) => {
  const { versions, object, request } = RULES.find(({ id }) => id === 'fields-pruned').example;
  const crd = widgets(versions);
  await createCrd(plane, crd, [objectOf(crd, 'one', object)]);
  const error = await mergePatch(plane, crdPath(crd.metadata.name), request.patch).catch((refusal) => refusal);
  const [, token] = /crd-keeper\/approve=(\S+)$/.exec(error.message);
  expect(error.status.details.causes).toEqual([
    { reason: 'fields-pruned', field: 'spec.disk', message: expect.stringContaining('would erase spec.disk') },
    { reason: 'approval-token', message: token },
  ]);
  expect(readDenial(error)).toMatchObject({ rules: ['fields-pruned'], approvalToken: token, retry: undefined });
  expect((await send(crd, request)).stderr.match(/would erase/g)).toHaveLength(1);
});
