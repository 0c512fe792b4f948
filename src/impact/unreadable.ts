import { isAtVersion } from '../kube/crd.ts';
import { ownedSkeleton } from '../kube/field-sets.ts';
import type { ObjectMeta } from '../kube/types.ts';
import { formatPath, mayOverlap, type Path } from '../schema/path.ts';
import { type Check, distinctBy, type Hit, type Risk } from './check.ts';
import { type LossRule, lossHits, lossRisks } from './losses.ts';
import type { Unreadable } from './reading.ts';

type UnreadableRule = LossRule | 'not-evaluated';

/** What cannot be read is `not-evaluated`, unless an object's managedFields show that it holds a field that is lost. */
export function unreadableChecks(all: Unreadable[]): Check<UnreadableRule>[] {
  const unknown = distinctBy(all.flatMap(notEvaluated), ({ version, path }) => `${version} ${path}`);
  if (unknown.length === 0) return [];
  const hidden = all.map(withHiddenLosses);
  const risks = lossRisks(hidden.flatMap(({ losses = [] }) => losses));
  if (risks.length === 0) return [{ needs: 'count', risks: unknown }];
  const inspect = (metadata: ObjectMeta): Hit<UnreadableRule>[] => {
    const proven = hidden.flatMap((part) => provenLosses(part, metadata));
    return [...proven, ...unknown.filter(({ path }) => !proven.some((hit) => hit.path === path))];
  };
  return [{ needs: 'metadata', risks: [...risks, ...unknown], inspect }];
}

function notEvaluated({ version, paths }: Unreadable): Risk<UnreadableRule>[] {
  const rule = 'not-evaluated';
  if (!paths)
    return [{ rule, version, reason: 'is new, so only the conversion webhook knows what objects hold there' }];
  const reason = 'is changed, but cannot be read as it is stored';
  return paths.map((path) => ({ rule, version, path: formatPath(path), reason }));
}

/** Narrows the losses to those that no reading looks for. */
function withHiddenLosses(part: Unreadable): Unreadable {
  const hidden = new Set(part.paths);
  const losses = part.losses?.map((loss) => ({ ...loss, paths: loss.paths.filter((path) => hidden.has(path)) }));
  return { ...part, losses: losses?.filter(({ paths, minor }) => paths.length > 0 && !minor) };
}

function provenLosses({ version, losses = [], converted }: Unreadable, metadata: ObjectMeta): Hit<UnreadableRule>[] {
  const entries = (metadata.managedFields ?? []).filter((entry) => !converted || isAtVersion(entry, version));
  const isHidden = (path: Path): boolean => losses.some(({ paths }) => paths.some((other) => mayOverlap(other, path)));
  return entries.flatMap(({ fieldsV1 = {} }) =>
    lossHits(losses, { ...ownedSkeleton(fieldsV1), apiVersion: '', kind: '', metadata }, isHidden),
  );
}
