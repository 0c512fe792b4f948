import { APPLY_PATCH, type ApiRequest, JSON_PATCH } from '../../cluster/api.ts';
import { crdPath } from '../../cluster/paths.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import type { Manifest } from '../../kube/documents/manifest.ts';
import { ownersOf, type Prediction, setAt } from '../../kube/documents/predict.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import type { Crd } from '../../kube/types.ts';

/** A server-side apply of the manifest. It leaves out what stays as it is, so as not to become an owner of that. */
export function applyRequest({ crd }: Manifest, prediction: Prediction, live?: Crd): ApiRequest {
  const spec = structuredClone(prediction.spec);
  for (const path of prediction.kept) {
    const isOurs = live && ownersOf(live, path).some(({ manager }) => manager === FIELD_MANAGER);
    if (!isOurs) setAt(spec, path, undefined);
  }
  const metadata = { ...crd.metadata, resourceVersion: live?.metadata.resourceVersion };
  return {
    method: 'PATCH',
    path: crdPath(crd.metadata.name),
    contentType: APPLY_PATCH,
    query: { fieldManager: FIELD_MANAGER, force: true },
    body: stringifyExact({ ...crd, metadata, spec }),
  };
}

/** Makes the CRD exactly what was predicted, whoever owns its fields. */
export function replaceRequest({ after, spec }: Prediction, resourceVersion?: string): ApiRequest {
  const { name, labels, annotations } = after.metadata;
  const values = {
    '/spec': spec,
    '/metadata/labels': labels,
    '/metadata/annotations': annotations,
    ...(resourceVersion && { '/metadata/resourceVersion': resourceVersion }),
  };
  return {
    method: 'PATCH',
    path: crdPath(name),
    contentType: JSON_PATCH,
    query: { fieldManager: FIELD_MANAGER },
    body: stringifyExact(Object.entries(values).map(([path, value]) => ({ op: 'add', path, value }))),
  };
}
