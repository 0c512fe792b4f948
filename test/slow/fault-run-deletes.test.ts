import { afterAll, beforeAll, expect, test } from 'vitest';
import { waitUntilCalled } from '../../scripts/control-plane/webhook-probe.ts';
import { useControlPlane } from '../support/cluster.ts';
import { chooser } from '../support/differential/generate.ts';
import { causeFaults, startFaultRig } from '../support/fault-run/faults.ts';
import { ORDERS, uninstallAndUndo } from '../support/fault-run/uninstall.ts';

const SEED = Number(process.env.FAULT_RUN_SEED ?? 1);
/** For each order. */
const ROUNDS = Number(process.env.FAULT_RUN_ROUNDS ?? 2);

const plane = useControlPlane({ controllers: true });
const rig = {};
beforeAll(async () => {
  Object.assign(rig, await startFaultRig(plane));
});
afterAll(() => rig.stop?.());

// Only a running replica can see an object that is created after the answer to the delete.
test.for([
  ['one replica killed', true],
  ['both replicas killed', false],
])(
  `%s: after undo, every acknowledged object is back (seed ${SEED})`,
  { timeout: ROUNDS * 240_000 },
  async ([fault, withWriter]) => {
    const counts = {};
    const note = (event) => {
      counts[event] = (counts[event] ?? 0) + 1;
    };
    // The pause before the next fault starts once the server answers again, or the tools might never get a turn.
    const cause = (choose) => rig.faults[fault](choose).then(() => waitUntilCalled(plane));
    let goesOn = true;
    const faults = causeFaults({ faults: { [fault]: cause } }, chooser(SEED), {
      goesOn: () => goesOn,
      note,
    });
    const runs = Object.keys(ORDERS).map(async (order, index) => {
      const choose = chooser(SEED * 10 + index);
      for (let round = 0; round < ROUNDS; round++) {
        const { acknowledged, restored } = await uninstallAndUndo(plane, { order, choose, withWriter, note });
        expect(restored, order).toMatchObject(acknowledged);
      }
    });
    const results = await Promise.allSettled(runs);
    goesOn = false;
    await faults;
    console.log(counts);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    expect(Object.keys(counts)).toEqual(expect.arrayContaining([`fault: ${fault}`, 'CRD first: undone']));
  },
);
