import type { Manifest } from '../kube/documents/manifest.ts';
import { ownersOf, type Prediction, setAt } from '../kube/documents/predict.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import type { Crd } from '../kube/types.ts';

/** For a server-side apply of the manifest. It leaves out what stays as it is, so as not to become an owner of that. */
export function bodyToApply({ crd }: Manifest, prediction: Prediction, live?: Crd): Crd {
  const spec = structuredClone(prediction.spec);
  for (const path of prediction.kept) {
    const isOurs = live && ownersOf(live, path).some(({ manager }) => manager === FIELD_MANAGER);
    if (!isOurs) setAt(spec, path, undefined);
  }
  return { ...crd, metadata: { ...crd.metadata, resourceVersion: live?.metadata.resourceVersion }, spec };
}

/** For making the CRD exactly what was predicted. */
export function bodyToOverwrite({ after, spec }: Prediction, resourceVersion?: string): Crd {
  return { ...after, metadata: { ...after.metadata, resourceVersion }, spec };
}
