import { clip, countOf, numeral, oneLine, pluralKind } from '../kube/text.ts';
import { RULE } from '../rules/all.ts';
import type { Facts } from '../rules/rule.ts';
import type { Decision } from './decide.ts';
import type { Finding } from './report.ts';

/** What a finding means, on one line, without its rule's id. */
export function sentence(finding: Finding, decision: Decision): string {
  return oneLine(RULE[finding.rule].sentence(factsOf(finding, decision)));
}

export function factsOf(finding: Finding, decision: Decision): Facts {
  const { change, report, takesEffect } = decision;
  const { path, version } = finding;
  return {
    ...finding,
    change,
    before: change.before,
    crd: change.before.metadata.name,
    objects: objectsOf(finding, decision),
    field: `${path ? clip(path, 200) : 'the object'}${version ? ` at ${version}` : ''}`,
    would: takesEffect ? 'will' : 'would',
    progress: { complete: !report.gap, checked: report.checked, total: report.total, retry: report.gap?.retry },
  };
}

function objectsOf({ rule, count, samples }: Finding, { change, report }: Decision): string {
  if (count === undefined) return `any existing ${pluralKind(change.before)}`;
  const isPartial = report.gap?.open.some((open) => open.rule === rule);
  const more = count > samples.length ? ` and ${numeral(count - samples.length)} more` : '';
  const names = samples.length > 0 ? ` (${samples.join(', ')}${more})` : '';
  return `${isPartial ? 'at least ' : ''}${countOf(change.before, count)}${names}`;
}
