import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../src/client/errors.ts';
import { type List, listPages } from '../src/client/list.ts';
import { collectionPath } from '../src/client/paths.ts';
import type { Crd, Schema } from '../src/kube/types.ts';
import { edited, install, widgetCrd, widgetSpec } from './fixtures.ts';
import { interleave, memoryOf, print, printRatio, timed } from './measure.ts';
import { dryDelete, dryUpdate, metric, type Rig } from './rig.ts';
import { installPrometheus, tighten } from './updates.ts';

let serial = 0;

/** Prunes a field and bounds three others. No two changes are equal, so none is answered from an earlier scan. */
function stricter(): Schema {
  const properties = {
    name: { type: 'string', maxLength: 63, pattern: '^[a-z][-a-z0-9]*$' },
    number: { type: 'integer', maximum: 60_000 + serial++ },
    host: { type: 'string', maxLength: 253, minLength: 1 },
  };
  return { properties };
}

function withRules(): Schema {
  const rules = ['self.number > 0', "self.host.endsWith('.local') || self.name.startsWith('external-')"];
  return { ...stricter(), 'x-kubernetes-validations': rules.map((rule) => ({ rule })) };
}

export async function fullScan(rig: Rig, count: number, rounds: number): Promise<void> {
  const crd = await install(rig.plane, widgetCrd('guard'), count);
  const arms = {
    download: () => download(rig, crd),
    schema: () => scan(rig, crd, stricter(), count),
    cel: () => scan(rig, crd, withRules(), count),
  };
  const samples = await interleave(arms, { rounds });
  printRatio(`scan of ${count} objects, pruning and schema / download`, samples.schema, samples.download);
  printRatio(`scan of ${count} objects, with 32 CEL runs each / download`, samples.cel, samples.download);
  print('  peak memory of the guard', `${memoryOf(rig.guard, 'VmHWM')} MiB`);
}

export async function deletesUnderLoad(rig: Rig): Promise<void> {
  const large = await install(rig.plane, widgetCrd('guard'), 15_000);
  const victim = await install(rig.plane, widgetCrd('guard'), 1000);
  const [unguarded, guarded] = [await installPrometheus(rig, 'none'), await installPrometheus(rig, 'guard')];
  const samples = { download: [] as number[], scan: [] as number[] };

  /** The API server validates the same large updates in both arms. */
  const during = async (work: Promise<unknown>, prometheus: Crd, times: number[]): Promise<void> => {
    let busy = true;
    const repeat = async (step: () => Promise<unknown>): Promise<void> => {
      while (busy) await step();
    };
    await Promise.all([
      work.finally(() => {
        busy = false;
      }),
      repeat(() => dryUpdate(rig, prometheus.metadata.name, edited(prometheus, tighten))),
      repeat(async () => times.push(await timed(() => dryDelete(rig, victim, '1,000 Widgets')))),
    ]);
  };
  const arms = {
    download: () => during(download(rig, large), unguarded, samples.download),
    scan: () => during(scan(rig, large, stricter(), 15_000), guarded, samples.scan),
  };
  await interleave(arms, { rounds: 4 });
  for (const rank of [50, 99]) {
    printRatio('delete verdict during scans and compiles / during a download', samples.scan, samples.download, rank);
  }
}

/** The same pages as a scan reads, with no object parsed. */
export async function download({ plane }: Rig, crd: Crd): Promise<void> {
  const parse = (text: string): List<never> => {
    const { metadata } = JSON.parse(`{${text.slice(text.lastIndexOf('"metadata":'))}`);
    // The pager sizes its next request by the number of items.
    const length = Math.ceil(text.length / (text.indexOf('},{"apiVersion"') + 1 || text.length));
    return { metadata, items: Array.from({ length }) };
  };
  for await (const _ of listPages(plane.api, collectionPath(crd, 'v1'), { parse }));
}

/** From the update's being sent until the guard has checked every object, in the background if need be. */
async function scan(rig: Rig, crd: Crd, port: Schema, count: number): Promise<void> {
  const expected = (await metric(rig, 'scanned_objects_total')) + count;
  const after = edited(crd, (spec) => Object.assign(spec, widgetSpec(port, {})));
  try {
    await dryUpdate(rig, crd.metadata.name, after);
  } catch (error) {
    if (!(hasCode(error, 403) && error.message.includes('still checking'))) throw error;
    while ((await metric(rig, 'scanned_objects_total')) < expected && (await metric(rig, 'scans_running')) > 0)
      await sleep(200);
  }
  if ((await metric(rig, 'scanned_objects_total')) < expected) throw new Error('the scan ended early');
}
