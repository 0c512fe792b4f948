import type { Crd } from './types.ts';

/**
 * `migrate` relabels managedFields to the storage version, and so erases the only sign of who wrote at another one.
 * It first notes those field managers in this annotation of the CRD.
 */
export const MIGRATED_WRITERS_ANNOTATION = 'crd-keeper/migrated-writers';

/** Keeps the annotation small, however many field managers there are. */
const MAX_WRITERS = 20;

/** The field managers whose entries `migrate` moved away from `version`. */
export function migratedWriters(crd: Crd, version: string): string[] {
  return notedWriters(crd).get(version) ?? [];
}

/** The annotation's value once it also names `found`, by version. Undefined if it names them already. */
export function withMigratedWriters(crd: Crd, found: Map<string, Set<string>>): string | undefined {
  const noted = notedWriters(crd);
  let grew = false;
  for (const [version, writers] of found) {
    const known = noted.get(version) ?? [];
    const all = [...new Set([...known, ...writers])].slice(0, MAX_WRITERS);
    grew ||= all.length > known.length;
    noted.set(version, all.sort());
  }
  return grew ? JSON.stringify({ uid: crd.metadata.uid, versions: Object.fromEntries(noted) }) : undefined;
}

/** A note that is damaged, or was copied from another CRD, names nobody. */
function notedWriters({ metadata }: Crd): Map<string, string[]> {
  try {
    const { uid, versions } = JSON.parse(metadata.annotations?.[MIGRATED_WRITERS_ANNOTATION] ?? '');
    const entries = uid === metadata.uid ? Object.entries<unknown[]>(versions) : [];
    return new Map(entries.map(([version, writers]) => [version, writers.map(String)]));
  } catch {
    return new Map();
  }
}
