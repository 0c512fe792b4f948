import { writersAt } from '../kube/crd.ts';
import { memoize } from '../kube/json.ts';
import type { Change, JsonObject, KubeObject } from '../kube/types.ts';
import { isDefaultAt } from '../schema/defaults.ts';
import { formatPath, type Path } from '../schema/path.ts';
import { type Loss, prune } from '../schema/prune.ts';
import { pathOf } from '../schema/structure.ts';
import type { LossCheck, Reading } from './checks.ts';
import type { Concern, Harm } from './concern.ts';
import { firstOfEach, perObject, plain } from './harms.ts';
import { planFor } from './plan.ts';

type Weight = 'major' | 'minor';
interface Weighed extends Harm {
  weight: Weight;
}

export function lossConcerns(change: Change, weight: Weight): Concern[] {
  return planFor(change).readings.flatMap((reading): Concern[] => {
    const risks = risksOf(reading);
    // Any loss may turn out to be minor, as when the value is the default.
    if (!risks.some((risk) => weight === 'minor' || risk.weight === 'major')) return [];
    const pick = (harms: Weighed[]): Harm[] => harms.filter((harm) => harm.weight === weight).map(plain);
    const test = (object: KubeObject): Harm[] => pick(lossesOf(reading)(object));
    return [{ needs: 'content', readAt: reading.readAt, risks: pick(risks), prepare: async () => test }];
  });
}

/** One harm for each path: the first major one, or else the first. */
function fold(harms: Weighed[]): Weighed[] {
  const ordered = harms.toSorted((a, b) => Number(a.weight === 'minor') - Number(b.weight === 'minor'));
  return firstOfEach(ordered, ({ path }) => path);
}

function weigh(check: LossCheck, path: Path, isMinor: boolean): Weighed {
  const weight = isMinor || check.minor || path[0] === 'status' ? 'minor' : 'major';
  return { ...check.label, path: formatPath(path), weight };
}

const risksOf = memoize(({ losses }: Reading) =>
  fold(losses.flatMap((check) => check.paths.map((path) => weigh(check, path, false)))),
);

const lossesOf = memoize(({ losses }: Reading) =>
  perObject((object) => fold(losses.flatMap((check) => findLosses(check, object)))),
);

function findLosses(check: LossCheck, object: KubeObject): Weighed[] {
  const lostFrom = (value: JsonObject): Loss[] => prune(prune(value, check.from).object, check.to).losses;
  if (check.applies?.(object.metadata) === false) return [];
  // Most objects lose nothing, which one pass shows.
  if (prune(object as JsonObject, check.to).losses.length === 0) return [];
  const losses = lostFrom(object as JsonObject);
  const seen = (check.seenIn ?? []).flatMap((schema) => lostFrom(prune(object as JsonObject, schema).object));
  const reported = new Set(seen.map(({ location }) => JSON.stringify(location)));
  const unused = check.through !== undefined && writersAt(object.metadata, check.through).length === 0;
  return losses
    .filter(({ location }) => !reported.has(JSON.stringify(location)))
    .map(({ location, value }) =>
      weigh(
        check,
        pathOf(check.from, location),
        unused || [check.from, check.storage].some((schema) => isDefaultAt(schema, location, value)),
      ),
    );
}
