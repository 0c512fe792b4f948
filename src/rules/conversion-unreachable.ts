import { conversionService, findVersion } from '../kube/crd.ts';
import type { Concern, Rule } from './rule.ts';

export const conversionUnreachable: Rule = {
  id: 'conversion-unreachable',
  concerns(change): Concern[] {
    if (change.type !== 'update') return [];
    const service = conversionService(change.after);
    if (!service) return [];
    const old = conversionService(change.before);
    const moved = old?.name !== service.name || old.namespace !== service.namespace;
    const hasMoreToConvert = change.after.spec.versions.some(({ name }) => !findVersion(change.before, name));
    const risks = [{ reason: `${service.namespace}/${service.name}` }];
    return moved || hasMoreToConvert ? [{ needs: 'service', service, risks }] : [];
  },
};
