import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { useControlPlane } from '../support/cluster.ts';
import { chooser } from '../support/differential/generate.ts';
import { causeFaults, startFaultRig } from '../support/fault-run/faults.ts';
import { Subject } from '../support/fault-run/subject.ts';

const SEED = Number(process.env.FAULT_RUN_SEED ?? 1);
/** For each CRD, at least. They go on until every fault has been caused. */
const STEPS = Number(process.env.FAULT_RUN_STEPS ?? 25);

// No fault here holds a write for as long as the API server would allow.
vi.stubEnv('CRD_KEEPER_TEST_IN_FLIGHT_MS', '15000');
afterAll(() => vi.unstubAllEnvs());
const plane = useControlPlane();

test(`under faults nothing is lost in silence, and every harmless change passes (seed ${SEED})`, {
  timeout: 600_000 + STEPS * 20_000,
}, async () => {
  const rig = await startFaultRig(plane);
  const events = [];
  const note = (event, group = '') => events.push({ at: new Date().toISOString(), group, event });
  onTestFinished(async ({ task }) => {
    const counts = {};
    for (const { event } of events) counts[event] = (counts[event] ?? 0) + 1;
    console.log(
      Object.entries(counts)
        .sort()
        .map(([event, count]) => `${String(count).padStart(5)} ${event}`)
        .join('\n'),
    );
    if (task.result.state === 'fail')
      console.log(
        events
          .slice(-80)
          .map((entry) => Object.values(entry).join(' '))
          .join('\n'),
      );
    await rig.stop();
  });
  const subjects = [undefined, undefined, rig.conversion, rig.conversion].map(
    (conversion, index) => new Subject({ plane, conversion, note, choose: chooser(SEED * 10 + index) }),
  );
  await Promise.all(subjects.map((subject) => subject.create()));

  const steps = subjects.map(() => 0);
  const failures = [];
  let faultsGoOn = true;
  const goesOn = () => faultsGoOn && failures.length === 0;
  const needsSteps = () => Math.min(...steps) < STEPS && failures.length === 0;
  const faults = causeFaults(rig, chooser(SEED * 10 + 9), { goesOn: needsSteps, note }).finally(() => {
    faultsGoOn = false;
  });
  const drive = async (subject, index) => {
    for (; goesOn(); steps[index]++) await subject.step().catch((error) => failures.push(error.message));
  };
  await Promise.all([faults, ...subjects.map(drive), ...subjects.map((subject) => subject.writeWhile(goesOn))]);
  expect(failures).toEqual([]);

  const interruptions = () => events.filter(({ event }) => event.startsWith('migrate interrupted')).length;
  const underFaults = interruptions();
  await Promise.all(subjects.map((subject) => subject.migrate()));
  expect(interruptions()).toBe(underFaults);
  // A run in which nothing was at stake would prove nothing.
  expect(events.map(({ event }) => event)).toEqual(
    expect.arrayContaining(['a field removal: denied', 'a field removal: silent', 'a trim: denied', 'a trim: silent']),
  );
});
