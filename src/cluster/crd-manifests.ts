import { type CrdNames, heldNames } from '../kube/documents/crd-names.ts';
import { stringifyExact } from '../kube/documents/exact-json.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import type { Crd } from '../kube/types.ts';
import { APPLY_PATCH, type Api, JSON_PATCH } from './api.ts';
import { listPages } from './list.ts';
import { CRDS, crdPath } from './paths.ts';

interface DryRunOption {
  dryRun?: boolean;
}

/** A server-side apply that takes over the fields it sets. It creates the CRD if there is none. */
export function applyCrd(api: Api, crd: Crd, { dryRun }: DryRunOption = {}): Promise<Crd> {
  return api.json({
    method: 'PATCH',
    path: crdPath(crd.metadata.name),
    contentType: APPLY_PATCH,
    query: { fieldManager: FIELD_MANAGER, force: true, dryRun: dryRun ? 'All' : undefined },
    body: stringifyExact(crd),
  });
}

/**
 * Makes the spec, labels and annotations exactly those of `crd`, whoever owns their fields.
 * If `crd` has a resourceVersion, a CRD that was written since then is refused with 409.
 */
export function overwriteCrd(api: Api, { metadata, spec }: Crd, { dryRun }: DryRunOption = {}): Promise<Crd> {
  const { name, labels = {}, annotations = {}, resourceVersion } = metadata;
  const values = {
    '/spec': spec,
    '/metadata/labels': labels,
    '/metadata/annotations': annotations,
    ...(resourceVersion && { '/metadata/resourceVersion': resourceVersion }),
  };
  return api.json({
    method: 'PATCH',
    path: crdPath(name),
    contentType: JSON_PATCH,
    query: { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined },
    body: stringifyExact(Object.entries(values).map(([path, value]) => ({ op: 'add', path, value }))),
  });
}

/** The names that are taken. The schemas, which can add up to hundreds of megabytes, are let go page by page. */
export async function listCrdNames(api: Api): Promise<CrdNames[]> {
  const names: CrdNames[] = [];
  for await (const { objects } of listPages<Crd>(api, CRDS)) names.push(...objects.map(heldNames));
  return names;
}
