import type { Failure } from '../../cluster/failures.ts';
import { kindsText } from '../../recovery/dependents.ts';
import { listPaths } from '../../recovery/restore/compare.ts';
import type { Recovered } from '../../recovery/result.ts';
import { type DependentsJson, dependentsJson } from '../backup/output.ts';
import { count, type Line, noteLines } from '../shared/output.ts';

const DONE = {
  created: 'created',
  restored: 'restored',
  failed: 'failed',
  linked: 'linked again',
  returned: 'returned',
  putBack: 'put back',
};
const PLANNED = {
  created: 'to create',
  restored: 'to restore',
  failed: 'would fail',
  linked: 'to link again',
  returned: 'to return',
  putBack: 'to put back',
};
/** One cause, such as a new default, often hits every object. The JSON result has them all. */
const LINES_OF_A_KIND = 10;

/** One of the `crds` of a `RestoreResult`. */
export interface RestoredJson {
  crd: string;
  /** The newest copy that was used, and all of them. */
  path: string;
  paths: string[];
  crdCreated: boolean;
  restored: number;
  unchanged: number;
  kept: string[];
  failures: Failure[];
  differences: { object: string; paths: string[] }[];
  relinked: number;
  lostDependents: DependentsJson;
  detached?: DependentsJson;
  holdEnded: boolean;
  notes: string[];
}

export function restoredJson(result: Recovered): RestoredJson {
  const { crd, paths, crdCreated, restored, unchanged, kept, failures, differences, relinked, holdEnded, notes } =
    result;
  const objects = { restored, unchanged, kept, failures, differences };
  const lostDependents = dependentsJson(result.lostDependents);
  const detached = result.detached && dependentsJson(result.detached);
  return {
    crd,
    path: paths[0] ?? '',
    paths,
    crdCreated,
    ...objects,
    relinked,
    lostDependents,
    detached,
    holdEnded,
    notes,
  };
}

/** One line for all the CRDs, and then whatever needs the user's attention. */
export function resultLines(results: Recovered[], { dryRun }: { dryRun?: boolean }): Line[] {
  const words = dryRun ? PLANNED : DONE;
  const crds = new Set(results.map(({ crd }) => crd));
  const each = (texts: (result: Recovered) => string[]): string[] =>
    firstFew(
      results.flatMap((result) => texts(result).map((text) => (crds.size > 1 ? `${result.crd}: ${text}` : text))),
    );
  const warnings = [
    ...each(({ kept }) =>
      kept.map((object) => `kept ${object}: it exists with other content (--overwrite replaces it)`),
    ),
    ...each(({ differences }) =>
      differences.map(({ object, paths }) => `${object} differs from the copy in ${listPaths(paths)}`),
    ),
  ];
  const errors = [
    ...each(({ failures }) => failures.map(({ object, cause }) => `${words.failed} ${object}: ${cause}`)),
    ...each(({ lostDependents: lost }) =>
      lost.total > 0 ? [`gone: the objects owned ${kindsText(lost)}, and no copy holds those`] : [],
    ),
  ];
  const isCommon = (note: string): boolean => results.every(({ notes }) => notes.includes(note));
  const notes = [
    ...(results[0]?.notes.filter(isCommon) ?? []),
    ...each((result) => result.notes.filter((note) => !isCommon(note))),
  ];
  return [
    `${crds.size === 1 ? results[0]?.crd : 'In all'}: ${summaryOf(results, words).join('; ')}`,
    ...warnings.map((text): Line => ({ text, tone: 'warning' })),
    ...errors.map((text): Line => ({ text, tone: 'bad' })),
    ...noteLines(crds.size > 1 ? notes : firstFew(notes)),
  ];
}

function summaryOf(results: Recovered[], words: typeof DONE): string[] {
  const sum = (amount: (result: Recovered) => number | boolean | undefined): number =>
    results.reduce((total, result) => total + Number(amount(result) ?? 0), 0);
  const unlessNone = (amount: number, noun: string, what: string): string[] =>
    amount > 0 ? [`${count(amount, noun)} ${what}`] : [];
  const objects = [
    `${sum(({ restored }) => restored)} ${words.restored}`,
    `${sum(({ unchanged }) => unchanged)} unchanged`,
    `${sum(({ kept }) => kept.length)} kept`,
  ];
  const values = `values ${words.returned} to ${count(
    sum((one) => one.values?.written),
    'object',
  )}, ${sum((one) => one.values?.intact)} still had theirs`;
  const hasObjects = results.some((one) => !one.values || one.restored + one.unchanged + one.kept.length > 0);
  return [
    ...unlessNone(
      sum(({ crdCreated }) => crdCreated),
      'CRD',
      words.created,
    ),
    ...unlessNone(
      sum(({ schemaPutBack }) => schemaPutBack),
      'old schema',
      words.putBack,
    ),
    ...(hasObjects ? [`objects: ${objects.join(', ')}`] : []),
    ...(results.some((one) => one.values) ? [values] : []),
    ...unlessNone(
      sum(({ relinked }) => relinked),
      'dependent',
      words.linked,
    ),
    ...unlessNone(
      sum(({ lostDependents }) => lostDependents.total),
      'dependent',
      'gone',
    ),
    ...unlessNone(
      sum(({ holdEnded }) => holdEnded),
      'hold',
      'ended',
    ),
    `${sum(({ failures }) => failures.length)} ${words.failed}`,
  ];
}

function firstFew(texts: string[]): string[] {
  const more = texts.length - LINES_OF_A_KIND;
  return more > 1 ? [...texts.slice(0, LINES_OF_A_KIND), `and ${more} more; -o json lists them all`] : texts;
}
