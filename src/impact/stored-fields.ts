import { isDeepStrictEqual } from 'node:util';
import { findVersion, servedVersions, storedVersions, usesConversionWebhook } from '../kube/crd.ts';
import type { Crd } from '../kube/types.ts';
import { mayOverlap, type Path } from '../schema/path.ts';
import { diffShapes } from '../schema/shape-diff.ts';
import { schemaAt } from '../schema/structure.ts';

/** With no conversion webhook, an object passes between two versions by losing the fields that the other lacks. */
export function mayLoseFields(crd: Crd, from: string, to: string): boolean {
  if (usesConversionWebhook(crd)) return false;
  return !isDeepStrictEqual(findVersion(crd, from)?.schema, findVersion(crd, to)?.schema);
}

/** The served versions that may show stored fields which a read at `version` does not. */
export function richerVersions(crd: Crd, version: string): string[] {
  const served = servedVersions(crd);
  const stored = storedVersions(crd).filter((other) => served.includes(other) && mayLoseFields(crd, other, version));
  const showing = richerUnserved(crd, version).flatMap((other) => servedVersionShowing(crd, other, version) ?? []);
  return [...new Set([...stored, ...showing])];
}

/** The versions at which objects may be stored with fields that neither `version` nor another served one shows. */
export function hiddenVersions(crd: Crd, version: string): string[] {
  return richerUnserved(crd, version).filter((other) => !servedVersionShowing(crd, other, version));
}

function richerUnserved(crd: Crd, version: string): string[] {
  const served = servedVersions(crd);
  return storedVersions(crd).filter((other) => !served.includes(other) && lostPaths(crd, other, version).length > 0);
}

/** A served version that shows all that `stored` has and `version` lacks. */
function servedVersionShowing(crd: Crd, stored: string, version: string): string | undefined {
  const wanted = lostPaths(crd, stored, version);
  return servedVersions(crd).find(
    (served) => !lostPaths(crd, stored, served).some((lost) => wanted.some((path) => mayOverlap(lost, path))),
  );
}

function lostPaths(crd: Crd, from: string, to: string): Path[] {
  return mayLoseFields(crd, from, to) ? diffShapes(schemaAt(crd, from), schemaAt(crd, to)).lost : [];
}
