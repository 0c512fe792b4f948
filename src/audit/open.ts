import type { Api } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { CRDS } from '../client/paths.ts';
import { findGuard } from '../cluster/guard.ts';
import { preferredVersion, storageVersion } from '../kube/crd.ts';
import type { Crd } from '../kube/types.ts';
import { unfitBounds } from '../schema/unfit-bounds.ts';
import { messageOf } from '../util/errors.ts';
import type { Cluster, ServerState } from './check.ts';
import { serverState } from './server.ts';

/** What was left out of a result. */
export interface Omissions {
  /** What could not be checked, and why. */
  gaps: { crd?: string; message: string }[];
  notes: string[];
}

export interface OpenCluster {
  cluster: Cluster;
  /** A failure of `work` becomes a gap, so that the rest can go on. */
  attempt<T>(subject: string, work: () => T | Promise<T>, crd?: string): Promise<T | undefined>;
  /** Those so far. */
  omissions(): Omissions;
}

/** Reads what `audit` and `status` both start from: the CRDs, the install, and whether its server answers. */
export async function openCluster(api: Api, selects: (crd: string) => boolean): Promise<OpenCluster> {
  const [everyCrd, guard] = await Promise.all([listOutlines(api), findGuard(api)]);
  const notes = new Set<string>();
  const gaps: Omissions['gaps'] = [];
  const attempt: OpenCluster['attempt'] = async (subject, work, crd) => {
    try {
      return await work();
    } catch (error) {
      gaps.push({ crd, message: `could not check ${subject}: ${messageOf(error)}` });
      return undefined;
    }
  };
  const known: Omit<Cluster, 'server'> = {
    api,
    guard,
    selects,
    crds: everyCrd.filter(({ metadata }) => selects(metadata.name)),
    everyCrd,
    now: Date.now(),
    note: (text) => notes.add(text),
    gap: (message) => gaps.push({ message }),
  };
  const server: ServerState = (await attempt("crd-keeper's server", () => serverState(known))) ?? { state: 'unknown' };
  return {
    cluster: { ...known, server },
    attempt,
    omissions: () => ({
      gaps: gaps.toSorted((a, b) => (a.crd ?? '').localeCompare(b.crd ?? '')),
      notes: [...notes].sort(),
    }),
  };
}

/** Schemas are nearly all of a CRD's size, and kubectl keeps a second copy of them in an annotation. */
async function listOutlines(api: Api): Promise<Crd[]> {
  const crds: Crd[] = [];
  for await (const { objects } of listPages<Crd>(api, CRDS)) {
    for (const crd of objects) {
      if (!needsSchemas(crd)) for (const version of crd.spec.versions) version.schema = undefined;
      for (const entry of crd.metadata.managedFields ?? []) entry.fieldsV1 = undefined;
      delete crd.metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'];
      crds.push(crd);
    }
  }
  return crds;
}

/** Two checks read them: where kubectl writes through another version than is stored, and where a bound is unfit. */
function needsSchemas(crd: Crd): boolean {
  return preferredVersion(crd) !== storageVersion(crd) || unfitBounds(crd).length > 0;
}
