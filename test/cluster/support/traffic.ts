import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { waitFor } from '../../../scripts/control-plane/process.ts';
import { crdPath } from '../../../src/client/paths.ts';
import { mergePatch } from '../../support/cluster.ts';
import { expectIntact } from '../../support/verdicts.ts';
import { cluster, NARROW } from './cluster.ts';

const PAUSE_MS = 25;
const QUIET_ROUNDS = 20;

/**
 * Keeps asking to delete `crd`, for real, and to make a harmless change to it, from before `disrupt` until after it.
 * No delete may be admitted. Resolves to the error of every call that got anything but its right verdict.
 */
export async function wrongAnswersDuring(crd, disrupt) {
  const path = crdPath(crd.metadata.name);
  const remove = () => cluster.api.text({ method: 'DELETE', path });
  const change = () => mergePatch(cluster, path, { spec: { versions: NARROW } }, { dryRun: 'All' });
  const wrong = [];
  const state = { running: true, calls: 0, admittedDeletes: 0, rightInARow: 0 };
  const right = () => state.rightInARow++;
  const note = ({ message }) => {
    wrong.push(message);
    state.rightInARow = 0;
  };

  async function call() {
    while (state.running) {
      await Promise.all([
        remove().then(
          () => state.admittedDeletes++,
          (error) => (error.message.includes('[objects-deleted]') ? right() : note(error)),
        ),
        change().then(right, note),
      ]);
      state.calls += 2;
      await sleep(PAUSE_MS);
    }
  }

  function settle() {
    state.rightInARow = 0;
    return waitFor(
      'calls to be answered',
      async () => state.admittedDeletes > 0 || state.rightInARow >= 2 * QUIET_ROUNDS,
    );
  }

  const calling = call();
  try {
    await settle();
    await disrupt();
    await settle();
  } finally {
    state.running = false;
    await calling;
  }
  console.log(`${state.calls} calls, ${wrong.length} without their right verdict`);
  expect(state.admittedDeletes).toBe(0);
  await expectIntact(cluster, crd, 3);
  return wrong;
}
