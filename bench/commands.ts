import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { MAIN } from '../scripts/control-plane/guard.ts';
import { run, waitFor } from '../scripts/control-plane/process.ts';
import { MERGE_PATCH } from '../src/client/api.ts';
import { crdPath } from '../src/client/paths.ts';
import { findCrd } from '../src/cluster/crds.ts';
import { IN_FLIGHT_MS } from '../src/util/in-flight.ts';
import { install, widgetCrd } from './fixtures.ts';
import { mebibytes, print } from './measure.ts';
import type { Rig } from './rig.ts';

const REPORT_PEAK =
  "data:text/javascript,import fs from 'node:fs';process.on('exit',()=>console.error(fs.readFileSync('/proc/self/status','utf8')))";

/** Two sizes of each, so that the time for one item shows whether it grows linearly. */
export async function dataCommands(rig: Rig): Promise<void> {
  const { plane } = rig;
  for (const count of [3750, 15_000]) {
    const { metadata, spec } = await install(plane, widgetCrd('none'), count);
    const path = crdPath(metadata.name);
    const versions = spec.versions.flatMap((v1) => [
      { ...v1, storage: false },
      { ...v1, name: 'v2' },
    ]);
    await plane.api.text({ method: 'PATCH', path, body: { spec: { versions } }, contentType: MERGE_PATCH });
    // `migrate` would first wait for the writes that may be in flight.
    await sleep(IN_FLIGHT_MS);
    const folder = join(plane.dir, `backup-${count}`);
    await measure(rig, ['migrate', metadata.name, '--yes'], count);
    await measure(rig, ['backup', metadata.name, '--to', folder], count);
    await plane.api.text({ method: 'DELETE', path });
    await waitFor('the CRD to go', async () => !(await findCrd(plane.api, metadata.name)));
    await measure(rig, ['restore', folder, '--yes'], count);
  }
}

export async function auditCommand(rig: Rig): Promise<void> {
  let installed = 0;
  for (const count of [250, 1000]) {
    const more = Array.from({ length: count - installed }, () => widgetCrd('guard'));
    await pMap(more, (crd) => install(rig.plane, crd, 2), { concurrency: 32 });
    installed = count;
    await measure(rig, ['audit'], count);
  }
}

async function measure({ plane }: Rig, args: string[], count: number): Promise<void> {
  const start = performance.now();
  const { code, stdout, stderr } = await run(process.execPath, [
    '--import',
    REPORT_PEAK,
    MAIN,
    ...args,
    '--kubeconfig',
    plane.kubeconfig,
  ]);
  const time = performance.now() - start;
  if (code !== 0) throw new Error(`${args[0]} exited with ${code}: ${stderr}${stdout.slice(-2000)}`);
  const peak = mebibytes(stderr, 'VmHWM');
  print(
    `${args[0]} of ${count}`,
    `${(time / 1000).toFixed(1)} s, ${(time / count).toFixed(2)} ms each, peak ${peak} MiB`,
  );
}
