import type { Api } from '../client/api.ts';
import { listOwned, type Owned, type OwnedObjects } from '../cluster/owned.ts';
import { countReaders, type ReadersAt, readersSentence } from '../cluster/readers.ts';
import { type Holding, type Holdings, isHoldingOf, readHoldings } from '../helm/holdings.ts';
import type { HelmUpgrade } from '../input/manifests.ts';
import { objectName, servedVersions } from '../kube/crd.ts';
import { releaseTitle } from '../kube/ownership.ts';
import type { Crd, Update } from '../kube/types.ts';
import { leadsTo, unlistedSentences } from '../recovery/dependents.ts';
import type { Progress } from '../util/progress.ts';
import { type Finding, SAMPLES } from '../verdict/report.ts';

const rule = 'served-version-dropped';

/** `upgrade` is the one that writes the CRD, if one does. */
export type FindStranded = (update: Update, upgrade?: HelmUpgrade) => Promise<{ findings: Finding[]; notes: string[] }>;

/**
 * Finds what stops working when a version is no longer served, and only the command line can see: the server may read
 * neither Helm's releases, nor objects of other kinds, nor the API server's count of reads. The cluster is searched only
 * if a version goes, and once for all.
 */
export function strandedFinder(api: Api | undefined, progress: Progress): FindStranded {
  let search: Promise<[Holdings, OwnedObjects]> | undefined;
  let counting: Promise<ReadersAt | undefined> | undefined;
  return async ({ before, after }, upgrade) => {
    const dropped = servedVersions(before).filter((version) => !servedVersions(after).includes(version));
    if (!api || dropped.length === 0) return { findings: [], notes: [] };
    // First, since the search reads too.
    counting ??= countReaders(api);
    const readersAt = await counting;
    const readers = readersAt ? dropped.map((version) => readersSentence(version, readersAt(before, version))) : [];
    search ??= Promise.all([readHoldings(api), listOwned(api, progress)]);
    const [{ holdings, unread }, { objects, unlisted }] = await search;
    const findings = dropped.flatMap((version) => [
      ...holdings
        .filter((holding) => isHoldingOf(before, holding) && holding.version === version)
        .map((holding) => strandedRelease(holding, upgrade)),
      ...strandedChildren(before, version, objects),
    ]);
    return { findings, notes: [...readers, ...unread, ...unlistedSentences(unlisted)] };
  };
}

function strandedRelease(holding: Holding, upgrade?: HelmUpgrade): Finding {
  const type = upgrade && movesOn(upgrade, holding) ? 'upgraded-release' : 'stuck-release';
  return { rule, version: holding.version, samples: [], stranded: { type, release: releaseTitle(holding.release) } };
}

/** Helm reads the stored manifest before it writes any template, so one upgrade can move objects and drop a version. */
function movesOn({ release, otherTypes }: HelmUpgrade, holding: Holding): boolean {
  if (releaseTitle(release) !== releaseTitle(holding.release)) return false;
  return !otherTypes.has(`${holding.group}/${holding.version}/${holding.kind}`);
}

/** The garbage collector looks an owner up at the version in the reference, and gives up if that is not served. */
function strandedChildren(crd: Crd, version: string, objects: Owned[]): Finding[] {
  const apiVersion = `${crd.spec.group}/${version}`;
  const children = objects.filter((object) =>
    object.ownerReferences.some((owner) => owner.apiVersion === apiVersion && leadsTo(crd, owner, object)),
  );
  if (children.length === 0) return [];
  const samples = children.slice(0, SAMPLES).map((child) => `${child.kind} ${objectName(child)}`);
  return [{ rule, version, count: children.length, samples, stranded: { type: 'children' } }];
}
