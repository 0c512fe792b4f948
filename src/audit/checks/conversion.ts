import type { Api } from '../../client/api.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { isReadableAt } from '../../cluster/probes.ts';
import { namesNeverAccepted, servedVersions, usesConversionWebhook } from '../../kube/crd.ts';
import { command } from '../../kube/text.ts';
import type { Crd } from '../../kube/types.ts';
import type { CrdCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';

export const conversionWebhookDown: CrdCheck = {
  subject: 'its conversion webhook',
  async run(crd, { api }): Promise<AuditFinding[]> {
    if (!usesConversionWebhook(crd)) return [];
    const { service } = crd.spec.conversion?.webhook?.clientConfig ?? {};
    const failing = await failingVersions(api, crd);
    const isMissing = service && !(await clusterSource(api).hasService(service));
    const causes = [
      isMissing && `the Service ${service.namespace}/${service.name} does not exist`,
      failing.length > 0 && `objects cannot be read at ${failing.join(' or ')}`,
    ].filter(Boolean);
    if (causes.length === 0) return [];
    return [
      {
        id: 'conversion-webhook-down',
        message: `its conversion webhook is down: ${causes.join(', and ')}`,
        fix: 'Run the operator that serves it, or correct its address and caBundle',
        command: command('kubectl', 'get', 'crd', crd.metadata.name, '-o', 'jsonpath={.spec.conversion}'),
      },
    ];
  },
};

/** The first object is stored at one version, so reading it at any other calls the webhook. */
async function failingVersions(api: Api, crd: Crd): Promise<string[]> {
  const versions = namesNeverAccepted(crd) ? [] : servedVersions(crd);
  const readable = await Promise.all(versions.map((version) => isReadableAt(api, crd, version)));
  return versions.filter((_, index) => !readable[index]);
}
