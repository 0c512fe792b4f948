import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { waitFor } from '../../scripts/control-plane/process.ts';
import { widgets } from './crds.ts';
import { post, reviewOf } from './reviews.ts';

/**
 * Everything that the guard has logged up to now, parsed. It answers before it logs, but its lines keep their order,
 * so the line for an empty dry run marks the end.
 */
export async function logOf(guard) {
  const uid = randomUUID();
  const crd = widgets();
  expect(await post(guard, reviewOf(crd, crd, { uid, dryRun: true }))).toMatchObject({ allowed: true });
  await waitFor('the log to catch up', async () => guard.output().includes(uid), guard);
  return guard
    .output()
    .split('\n')
    .filter((line) => line.startsWith('{') && line.endsWith('}'))
    .map((line) => JSON.parse(line));
}

/** The lines with this message, from all these replicas. */
export const logged = async (replicas, message) =>
  (await Promise.all(replicas.map(logOf))).flat().filter(({ msg }) => msg === message);
