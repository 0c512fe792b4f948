import { matchesPattern } from '../util/patterns.ts';
import { type RankedFinding, SEVERITIES, SEVERITY_OF, type Severity } from './finding.ts';

export interface SelectionFlags {
  crd?: string[];
  only?: string[];
  ignore?: string[];
  severity?: Severity;
}

export interface Selection {
  /** Whether the CRD is to be looked at. */
  audits(crd: string): boolean;
  /** Whether the finding was asked for. */
  wants(finding: RankedFinding): boolean;
  suppresses(finding: RankedFinding): boolean;
  /** Whether everything about the CRD is suppressed, so that failing to check it does not matter either. */
  suppressesCrd(crd: string): boolean;
  /** The patterns that match none of these CRDs, and may be mistyped. */
  unmatched(crds: string[]): string[];
}

/** A finding's id, a pattern of CRD names, or both. */
interface Selector {
  id?: string;
  crds?: string;
}

/** Throws on an id that no finding has, since a mistyped filter would pass for a clean audit. */
export function selectionOf({ crd, only, ignore = [], severity = 'low' }: SelectionFlags): Selection {
  const patterns = crd?.flatMap(itemsOf);
  const wanted = only?.flatMap(itemsOf).map(parseSelector);
  const ignored = ignore.flatMap(itemsOf).map(parseSelector);
  const audits = (crd: string): boolean => patterns?.some((pattern) => matchesPattern(pattern, crd)) ?? true;
  return {
    audits,
    wants: (finding) =>
      (finding.crd === undefined || audits(finding.crd)) &&
      SEVERITIES.indexOf(finding.severity) <= SEVERITIES.indexOf(severity) &&
      (wanted?.some((selector) => selects(selector, finding)) ?? true),
    suppresses: (finding) => ignored.some((selector) => selects(selector, finding)),
    suppressesCrd: (crd) => ignored.some((selector) => selects(selector, { crd })),
    unmatched: (names) =>
      [...(patterns ?? []), ...[...(wanted ?? []), ...ignored].flatMap(({ crds }) => crds ?? [])].filter(
        (pattern) => !names.some((name) => matchesPattern(pattern, name)),
      ),
  };
}

function itemsOf(list: string): string[] {
  return list.split(',').map((item) => item.trim());
}

/** `ID`, `CRD` or `ID:CRD`. An id has neither the dot of a CRD's name nor a star. */
function parseSelector(text: string): Selector {
  const [id = '', ...rest] = text.split(':');
  if (rest.length === 0 && /[.*]/.test(text)) return { crds: text };
  if (!Object.hasOwn(SEVERITY_OF, id)) {
    throw new Error(`${JSON.stringify(id)} is not the id of a finding: ${Object.keys(SEVERITY_OF).join(', ')}`);
  }
  return { id, crds: rest.length > 0 ? rest.join(':').trim() : undefined };
}

function selects({ id, crds }: Selector, finding: { id?: string; crd?: string }): boolean {
  if (id !== undefined && id !== finding.id) return false;
  return crds === undefined || (finding.crd !== undefined && matchesPattern(crds, finding.crd));
}
