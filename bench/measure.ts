import { randomInt } from 'node:crypto';
import { readFileSync } from 'node:fs';

const MIN_FOR_INTERVAL = 9;

export type Arms<Name extends string> = Record<Name, (round: number) => Promise<unknown>>;

export interface Schedule<Name> {
  rounds: number;
  warmUp?: number;
  /** Runs before each sample, and is not timed. */
  before?(name: Name, round: number): Promise<unknown>;
}

/** Milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Times each arm once a round. The order is random, because an arm is faster after one that did the same work. */
export async function interleave<Name extends string>(
  arms: Arms<Name>,
  { rounds, warmUp = 0, before }: Schedule<Name>,
): Promise<Record<Name, number[]>> {
  const names = Object.keys(arms) as Name[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as number[]])) as Record<Name, number[]>;
  for (let round = 0; round < warmUp + rounds; round++) {
    const order = names.map((name) => ({ name, place: Math.random() })).sort((a, b) => a.place - b.place);
    for (const { name } of order) {
      await before?.(name, round);
      const time = await timed(() => arms[name](round));
      if (round >= warmUp) samples[name].push(time);
    }
  }
  return samples;
}

export function percentile(samples: number[], rank: number): number {
  return samples.toSorted((a, b) => a - b)[Math.ceil((rank / 100) * samples.length) - 1] ?? Number.NaN;
}

export function print(measure: string, result: string): void {
  console.log(`${measure.padEnd(70)} ${result}`);
}

export function printRatio(measure: string, ours: number[], theirs: number[], rank = 50): void {
  const [a, b] = [percentile(ours, rank), percentile(theirs, rank)];
  const range = ours.length < MIN_FOR_INTERVAL ? '' : `; 95% in ${interval(ours, theirs, rank)}`;
  print(measure, `${(a / b).toFixed(2)}  (${a.toFixed(1)} / ${b.toFixed(1)} ms, p${rank} of ${ours.length}${range})`);
}

/** A bootstrap interval for the ratio, which says whether a run can tell it from its target. */
function interval(ours: number[], theirs: number[], rank: number): string {
  const redrawn = (samples: number[]): number =>
    percentile(
      samples.map(() => samples[randomInt(samples.length)] ?? Number.NaN),
      rank,
    );
  const ratios = Array.from({ length: 1000 }, () => redrawn(ours) / redrawn(theirs));
  return [2.5, 97.5].map((end) => percentile(ratios, end).toFixed(2)).join(' to ');
}

/** From the text of /proc/PID/status. `getrusage` would count the memory of the process that forked it. */
export function mebibytes(status: string, field: 'VmRSS' | 'VmHWM'): string {
  return (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)?.[1]) / 1024).toFixed(0);
}

export function memoryOf({ pid }: { pid: number }, field: 'VmRSS' | 'VmHWM'): string {
  return mebibytes(readFileSync(`/proc/${pid}/status`, 'utf8'), field);
}
