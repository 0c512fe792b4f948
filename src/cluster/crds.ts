import type { Crd } from '../kube/types.ts';
import type { Api } from './api.ts';
import { ifFound } from './errors.ts';
import { crdPath } from './paths.ts';

export function findCrd(api: Api, name: string, signal?: AbortSignal): Promise<Crd | undefined> {
  return ifFound(api.json<Crd>({ path: crdPath(name), signal }));
}

export async function requireCrd(api: Api, name: string): Promise<Crd> {
  const crd = await findCrd(api, name);
  if (!crd) throw new Error(`the cluster has no CRD named ${name} (the name is PLURAL.GROUP, as in "kubectl get crd")`);
  return crd;
}
