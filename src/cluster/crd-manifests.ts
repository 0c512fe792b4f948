import { json } from 'node:stream/consumers';
import { APPLY_PATCH, type Api, type ApiRequest, JSON_PATCH } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { CRDS, crdPath } from '../client/paths.ts';
import { warningsOf } from '../client/warnings.ts';
import { type CrdNames, heldNames } from '../kube/documents/crd-names.ts';
import { stringifyExact } from '../kube/documents/exact-json.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import type { Crd } from '../kube/types.ts';

export interface ManifestWriteOptions {
  dryRun?: boolean;
  onWarning?(warning: string): void;
}

/** A server-side apply that takes over the fields it sets. It creates the CRD if there is none. */
export function applyCrd(api: Api, crd: Crd, options: ManifestWriteOptions = {}): Promise<Crd> {
  const request = { contentType: APPLY_PATCH, query: { force: true }, body: stringifyExact(crd) };
  return patch(api, crd.metadata.name, request, options);
}

/**
 * Makes the spec, labels and annotations exactly those of `crd`, whoever owns their fields.
 * If `crd` has a resourceVersion, a CRD that was written since then is refused with 409.
 */
export function overwriteCrd(api: Api, { metadata, spec }: Crd, options: ManifestWriteOptions = {}): Promise<Crd> {
  const { name, labels = {}, annotations = {}, resourceVersion } = metadata;
  const values = {
    '/spec': spec,
    '/metadata/labels': labels,
    '/metadata/annotations': annotations,
    ...(resourceVersion && { '/metadata/resourceVersion': resourceVersion }),
  };
  const body = stringifyExact(Object.entries(values).map(([path, value]) => ({ op: 'add', path, value })));
  return patch(api, name, { contentType: JSON_PATCH, body }, options);
}

async function patch(
  api: Api,
  name: string,
  request: Pick<ApiRequest, 'contentType' | 'query' | 'body'>,
  { dryRun, onWarning }: ManifestWriteOptions,
): Promise<Crd> {
  const query = { ...request.query, fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined };
  const response = await api.stream({ ...request, method: 'PATCH', path: crdPath(name), query });
  for (const warning of warningsOf(response)) onWarning?.(warning);
  return (await json(response)) as Crd;
}

/** The names that are taken. The schemas, which can add up to hundreds of megabytes, are let go page by page. */
export async function listHeldNames(api: Api): Promise<CrdNames[]> {
  const names: CrdNames[] = [];
  for await (const { objects } of listPages<Crd>(api, CRDS)) names.push(...objects.map(heldNames));
  return names;
}
