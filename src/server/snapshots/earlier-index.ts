import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { findConfigMap, writeConfigMap } from '../../recovery/snapshots/secrets.ts';
import type { IndexEntry, SnapshotIndex } from './entries.ts';

const KEY = 'index.json';

interface EarlierEntry extends Pick<IndexEntry, 'id' | 'crd' | 'uid' | 'createdAt' | 'touchedAt' | 'parts' | 'bytes'> {
  stage: 'writing' | 'saved' | 'removing';
  holds?: { base?: string };
}

/** Release 0.2.0 kept all entries in one ConfigMap. This moves them to the index, so that their snapshots expire. */
export async function moveEarlierEntries(
  api: Api,
  { name, namespace }: { name: string; namespace: string },
  index: SnapshotIndex,
): Promise<void> {
  const found = await findConfigMap(api, namespace, `${name}-snapshots`);
  const entries: EarlierEntry[] = JSON.parse(found?.data?.[KEY] ?? '{}').entries ?? [];
  if (!found || entries.length === 0) return;
  for (const { id, crd, uid, createdAt, touchedAt, parts, bytes, stage, holds } of entries) {
    // A snapshot has to last as long as any that builds on it.
    const built = entries.filter((other) => other.holds?.base === id).map((other) => other.createdAt);
    const covers = holds && stage !== 'removing' ? {} : undefined;
    const entry = { id, crd, uid, createdAt: Math.max(createdAt, ...built), touchedAt, parts, bytes, covers };
    await index
      .write(entry, true)
      .catch((error) => (hasCode(error, 409) ? index.write(entry, false) : Promise.reject(error)));
  }
  // After a conflict, the next round finds whatever is left.
  await writeConfigMap(api, namespace, { ...found, data: {} }).catch(
    (error) => hasCode(error, 409) || Promise.reject(error),
  );
}
