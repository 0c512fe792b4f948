import { trimmedVersions } from '../../kube/change.ts';
import { findVersion, storedVersions } from '../../kube/crd.ts';
import {
  hasTransitionRules,
  loosenSchema,
  mayLoosen,
  tightenSchema,
  withoutTransitionRules,
} from '../restore/loosen.ts';
import type { Trials } from './round-trip.ts';
import {
  findMissingValues,
  type LossyUpdate,
  type MissingValues,
  type ReturnedValues,
  returnValues,
  writeVersion,
} from './values.ts';

/** What an update took that the cluster still lacks. */
export interface UpdateHarm extends MissingValues {
  /** The versions that it took out of `status.storedVersions`. */
  trimmed: string[];
  trials: Trials;
}

export async function findUpdateHarm(update: Omit<LossyUpdate, 'trials'>): Promise<UpdateHarm> {
  const { saved, requested, live } = update;
  const isSameCrd = live.metadata.uid === saved.metadata.uid;
  const trimmed = trimmedVersions({ type: 'update', before: saved, after: requested }).filter(
    (version) => isSameCrd && !storedVersions(live).includes(version),
  );
  // With the generation unchanged, the update was refused further on, or never was asked of the API server.
  const isUnchanged = isSameCrd && live.metadata.generation === saved.metadata.generation;
  const trials: Trials = new Map();
  return {
    trimmed,
    trials,
    ...(isUnchanged
      ? { objects: 0, paths: [], stillPruned: false, staysAway: false }
      : await findMissingValues({ ...update, trials })),
  };
}

/** A rule that uses `oldSelf` may forbid adding a value back. Such rules are then lifted for a second try. */
export async function returnAllValues(update: LossyUpdate): Promise<ReturnedValues> {
  const { api, saved, live, copies } = update;
  const first = await returnValues(update);
  const version = copies[0] && findVersion(saved, writeVersion(live, copies[0]));
  const isRefused = first.failures.some(({ cause }) => cause.startsWith('fails validation'));
  if (!isRefused || !version || !hasTransitionRules(version)) return first;
  if (!mayLoosen(live, saved, version.name)) return first;
  try {
    await loosenSchema(api, saved, version.name, withoutTransitionRules);
    const { written, failures, notes } = await returnValues(update);
    if (written > 0)
      notes.push('the rules that use oldSelf were lifted for a moment, because they refused some values');
    return { written: first.written + written, intact: first.intact, failures, notes };
  } finally {
    await tightenSchema(api, saved);
  }
}
