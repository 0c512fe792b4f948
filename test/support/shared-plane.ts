// Booting an API server costs more than most test files do. So a worker keeps its control plane from one file to the
// next, which `isolate: false` in vitest.config.ts makes possible, and wipes it in between.
import { startControlPlane } from '../../scripts/control-plane/control-plane.ts';
import { rememberEmpty } from './wipe.ts';

const running = new Set();
/** The plane that the last file gave back. */
let spare: ReturnType<typeof boot> | undefined;

// This is how vitest ends a worker. No exit handler would run, and the API server would be left behind.
process.once('SIGTERM', async () => {
  await Promise.all([...running].map(stop));
  process.kill(process.pid, 'SIGTERM');
});

async function boot(flags) {
  const plane = await startControlPlane(flags);
  running.add(plane);
  return Object.assign(plane, { wipe: await rememberEmpty(plane) });
}

function stop(plane) {
  running.delete(plane);
  return plane.stop();
}

async function wipedSpare() {
  const plane = spare;
  spare = undefined;
  try {
    await plane?.wipe();
    return plane;
  } catch (error) {
    console.warn(`Booting a new control plane, since the last one cannot be wiped: ${error}`);
    await stop(plane);
  }
}

/** An empty control plane, with `giveBack` to end its use. Any option but `controllers` gets one that is newly booted. */
export async function borrowControlPlane({ controllers, fresh, ...flags }) {
  let isOrdinary = !fresh && Object.keys(flags).length === 0;
  const plane = (isOrdinary && (await wipedSpare())) || (await boot(flags));
  // Each file gets its own, because the garbage collector remembers kinds and backs off from failures.
  const manager = controllers ? await plane.startControllers() : undefined;
  return {
    ...plane,
    addApiServer(etcdVia) {
      isOrdinary = false;
      return plane.addApiServer(etcdVia);
    },
    async giveBack() {
      await manager?.stop();
      if (isOrdinary && !spare) spare = plane;
      else await stop(plane);
    },
  };
}
