import { timestamp } from '../../kube/time.ts';
import { findConfigMap } from '../../recovery/snapshots/secrets.ts';
import type { Cluster } from '../check.ts';
import { type RecordEntry, recordName } from './format.ts';
import { recordIn } from './parse.ts';

/** The entries about the selected CRDs, the latest first. Those of CRDs that no longer exist are among them. */
export async function readRecord({ api, guard, selects, note }: Cluster): Promise<RecordEntry[]> {
  const name = recordName(guard.name);
  const record = recordIn(await findConfigMap(api, guard.namespace, name));
  if (!record) throw new Error(`ConfigMap ${guard.namespace}/${name} is damaged: delete it`);
  if (record.droppedUntil) {
    note(`the record of decisions was full, so it lacks some from before ${timestamp(record.droppedUntil)}`);
  }
  return record.entries.filter(({ crd }) => selects(crd));
}
