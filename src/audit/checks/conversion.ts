import { hasCode, ifFound } from '../../client/errors.ts';
import { METADATA, peek } from '../../client/list.ts';
import { collectionPath, subPath } from '../../client/paths.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { command } from '../../kube/command.ts';
import { namesNeverAccepted, servedVersions, usesConversionWebhook } from '../../kube/crd.ts';
import type { Crd } from '../../kube/types.ts';
import type { Cluster, CrdCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';

const TIMEOUT = '10s';

export const conversionWebhookDown: CrdCheck = {
  subject: 'its conversion webhook',
  async run(crd, cluster): Promise<AuditFinding[]> {
    if (!usesConversionWebhook(crd)) return [];
    const { service } = crd.spec.conversion?.webhook?.clientConfig ?? {};
    const failing = await failingVersions(cluster, crd);
    const isMissing = service && !(await clusterSource(cluster.api).hasService(service));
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
async function failingVersions(cluster: Cluster, crd: Crd): Promise<string[]> {
  const versions = namesNeverAccepted(crd) ? [] : servedVersions(crd);
  const readable = await Promise.all(versions.map((version) => isReadableAt(cluster, crd, version)));
  return versions.filter((_, index) => !readable[index]);
}

/** Whether the API server can give the CRD's first object at this version, which may take its conversion webhook. */
async function isReadableAt({ api, note }: Cluster, crd: Crd, version: string): Promise<boolean> {
  try {
    const { sample } = await peek(api, { path: collectionPath(crd, version), query: { limit: 1, timeout: TIMEOUT } });
    // A list may come from the watch cache, whose objects were converted while the webhook was up. A get reads etcd.
    for (const { metadata } of sample) {
      const path = subPath(collectionPath(crd, version, metadata.namespace), metadata.name);
      await ifFound(api.text({ path, query: { timeout: TIMEOUT }, accept: METADATA })).catch((error: unknown) => {
        if (!hasCode(error, 403)) throw error;
        note('objects may be listed but not read one by one, so a conversion webhook may be down unseen');
      });
    }
    return true;
  } catch (error) {
    if (hasCode(error, 500, 504)) return false;
    throw error;
  }
}
