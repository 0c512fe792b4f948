/**
 * Which saved values does a conversion webhook drop on the way to the storage version? The answer to a dry run has been
 * converted to that version and back, so a dry run with the saved content shows it.
 */
import type { Api } from '../../client/api.ts';
import { ApiError } from '../../client/errors.ts';
import { type ApiPath, subPath } from '../../client/paths.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import { getObject, replaceObject } from '../../cluster/objects.ts';
import { objectName, storageVersion, usesConversionWebhook } from '../../kube/crd.ts';
import type { Crd, JsonObject, KubeObject, Schema } from '../../kube/types.ts';
import type { Location } from '../../schema/path.ts';
import { versionOf } from '../loss.ts';
import { mergeValues, missingIn } from './merge-values.ts';
import { hasStatusResource, objectPath } from './write-values.ts';

/** For each object that was tried, where its values may not survive. No trial shows that once the old storage version is back. */
export type Trials = Map<string, Location[]>;

/** An update, and the cluster as it is now. */
export interface Aftermath {
  api: Api;
  requested: Crd;
  live: Crd;
  trials: Trials;
}

/** Where the saved values may not survive. Undefined if objects no longer take the way that the update gave them. */
export async function droppedOnTheWay(
  update: Aftermath,
  saved: KubeObject,
  schema: Schema,
): Promise<Location[] | undefined> {
  const { requested, live, trials } = update;
  const key = `${saved.apiVersion} ${objectName(saved.metadata)}`;
  if (!trials.has(key) && usesConversionWebhook(live) && storageVersion(live) === storageVersion(requested)) {
    trials.set(key, missingIn(mergeValues(saved as JsonObject, await survivors(update, saved), 'anything', schema)));
  }
  return trials.get(key);
}

/** A part that the API server refuses to try is left out, since nothing shows that it survives. */
async function survivors({ api, live }: Aftermath, saved: KubeObject): Promise<JsonObject> {
  const path = objectPath(live, versionOf(saved), saved.metadata);
  const tryAt = (target: ApiPath): Promise<JsonObject> =>
    retryConflicts(async () => {
      const { metadata } = await getObject(api, path);
      return (await replaceObject(api, target, { ...saved, metadata }, { dryRun: true })) as JsonObject;
    }).catch((error: unknown) => (error instanceof ApiError ? {} : Promise.reject(error)));
  const answer = await tryAt(path);
  if (saved.status === undefined || !hasStatusResource(live, saved)) return answer;
  const { status: _, ...rest } = answer;
  const { status } = await tryAt(subPath(path, 'status'));
  return status === undefined ? rest : { ...rest, status };
}
