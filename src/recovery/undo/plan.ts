import type { Api } from '../../client/api.ts';
import { findExactCrd } from '../../cluster/crds.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { trimmedVersions } from '../../kube/change.ts';
import { findVersion, objectName, servedVersions, storedVersions } from '../../kube/crd.ts';
import { parseExact } from '../../kube/documents/exact-json.ts';
import { jsonEqual } from '../../kube/json.ts';
import { command } from '../../kube/text.ts';
import type { Crd, JsonObject } from '../../kube/types.ts';
import type { Progress } from '../../util/progress.ts';
import { type Copy, readCrd, readObjects } from '../copy/open.ts';
import { waitUntilGone } from '../removal/gone.ts';
import { isLoosened, LOOSENINGS } from '../restore/loosen.ts';
import { isMarked, isUnfinished } from '../restore/mark.ts';
import type { StoredSnapshot } from '../snapshots/list.ts';
import type { OpenSnapshot } from '../snapshots/open.ts';
import { lostLocations, narrowingOf } from './lost-values.ts';
import { planRollback, type Rollback } from './roll-back.ts';
import { withoutTransitionRules } from './transition-rules.ts';
import { findMissingValues, type MissingValues } from './values.ts';

/** What it takes to undo the loss that one snapshot was made for, as the cluster is now. */
export interface UndoPlan {
  snapshot: StoredSnapshot;
  copy: Copy;
  saved: Crd;
  live?: Crd;
  /** Present if objects may have been deleted by the change. After an update, a deleted object is an edit to keep. */
  restore?: MissingObjects;
  /** Present after an update, while the CRD exists. */
  update?: MissingValues & { requested: Crd; trimmed: string[] };
  rollback?: Rollback;
  /** An earlier run was killed while it had loosened the saved schema. */
  leftLoosened?: boolean;
}

interface MissingObjects {
  objects: number;
  /** The live CRD could not take them as they were saved. */
  needOldSchema: boolean;
}

export async function planUndo(
  api: Api,
  snapshot: StoredSnapshot,
  { copy, requested }: OpenSnapshot,
  progress: Progress,
): Promise<UndoPlan> {
  const saved = await readCrd(copy, parseExact);
  const live = await findLastingCrd(api, snapshot.crd, progress);
  const plan: UndoPlan = { snapshot, copy, saved, live };
  if (!live) return { ...plan, restore: { objects: copy.manifest.objects, needOldSchema: false } };
  plan.leftLoosened = isLoosenedFrom(live, saved);
  const isSameCrd = live.metadata.uid === saved.metadata.uid;
  if (!requested || !isSameCrd) plan.restore = await findMissingObjects(api, copy, saved, live);
  if (requested) {
    const after = { ...saved, ...requested };
    const trimmed = trimmedVersions({ type: 'update', before: saved, after }).filter(
      (version) => isSameCrd && !storedVersions(live).includes(version),
    );
    // With the generation unchanged, the update was refused further on, or never was asked of the API server.
    const values =
      isSameCrd && live.metadata.generation === saved.metadata.generation
        ? { objects: 0, paths: [], stillPruned: false }
        : await findMissingValues({ api, copy, saved, requested: after, live }, progress);
    plan.update = { ...values, requested: after, trimmed };
  }
  if (plan.leftLoosened) return plan;
  if (plan.restore?.needOldSchema || plan.update?.stillPruned || plan.update?.trimmed.length) {
    plan.rollback = await planRollback(api, saved, live);
  }
  return plan;
}

/** Whether the snapshot holds something that the cluster now lacks. */
export function hasWork({ saved, live, restore, update, rollback, leftLoosened }: UndoPlan): boolean {
  if (!live || isUnfinished(live.metadata, saved.metadata) || rollback || leftLoosened) return true;
  return Boolean(restore?.objects || update?.objects || update?.trimmed.length);
}

/** The live CRD. One that is being deleted is waited for, and then counts as gone. */
async function findLastingCrd(api: Api, name: string, progress: Progress): Promise<Crd | undefined> {
  const live = await findExactCrd(api, name);
  if (!live?.metadata.deletionTimestamp) return live;
  const holder = await waitUntilGone(api, live, progress);
  if (!holder) return findExactCrd(api, name);
  const rescue = command('crd-keeper', 'rescue', name, '--to', './backup');
  throw new Error(`${name} is still being deleted, held by ${holder}. Run "${rescue}", and then undo again`);
}

/** Another snapshot's schema must not be taken for the one to put back. */
function isLoosenedFrom(live: Crd, saved: Crd): boolean {
  if (!isLoosened(live)) return false;
  return saved.spec.versions.every((version) => {
    const schema = findVersion(live, version.name)?.schema;
    const forms = [version, ...[...LOOSENINGS, withoutTransitionRules].map((loosen) => loosen(version))];
    return forms.some((form) => jsonEqual(form.schema, schema));
  });
}

async function findMissingObjects(api: Api, copy: Copy, saved: Crd, live: Crd): Promise<MissingObjects> {
  const present = new Set<string>();
  for await (const { objects } of clusterSource(api).pages(live, { metadataOnly: true })) {
    for (const { metadata } of objects) {
      const isWhole = !metadata.deletionTimestamp && !isMarked(metadata);
      if (isWhole) present.add(objectName(metadata));
    }
  }
  const { version } = copy.manifest;
  const narrowing = narrowingOf(saved, live, version);
  const missing: MissingObjects = { objects: 0, needOldSchema: false };
  for await (const page of readObjects(copy, JSON.parse)) {
    for (const object of page.filter(({ metadata }) => !present.has(objectName(metadata)))) {
      missing.objects++;
      missing.needOldSchema ||=
        !servedVersions(live).includes(version) || lostLocations(object as JsonObject, narrowing).length > 0;
    }
  }
  return missing;
}
