import { waitFor } from '../scripts/control-plane/process.ts';
import { type Arm, install, widgetCrd } from './fixtures.ts';
import { startFloor } from './floor.ts';
import { interleave, printRatio } from './measure.ts';
import { startOpa } from './opa.ts';
import { dryDelete, type Rig } from './rig.ts';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 2000);

export async function deleteVerdict(rig: Rig): Promise<void> {
  const stops = [await startFloor(rig, { reads: 'one object', denial: 'it has objects' })];
  try {
    const opa = await startOpa(rig);
    stops.push(() => opa.stop());
    const arm = async (name: Arm, denial?: string): Promise<() => Promise<void>> => {
      const crd = await install(rig.plane, widgetCrd(name), 1000);
      const attempt = (): Promise<void> => dryDelete(rig, crd, denial);
      await waitFor(`the ${name} arm`, () => attempt().then(() => true), opa);
      return attempt;
    };
    const arms = {
      none: await arm('none'),
      guard: await arm('guard', '1,000 Widgets'),
      floor: await arm('floor', 'it has objects'),
      opa: await arm('opa', '1000 objects'),
    };
    const samples = await interleave(arms, { rounds: ROUNDS, warmUp: ROUNDS / 10 });
    printRatio('delete verdict, 1,000 objects: guard / OPA', samples.guard, samples.opa);
    printRatio('delete verdict, 1,000 objects: floor / OPA', samples.floor, samples.opa);
    printRatio('delete verdict, 1,000 objects: guard / no webhook', samples.guard, samples.none);
  } finally {
    await Promise.all(stops.map((stop) => stop()));
  }
}
