import { expect, test } from 'vitest';
import { denialMessage } from '../../../src/verdict/message.ts';
import { decideOn, live, NOW, UNREADABLE, updating, verdictOn, widget, writtenBy } from '../../support/decisions.ts';

const unserved = updating(live(['v2', 'v1']), live(['v2', '-v1']));
const dropped = (rest) =>
  `widgets.example.com would stop serving v1, which breaks its clients${rest} [served-version-dropped]`;

test.each([
  [
    'written at',
    unserved,
    [widget('a', writtenBy('flux', 'v1')), widget('b', writtenBy('argo', 'v1')), widget('c', writtenBy('helm', 'v2'))],
    ['deny', dropped(': 2 Widgets (default/a, default/b) were written at it (written by argo, flux)')],
  ],
  ['never written at', unserved, [], ['deny', dropped(': no object was written at it, but clients may read there')]],
  [
    'the last version',
    updating(live(['v1']), live(['-v1'])),
    [widget('a', writtenBy('flux', 'v1'))],
    [
      'deny',
      dropped(
        ' and leaves no version to reach the objects by: 1 Widget (default/a) was written at it (written by flux)',
      ),
    ],
  ],
  ['unreadable objects', unserved, UNREADABLE, ['deny', dropped(''), expect.stringContaining('[check-incomplete]')]],
  ['served again', updating(live(['v2', '-v1']), live(['v2', 'v1'])), UNREADABLE, ['allow']],
])('%s', async (_, change, objects, expected) => {
  expect(await verdictOn(change, objects)).toEqual(expected);
});

const MINUTE = 60_000;
const HELM = { 'app.kubernetes.io/managed-by': 'Helm' };
const noted = (name, versions, uid = 'u1') => ({ [`crd-keeper/${name}`]: JSON.stringify({ uid, versions }) });
const addedAgo = (minutes, uid) => noted('served-since', { v1: new Date(NOW - minutes * MINUTE).toISOString() }, uid);
const dropping = (metadata, rest = {}) => updating(live(['v2', 'v1'], { metadata, ...rest }), live(['v2', '-v1']));

test.each([
  ['59 minutes ago', dropping({ labels: HELM, annotations: addedAgo(59) }), 'warn'],
  ['61 minutes ago', dropping({ labels: HELM, annotations: addedAgo(61) }), 'deny'],
  ['tomorrow', dropping({ labels: HELM, annotations: addedAgo(-1440) }), 'deny'],
  ['to another CRD', dropping({ labels: HELM, annotations: addedAgo(1, 'u0') }), 'deny'],
  ['without Helm', dropping({ annotations: addedAgo(1) }), 'deny'],
  ['and stored', dropping({ labels: HELM, annotations: addedAgo(1) }, { stored: ['v2', 'v1'] }), 'deny'],
])('taking back a version that was added %s', async (_, change, expected) => {
  expect((await decideOn(change)).verdict).toBe(expected);
});

test('the writers that migrate moved are still named, and in-use lets the version go', async () => {
  const change = dropping({ annotations: noted('migrated-writers', { v1: ['argo', 'flux'] }) });
  const moved = ': objects were written at it until "crd-keeper migrate" moved them';
  const line = dropped(`${moved} (written by argo, flux)`);
  expect(await verdictOn(change)).toEqual(['deny', line]);
  expect(await verdictOn(change, [], { policy: { servedVersions: 'in-use' } })).toEqual(['warn', line]);
  expect(await verdictOn(change, [], { policy: { showObjectNames: false } })).toEqual(['deny', dropped(moved)]);
});

test('a version that is deprecated and unused is not advised to be deprecated', async () => {
  const change = dropping({});
  expect(denialMessage(await decideOn(change))).toContain('deprecated: true');
  change.before.spec.versions[1].deprecated = true;
  const message = denialMessage(await decideOn(change));
  expect(message).not.toContain('deprecated: true');
  expect(message).toContain('shows no readers. With "servedVersions: in-use"');
});
