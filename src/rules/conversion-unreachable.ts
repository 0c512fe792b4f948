import type { Check } from '../impact/check.ts';
import { conversionService, findVersion } from '../kube/crd.ts';
import { version } from './example.ts';
import type { Rule } from './rule.ts';

const id = 'conversion-unreachable';
const MISSING = { conversionReviewVersions: ['v1'], clientConfig: { service: { namespace: 'default', name: 'none' } } };

export const conversionUnreachable: Rule<typeof id> = {
  id,
  default: 'warn',
  summary: 'the conversion webhook names a Service that does not exist',
  checks(change): Check<typeof id>[] {
    if (change.type !== 'update') return [];
    const service = conversionService(change.after);
    if (!service) return [];
    const old = conversionService(change.before);
    const moved = old?.name !== service.name || old.namespace !== service.namespace;
    const hasMoreToConvert = change.after.spec.versions.some(({ name }) => !findVersion(change.before, name));
    if (!moved && !hasMoreToConvert) return [];
    return [{ needs: 'service', service, risks: [{ rule: id, reason: `${service.namespace}/${service.name}` }] }];
  },
  sentence: ({ crd, reason }) => `the conversion webhook of ${crd} names the Service ${reason}, which does not exist`,
  advice: () => [{ text: 'Create the Service first, or correct its name.' }],
  example: {
    versions: [version('v1')],
    request: { type: 'patch', patch: { spec: { conversion: { strategy: 'Webhook', webhook: MISSING } } } },
  },
};
