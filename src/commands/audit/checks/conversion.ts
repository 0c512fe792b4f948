import type { Api } from '../../../cluster/api.ts';
import { hasCode } from '../../../cluster/errors.ts';
import { METADATA_LIST } from '../../../cluster/list.ts';
import { clusterSource } from '../../../cluster/object-source.ts';
import { collectionPath } from '../../../cluster/paths.ts';
import { neverEstablished, servedVersions, usesConversionWebhook } from '../../../kube/crd.ts';
import { command } from '../../../kube/text.ts';
import type { Crd } from '../../../kube/types.ts';
import type { CrdCheck, Finding } from '../check.ts';

export const conversionWebhookDown: CrdCheck = {
  subject: 'its conversion webhook',
  async run(crd, { api }): Promise<Finding[]> {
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
  const attempts = (neverEstablished(crd) ? [] : servedVersions(crd)).map(async (version) => {
    try {
      await api.text({
        path: collectionPath(crd, version),
        query: { limit: 1, timeout: '10s' },
        accept: METADATA_LIST,
      });
      return [];
    } catch (error) {
      if (hasCode(error, 500, 504)) return [version];
      throw error;
    }
  });
  return (await Promise.all(attempts)).flat();
}
