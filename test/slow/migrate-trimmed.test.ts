// Somebody has taken a version out of status.storedVersions by hand, while objects were still stored at it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { OBJECTS_FILE } from '../../src/recovery/copy/format.ts';
import { cliJson, scratch } from '../support/cli.ts';
import { createCrd, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { startRenamer } from '../support/renaming.ts';
import { changeCrd, storedObjects } from '../support/storage.ts';

const planes = { 'with no storage record': useControlPlane(), 'in warn mode': useGuard() };
const renamer = await startRenamer();
afterAll(() => renamer.stop());

const [size, disk] = [{ type: 'integer' }, { type: 'string' }];
const FORGOTTEN = { size: 1, disk: 'forgotten' };
const CRDS = {
  no: () => widgets([version('v1', object({ size, disk })), version('v2', object({ size }), { storage: false })]),
  a: () => renamer.crd(),
};

describe.each(Object.entries(planes))('%s', (_, plane) => {
  test.for(Object.entries(CRDS))('migrate sees what an object would lose with %s webhook', async ([, newCrd]) => {
    await plane.setPolicy?.({ mode: 'warn' });
    const crd = newCrd();
    await createCrd(plane, crd, [objectOf(crd, 'a', { spec: FORGOTTEN }), objectOf(crd, 'b', { spec: { size: 1 } })]);
    const versions = crd.spec.versions.map((one) => ({ ...one, storage: one.name === 'v2' }));
    const switched = await changeCrd(plane, crd, { spec: { versions } });
    const trimmed = await changeCrd(plane, crd, { status: { storedVersions: ['v2'] } }, { subresource: 'status' });
    expect([switched.error, trimmed.error]).toEqual([undefined, undefined]);
    const migrate = (...flags) =>
      cliJson(plane, ['migrate', crd.metadata.name, '--yes', '--backup', scratch(plane), ...flags]);

    const failures = [{ object: 'default/a', cause: expect.stringContaining('would lose spec.disk') }];
    expect(await migrate()).toMatchObject({ code: 2, crds: [{ failures }] });
    expect(await storedObjects(plane, crd)).toMatchObject([{ storedAt: 'v1', spec: FORGOTTEN }, { storedAt: 'v2' }]);

    const { code, crds } = await migrate('--drop-fields');
    expect([code, crds[0].backups.length]).toEqual([0, 1]);
    expect(readFileSync(join(crds[0].backups[0], OBJECTS_FILE), 'utf8')).toContain('forgotten');
    expect(await migrate()).toMatchObject({ code: 0, crds: [{ backups: [] }] });
  });
});
