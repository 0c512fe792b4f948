import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { startGuard } from '../scripts/control-plane/guard.ts';
import { freePort, run } from '../scripts/control-plane/process.ts';
import type { Schema } from '../src/kube/types.ts';
import { edited, install, widgetCrd } from './fixtures.ts';
import { memoryOf, print, printRatio, timed } from './measure.ts';
import { dryUpdate, type Rig } from './rig.ts';
import { installPrometheus, tighten } from './updates.ts';

const SCHEMAS = 500;
/** Enough to tell a slow leak from caches that are still filling. */
const LONG_RUN = 5000;
const FIELDS = Array.from({ length: 40 }, (_, i) => `field${i}`);

export async function startUp({ plane, installed }: Rig): Promise<void> {
  const samples = { guard: [] as number[], node: [] as number[] };
  for (let round = 0; round < 7; round++) {
    const port = await freePort();
    const start = performance.now();
    const guard = await startGuard(plane, installed, { port });
    samples.guard.push(performance.now() - start);
    if (round === 0) print('memory, idle', `${await sleep(15_000).then(() => memoryOf(guard, 'VmRSS'))} MiB`);
    await guard.stop();
    samples.node.push(await timed(() => run(process.execPath, ['-e', ''])));
  }
  printRatio('start to ready / an empty Node process', samples.guard, samples.node);
}

export async function manySchemas(rig: Rig): Promise<void> {
  const fields = (each: (name: string) => Schema): Schema => ({
    type: 'object',
    properties: Object.fromEntries(FIELDS.map((name) => [name, { type: 'string', ...each(name) }])),
  });
  const values = Object.fromEntries(FIELDS.map((name) => [name, 'value']));
  const crd = await install(
    rig.plane,
    widgetCrd(
      'guard',
      fields(() => ({})),
    ),
    20,
    values,
  );
  const readings = async (rounds: number, variant: (round: number) => number): Promise<string> => {
    const sizes: string[] = [];
    for (let round = 1; round <= rounds; round++) {
      const bound = 100 + variant(round);
      const strict = fields((name) => ({ maxLength: bound, pattern: `^(value|${name}-${bound})$` }));
      strict['x-kubernetes-validations'] = [{ rule: `self.field0.size() < ${bound}` }];
      await dryUpdate(
        rig,
        crd.metadata.name,
        edited(crd, (spec) => Object.assign(spec, strict)),
      );
      if (round % (rounds / 5) === 0) sizes.push(memoryOf(rig.guard, 'VmRSS'));
    }
    return `${sizes.join(', ')} MiB`;
  };
  // The control: V8's heaps and compilers take their share whatever is reviewed.
  print(`memory after each fifth of ${SCHEMAS} scans with one schema`, await readings(SCHEMAS, () => 0));
  print(`  then with ${SCHEMAS} distinct schemas`, await readings(SCHEMAS, (round) => round));
  print(`  then with ${LONG_RUN} more`, await readings(LONG_RUN, (round) => SCHEMAS + round));
  print('  peak', `${memoryOf(rig.guard, 'VmHWM')} MiB`);
}

/** As when a GitOps tool upgrades many large CRDs at once. */
export async function largeBurst(rig: Rig): Promise<void> {
  const crd = await installPrometheus(rig, 'guard');
  const update = (): Promise<string> => dryUpdate(rig, crd.metadata.name, edited(crd, tighten));
  await pMap(Array.from({ length: 200 }), update, { concurrency: 16 });
  print('peak memory over 200 tightenings of the Prometheus CRD, 16 at once', `${memoryOf(rig.guard, 'VmHWM')} MiB`);
}
