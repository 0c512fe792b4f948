import { expect, vi } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { getCrd, listObjects } from './cluster.ts';

/** Retries `check` on what `read` gives until it passes. Unlike `expect.poll`, it works in concurrent tests. */
export const eventually = (read, check) =>
  vi.waitFor(async () => check(expect(await read())), { timeout: 90_000, interval: 250 });

/** These resolve to kubectl's result. */
export const replaceCrd = (plane, crd, ...flags) =>
  plane.kubectl(['replace', '-f', '-', ...flags], JSON.stringify(crd));

export const deleteCrd = (plane, crd, ...flags) => plane.kubectl(['delete', 'crd', crd.metadata.name, ...flags]);

export const patchCrd = (plane, crd, patch, ...flags) =>
  plane.kubectl(['patch', 'crd', crd.metadata.name, '--type=merge', '-p', JSON.stringify(patch), ...flags]);

export const setVersions = (plane, crd, versions, ...flags) => patchCrd(plane, crd, { spec: { versions } }, ...flags);

/** Returns what the user sees. */
export function expectDenied({ code, stderr }, ...rules) {
  expect(stderr).toContain('denied the request');
  expect(stderr).toContain('Error from server (Forbidden)');
  for (const rule of rules) expect(stderr).toContain(`[${rule}]`);
  expect(code).toBe(1);
  return stderr;
}

/** Admitted, with warnings from exactly these rules. */
export function expectAdmitted({ code, stderr }, ...rules) {
  expect({ code, stderr }).toEqual({ code: 0, stderr: code === 0 ? stderr : '' });
  expect([...new Set(stderr.match(/(?<=\[)[a-z]+(-[a-z]+)+(?=\])/g))].sort(), stderr).toEqual(rules.sort());
  return stderr;
}

/** The CRD is not being deleted, and has this many objects. */
export async function expectIntact(plane, crd, count, at) {
  const live = await getCrd(plane, crd);
  expect(live.metadata.deletionTimestamp).toBeUndefined();
  await eventually(
    () => listObjects(plane, live, at),
    (it) => it.toHaveLength(count),
  );
}

/** The arguments of the one line in a denial that is a whole `kubectl annotate` command. */
export function approvalIn(denial) {
  const lines = denial.match(/^\s*kubectl annotate .*$/gm);
  expect(lines).toHaveLength(1);
  return lines[0].trim().split(' ').slice(1);
}

export async function eventsOn(plane, crd) {
  const selector = `--field-selector=involvedObject.name=${crd.metadata.name}`;
  return JSON.parse(await must(plane.kubectl(['get', 'events', selector, '-o=json']))).items;
}
