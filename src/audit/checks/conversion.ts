import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { peek } from '../../client/list.ts';
import { collectionPath } from '../../client/paths.ts';
import { clusterSource } from '../../cluster/object-source.ts';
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

/** Whether the API server can give the CRD's first object at this version, which may take its conversion webhook. */
async function isReadableAt(api: Api, crd: Crd, version: string): Promise<boolean> {
  try {
    await peek(api, { path: collectionPath(crd, version), query: { limit: 1, timeout: '10s' } });
    return true;
  } catch (error) {
    if (hasCode(error, 500, 504)) return false;
    throw error;
  }
}
