import type { Stranded } from '../impact/check.ts';
import { numeral } from '../kube/text.ts';
import type { Advice, Facts } from './rule.ts';

// The wording of the findings under `served-version-dropped` that are about something other than the CRD's objects.

export function strandedSentence(stranded: Stranded, { before, version, count = 0, samples }: Facts): string {
  if (stranded.type === 'children') {
    const named = samples.length > 0 ? ` (${[...samples, ...(count > samples.length ? ['...'] : [])].join(', ')})` : '';
    const subject = count === 1 ? `1 object${named} has` : `${numeral(count)} objects${named} have`;
    return `${subject} an owner reference at ${before.spec.group}/${version}, and would never be garbage-collected once ${version} is not served`;
  }
  const holds = `Helm release ${stranded.release} holds a ${before.spec.names.kind} at ${version}`;
  return stranded.type === 'stuck-release'
    ? `${holds}, and could be neither upgraded nor uninstalled once ${version} is not served`
    : `${holds}, and this chart no longer does, so only that release's own upgrade may stop serving it`;
}

export function strandedAdvice(stranded: Stranded, { before, version }: Facts): Advice {
  switch (stranded.type) {
    case 'children':
      return { text: `First have their controller write those owner references at a version other than ${version}.` };
    case 'upgraded-release':
      return { text: 'Make this change with "helm upgrade", and do not apply the CRD ahead of it.' };
    case 'stuck-release':
      return {
        text: `First upgrade Helm release ${stranded.release} to a chart that holds no ${before.spec.names.kind} at ${version}, while ${version} is still served. No approval or waiver lifts this.`,
      };
  }
}
