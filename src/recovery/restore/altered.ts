/**
 * A mutating webhook may change or drop a saved value as it is written, and a later run would take that for an edit. So
 * an annotation on the object has a digest of what the cluster put at each such path. The value counts as lost for as
 * long as that is still there.
 */
import { createHash } from 'node:crypto';
import type { Api } from '../../client/api.ts';
import { patchObjectMetadata } from '../../cluster/objects.ts';
import { annotationsFit } from '../../kube/annotations.ts';
import { command } from '../../kube/command.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import type { Crd, KubeObject, ObjectMeta } from '../../kube/types.ts';
import { isAtOrBelow } from '../../schema/path.ts';
import { versionOf } from '../loss.ts';
import { objectPath } from '../updates/write-values.ts';
import { type ComparedValues, differingValues, listPaths } from './compare.ts';
import { contentOf } from './content.ts';
import { ALTERED_MARK } from './mark.ts';

/** Of the values that `wanted` adds to `live`, those that the answer to its write lacks or has changed. */
export function notTaken(live: KubeObject, wanted: KubeObject, written: KubeObject): ComparedValues[] {
  const added = differingValues(contentOf(live), contentOf(wanted));
  return differingValues(contentOf(wanted), contentOf(written)).filter(
    (value) => isLostInUpdate(value) && added.some((outer) => isAtOrBelow(value.path, outer.path)),
  );
}

/** Many webhooks stamp each update with its time or its author, so a label or an annotation is lost only if it goes. */
export function isLostInUpdate({ path, before, after }: ComparedValues): boolean {
  return before !== undefined && (after === undefined || !isAtOrBelow(path, 'metadata'));
}

/** Brings the annotation up to date with `outcome.lost`, and adds to that what earlier writes lost. Returns the object. */
export async function noteAltered(
  { api, crd, dryRun }: { api: Api; crd: Crd; dryRun?: boolean },
  saved: KubeObject,
  live: KubeObject,
  outcome: { lost: string[] },
): Promise<KubeObject> {
  const note = live.metadata.annotations?.[ALTERED_MARK];
  if (note === undefined && outcome.lost.length === 0) return live;
  const [noted, lost] = [new Set(note?.split(' ')), new Set(outcome.lost)];
  const altered = differingValues(contentOf(saved), contentOf(live)).filter(
    (value) => lost.has(value.path) || noted.has(digestOf(value)),
  );
  outcome.lost = [...new Set([...lost, ...altered.map(({ path }) => path)])];
  const digests = altered.map(digestOf).join(' ');
  if (dryRun || digests === note || !annotationsFit({ ...live.metadata.annotations, [ALTERED_MARK]: digests }))
    return live;
  const annotations = { [ALTERED_MARK]: digests || null };
  return patchObjectMetadata(api, objectPath(crd, versionOf(live), live.metadata), { annotations });
}

function digestOf({ path, after }: ComparedValues): string {
  return createHash('sha256').update(stringifyExact({ path, after })).digest('hex').slice(0, 12);
}

/** `remedy` is what gets the saved values in. */
export function alteredCause(crd: string, { namespace, name }: ObjectMeta, paths: string[], remedy: string): string {
  const accept = command('kubectl', 'annotate', crd, name, ...(namespace ? ['-n', namespace] : []), `${ALTERED_MARK}-`);
  return `is written, but the cluster changed or dropped ${listPaths(paths)}: once that is mended, ${remedy}. To accept it as it is: ${accept}`;
}
