import { type Api, MERGE_PATCH } from '../client/api.ts';
import { ApiError } from '../client/errors.ts';
import { type ApiPath, collectionPath, subPath } from '../client/paths.ts';
import { getObject } from '../cluster/objects.ts';
import { hiddenVersions, mayLoseFields, richerVersions } from '../impact/stored-fields.ts';
import { servedVersions, storageVersion, usesConversionWebhook } from '../kube/crd.ts';
import { parseExact } from '../kube/documents/exact-json.ts';
import { isObject, own } from '../kube/json.ts';
import { lostFields } from '../kube/lost-fields.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import { parseGoDuration } from '../kube/time.ts';
import type { Crd, KubeObject, ObjectMeta } from '../kube/types.ts';
import { convert } from './conversion.ts';

/** A rewrite through `version`, which is the storage version or is about to become it. */
export interface PlannedRewrite {
  api: Api;
  crd: Crd;
  version: string;
}

/**
 * The paths of the values that an object would lose. `oldVersions` are the other versions at which it may be stored.
 * Rejects with a conflict if it is written meanwhile.
 */
export async function lostValues(
  planned: PlannedRewrite,
  listed: ObjectMeta,
  oldVersions: string[],
): Promise<string[]> {
  const { api, crd, version } = planned;
  const isConverted = usesConversionWebhook(crd);
  refuseUnserved(planned, isConverted ? oldVersions : hiddenVersions(crd, version));
  const lost: string[] = [];
  const differing = oldVersions.filter((old) => servedVersions(crd).includes(old) && mayLoseFields(crd, old, version));
  for (const from of isConverted ? oldVersions : new Set([...richerVersions(crd, version), ...differing])) {
    const before = await getObject(api, pathAt(crd, from, listed));
    const after = await (isConverted ? roundTrip(planned, listed, from) : getObject(api, pathAt(crd, version, listed)));
    if (before.metadata.resourceVersion !== after.metadata.resourceVersion) {
      throw new ApiError(409, { message: 'it keeps changing' });
    }
    lost.push(...(isConverted ? lostInConversion(before, after) : lostFields(before, after)));
  }
  return [...new Set(lost)];
}

function pathAt(crd: Crd, version: string, { namespace, name }: ObjectMeta): ApiPath {
  return subPath(collectionPath(crd, version, namespace), name);
}

function refuseUnserved({ crd, version }: PlannedRewrite, holding: string[]): void {
  const hidden = holding.filter((name) => !servedVersions(crd).includes(name)).join(', ');
  if (!hidden) return;
  throw new Error(
    `objects of ${crd.metadata.name} may be stored at ${hidden} with fields that ${version} lacks, and a rewrite would erase them unseen: serve ${hidden} again, or pass --drop-fields`,
  );
}

/** The object as it would read at `from` once it is stored at the new version. */
async function roundTrip({ api, crd, version }: PlannedRewrite, listed: ObjectMeta, from: string): Promise<KubeObject> {
  if (storageVersion(crd) !== version)
    return convert(api, crd, await getObject(api, pathAt(crd, version, listed)), from);
  // A dry run encodes the object at the storage version, and decodes it again for the answer.
  const query = { dryRun: 'All', fieldManager: FIELD_MANAGER };
  const path = pathAt(crd, from, listed);
  return parseExact(await api.text({ method: 'PATCH', path, contentType: MERGE_PATCH, query, body: {} }));
}

/** Of the metadata, a webhook may change only labels and annotations. It may keep notes of its own in the latter. */
function lostInConversion(before: KubeObject, after: KubeObject): string[] {
  const { labels = {}, annotations = {} } = before.metadata;
  const kept = { ...after, metadata: { labels: after.metadata.labels ?? {} } };
  return [
    ...alteredValues({ ...before, metadata: { labels } }, kept),
    ...lostFields(annotations, after.metadata.annotations ?? {}, 'metadata.annotations'),
  ];
}

/** What is missing or has another value. A webhook in Go leaves out what is empty, and spells durations its own way. */
function alteredValues(before: unknown, after: unknown, path = ''): string[] {
  if (Array.isArray(before)) {
    return before.flatMap((item, index) =>
      alteredValues(item, Array.isArray(after) ? after[index] : undefined, `${path}[*]`),
    );
  }
  if (isObject(before)) {
    if (!isObject(after)) return [path];
    return Object.keys(before).flatMap((key) =>
      alteredValues(before[key], own(after, key), path ? `${path}.${key}` : key),
    );
  }
  const isOmitted = after === undefined && (before === '' || before === null);
  return before === after || isOmitted || isSameDuration(before, after) ? [] : [path];
}

function isSameDuration(a: unknown, b: unknown): boolean {
  const duration = typeof a === 'string' ? parseGoDuration(a) : undefined;
  return duration !== undefined && typeof b === 'string' && duration === parseGoDuration(b);
}
