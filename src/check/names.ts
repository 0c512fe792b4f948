import { type CrdNames, requestedNames } from '../kube/documents/crd-names.ts';
import type { Crd } from '../kube/types.ts';
import type { Fault } from './refusals.ts';

const TITLES = {
  plural: 'plural',
  singular: 'singular',
  shortNames: 'short name',
  kind: 'kind',
  listKind: 'list kind',
};

/** One of a CRD's names, with the field of `spec.names` that has it. */
interface Claim {
  field: keyof typeof TITLES;
  name: string;
}

export interface NameFaults {
  refusals: Fault[];
  warnings: Fault[];
}

/**
 * What is wrong with the names that `after` adds. A dry run cannot show it: the API server first stores the CRD, and
 * only then refuses a name that is in use in its group. `allNames` gives every CRD's names as they will be.
 */
export async function nameFaults(
  after: Crd,
  before: Crd | undefined,
  allNames: () => Promise<CrdNames[]>,
): Promise<NameFaults> {
  const own = requestedNames(after);
  const earlier = before ? claimsOf(requestedNames(before)) : [];
  const isKept = ({ field, name }: Claim): boolean => earlier.some((old) => old.field === field && old.name === name);
  const kept = claimsOf(own).filter(isKept);
  const added = claimsOf(own).filter((claim) => !isKept(claim));
  const others = added.length > 0 ? (await allNames()).filter(({ crd }) => crd !== own.crd) : [];
  const result = before ? 'so the API server would not accept it' : 'so this CRD would never be served';

  const faults: NameFaults = { refusals: [], warnings: [] };
  for (const claim of added) {
    const holders = others.filter((other) => claimsOf(other).some(clashesWith(claim)));
    const rival = holders.find(({ group }) => group === own.group);
    if (rival) faults.refusals.push(faultOf(claim, `is taken by ${rival.crd}, ${result}`));
    else if (kept.some(clashesWith(claim))) {
      faults.refusals.push(faultOf(claim, `is already a name of this CRD, ${result}`));
    } else if (claim.field === 'shortNames') faults.warnings.push(...shortNameWarnings(claim, own, holders));
  }
  return faults;
}

/** For a short name that the API server accepts. */
function shortNameWarnings(claim: Claim, { names }: CrdNames, [holder]: CrdNames[]): Fault[] {
  if (holder) return [faultOf(claim, `is also a name of ${holder.crd}, so kubectl may take it for that CRD`)];
  if (claim.name !== names.plural && claim.name !== names.singular) return [];
  return [faultOf(claim, 'is already a name of this CRD, which the API server accepts only when both are new')];
}

function faultOf({ field, name }: Claim, text: string): Fault {
  return { message: `the ${TITLES[field]} ${name} ${text}`, steps: ['spec', 'names', field] };
}

function claimsOf({ names }: CrdNames): Claim[] {
  const fields = Object.keys(TITLES) as Claim['field'][];
  return fields.flatMap((field) => [names[field] ?? []].flat().map((name) => ({ field, name })));
}

/** Kinds and resource names are separate sets. */
function clashesWith(claim: Claim): (other: Claim) => boolean {
  const isKind = ({ field }: Claim): boolean => field === 'kind' || field === 'listKind';
  return (other) => other.name === claim.name && isKind(other) === isKind(claim);
}
