import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../scripts/control-plane/process.ts';
import { deleteCrd } from '../src/cluster/crds.ts';
import { readDenial } from '../src/cluster/denial.ts';
import { DEFAULT_NAMESPACE } from '../src/kube/names.ts';
import { listSnapshots } from '../src/recovery/snapshots/list.ts';
import { deleteSecret } from '../src/recovery/snapshots/secrets.ts';
import { byteSize } from '../src/recovery/snapshots/size.ts';
import { install, widgetCrd } from './fixtures.ts';
import { interleave, memoryOf, print, printRatio } from './measure.ts';
import { metric, type Rig } from './rig.ts';
import { download } from './scans.ts';

const POLL_MS = 50;

/** From a delete's being sent until the snapshot of its denial is complete. */
export async function snapshotTime(rig: Rig, count: number, rounds: number): Promise<void> {
  const { api } = rig.plane;
  const crd = await install(rig.plane, widgetCrd('guard'), count);
  let taken = 0;
  let bytes = 0;
  const snapshot = async (): Promise<void> => {
    await deleteCrd(api, crd.metadata.name).catch((error) => readDenial(error) ?? Promise.reject(error));
    for (taken++; ; await sleep(POLL_MS)) {
      const contents = (await listSnapshots(api, DEFAULT_NAMESPACE))[0]?.contents;
      bytes = contents?.bytes ?? 0;
      if (contents?.objects === count) return;
      if (rig.guard.output().includes('no snapshot was made')) throw new Error(rig.guard.output().slice(-2000));
    }
  };
  // Or else the next denial would find its objects saved already.
  const before = async (): Promise<void> => {
    await waitFor('the server to be idle', async () => (await metric(rig, 'snapshots_total')) === taken);
    for (const { secrets } of await listSnapshots(api, DEFAULT_NAMESPACE)) {
      for (const name of secrets) await deleteSecret(api, DEFAULT_NAMESPACE, name);
    }
    await rig.plane.kubectl(['delete', 'configmap', 'crd-keeper-snapshots', '-n', DEFAULT_NAMESPACE]);
  };
  const samples = await interleave({ snapshot, download: () => download(rig, crd) }, { rounds, before });
  printRatio(`snapshot of ${count} objects / download`, samples.snapshot, samples.download);
  print('  its size, and the peak memory of the server', `${byteSize(bytes)}, ${memoryOf(rig.guard, 'VmHWM')} MiB`);
}
