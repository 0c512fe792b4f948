import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { waitFor } from '../../scripts/control-plane/process.ts';
import { APPLY_PATCH } from '../../src/client/api.ts';
import { createCrd, mergePatch, objectPath } from '../support/cluster.ts';
import { objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { gate } from '../support/gate.ts';
import { startLaggingServer } from '../support/lagging-server.ts';
import { NARROW, useSlowScans, WIDE } from '../support/slow-scans.ts';
import { updateCrd } from '../support/update.ts';
import { eventually, expectAdmitted, expectDenied, setVersions } from '../support/verdicts.ts';

const rig = useSlowScans();
const { plane } = rig;
beforeAll(async () => {
  rig.second = await startLaggingServer(plane);
});
afterAll(() => rig.second?.stop());

/** A field is added and written through the first API server, while the second has not heard of it. */
async function addedBehindItsBack(goesToSecond) {
  const { second, relay } = rig;
  const crd = widgets([version('v1', NARROW)]);
  const widget = objectOf(crd, 'a', { spec: { kept: 'x' } });
  const path = objectPath(crd, widget);
  await createCrd(plane, crd, [widget]);
  await waitFor('the second API server to serve the kind', () => second.api.json({ path }));
  const lag = gate();
  second.lag = lag;
  onTestFinished(lag.open);
  expect(await updateCrd(plane, withVersions(crd, [version('v1', WIDE)]))).toMatchObject({ code: 200 });
  await waitFor('the field', async () => (await mergePatch(plane, path, { spec: { dropped: 'x' } })).spec.dropped);
  expect((await second.api.json({ path })).spec).toEqual({ kept: 'x' });
  relay.portFor = (url) => (goesToSecond(url) ? second.port : undefined);
  const rereads = () => relay.answers.filter(({ url }) => url.includes(crd.spec.group) && url.includes('name%3Da'));
  return { lag, rereads, rollBack: () => setVersions(plane, crd, crd.spec.versions, '--dry-run=server') };
}

test('a rollback is not judged through an API server that has the older schema', async () => {
  const { lag, rollBack } = await addedBehindItsBack(() => true);
  expect(expectDenied(await rollBack(), 'check-incomplete')).toContain('still serves an older schema');
  lag.open();
  await eventually(
    async () => (await rollBack()).stderr,
    (it) => it.toContain('from 1 Widget (default/a) [fields-pruned]'),
  );
});

test('when only the pages come from it, managedFields give it away and the object is read again', async () => {
  const { lag, rereads, rollBack } = await addedBehindItsBack((url) => url.includes('/v1/') && !url.includes('k8s.io'));
  const answer = rollBack();
  await waitFor('the object to be read again', async () => rereads().length > 0);
  lag.open();
  expect(expectDenied(await answer, 'fields-pruned')).toContain('1 Widget (default/a)');
});

test('a field that managedFields name and that never appears only warns', async () => {
  rig.relay.portFor = undefined;
  const crd = widgets([version('v1', NARROW)]);
  await createCrd(plane, crd);
  await updateCrd(plane, withVersions(crd, [version('v1', WIDE)]));
  const body = objectOf(crd, 'a', { spec: { kept: 'x' } });
  const path = objectPath(crd, body);
  await plane.api.json({ method: 'PATCH', path, body, query: { fieldManager: 'm' }, contentType: APPLY_PATCH });
  const [entry] = (await plane.api.json({ path })).metadata.managedFields;
  entry.fieldsV1['f:spec']['f:dropped'] = {};
  await mergePatch(plane, path, { metadata: { managedFields: [entry] } });

  await eventually(
    async () =>
      expectAdmitted(await setVersions(plane, crd, crd.spec.versions, '--dry-run=server'), 'check-incomplete'),
    (it) => it.toContain('lacks spec.dropped although its managedFields name it'),
  );
});
