import { split } from 'shlex';
import { expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { cli, cliJson, scratch } from '../support/cli.ts';
import { useGuard } from '../support/guard.ts';
import { FLUX, fluxApply, fluxTries, inUse, recordOf, statusWith } from '../support/status.ts';
import { approvalIn, eventsOn, eventually, expectDenied } from '../support/verdicts.ts';

const plane = useGuard();

test('a sync that is stuck at its dry run is seen, waived, and then shown as a loss until it is undone', async () => {
  const { crd, name, harmful } = await inUse(plane);
  const paste = (text, start, ...more) =>
    must(cli(plane, [...split(text.match(new RegExp(`crd-keeper (${start}.*)`))[1]), ...more]));
  const findings = async () => (await cliJson(plane, ['audit', '--crd', name])).findings.map(({ id }) => id);

  const denial = expectDenied(await fluxTries(plane, harmful, 3), 'fields-pruned');
  approvalIn(denial);
  await statusWith(plane, name, {
    code: 0,
    serverState: 'guarding',
    mode: 'enforce',
    denied: [{ crd: name, user: FLUX, dryRun: true, stuck: true, count: 3, rules: ['fields-pruned'] }],
  });
  expect(await findings()).toEqual(['sync-stuck']);
  await eventually(
    () => eventsOn(plane, crd),
    (it) => it.toMatchObject([{ reason: 'Denied', message: expect.stringContaining('spec.colour from 1 Widget [') }]),
  );
  expect(await plane.metrics()).toMatch(/^crd_keeper_stuck_dry_runs_total 1$/m);
  expect(await recordOf(plane)).not.toContain('private-');

  const waiver = await paste(denial, 'status');
  await plane.setPolicy(`apiVersion: crd-keeper/v1\n${waiver.replace(/reason: .*/, 'reason: Change 4711')}`);
  await must(fluxApply(plane, harmful));
  await statusWith(plane, name, { denied: [], losses: [{ crd: name, user: FLUX, objects: 1 }], waivers: [{}] });
  expect(await findings()).toEqual(['recent-loss']);

  await paste(await must(cli(plane, ['status'])), 'undo', '--yes', '--to', scratch(plane));
  await statusWith(plane, name, { losses: [] });
  expect(await findings()).toEqual([]);
});
