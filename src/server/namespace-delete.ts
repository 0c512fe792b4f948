/**
 * The chart's admission policy keeps a protected object when its namespace is deleted, but not the Secrets and volumes
 * that the object needs. So this route refuses the namespace's delete itself. Its webhook is installed only with
 * `protectObjects`, and fails open: namespaces stay deletable while the server is down.
 */
import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { listCrdNames } from '../cluster/crd-names.ts';
import { type ApiResource, discoverAll, resourceName, resourcePath } from '../cluster/discovery.ts';
import { ALLOW_DELETE_ANNOTATION, covers, type ProtectionEntry, readProtection } from '../cluster/protection.ts';
import { splitName } from '../cluster/rbac.ts';
import { command } from '../kube/command.ts';
import { clip, numeral, oneLine, withoutRecreateTrigger } from '../kube/text.ts';
import type { KubeObject, ObjectMeta } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { CONCURRENCY } from '../util/progress.ts';
import { fitWarnings } from '../verdict/message.ts';
import { type Policy, settingsFor } from '../verdict/policy/policy.ts';
import type { Route } from './app.ts';
import type { AwaitGrant } from './grant.ts';
import { ADMIT, type AdmissionResponse, deny } from './response.ts';
import { readNamespaceReview } from './review.ts';

const RULE = 'objects-protected';
const MAX_NAMES = 3;
const MAX_CRDS = 10;

export interface NamespaceDependencies {
  api: Api;
  /** Of the install. */
  name: string;
  awaitGrant: AwaitGrant;
  policy(): Policy;
}

/** The protected objects of one CRD in the namespace, or why it is not known whether there are any. */
type Obstacle = Pick<ProtectionEntry, 'action'> & ({ crd: string; count: number; names: string[] } | { cause: string });

export function namespaceDeleteRoute({ api, name, awaitGrant, policy }: NamespaceDependencies): Route<KubeObject> {
  async function obstaclesIn(namespace: string, signal: AbortSignal): Promise<Obstacle[]> {
    const unknown = (action: Obstacle['action'], error: unknown): Obstacle[] => [
      { action, cause: clip(oneLine(messageOf(signal.aborted ? signal.reason : error)), 300) },
    ];
    const entries = await readProtection(api, name, signal);
    const actionFor = (crd: string): Obstacle['action'] =>
      entries.find((entry) => covers(entry, crd))?.action ?? 'warn';
    const look = async (resource: ApiResource): Promise<Obstacle[]> => {
      const crd = resourceName(resource);
      try {
        await awaitGrant({ metadata: { name: crd } }, signal);
        const found = await protectedObjects(api, resource, namespace, signal);
        return found.count > 0 ? [{ action: actionFor(crd), crd, ...found }] : [];
      } catch (error) {
        return unknown(actionFor(crd), error);
      }
    };
    if (!entries[0]) return [];
    try {
      return (await pMap(await protectedResources(api, entries, signal), look, { concurrency: CONCURRENCY })).flat();
    } catch (error) {
      return unknown(entries[0].action, error);
    }
  }

  return {
    path: '/validate/namespace',
    read: readNamespaceReview,
    failsOpen: true,
    async handle({ request: { operation, oldObject, userInfo }, signal }): Promise<AdmissionResponse> {
      if (operation !== 'DELETE') return ADMIT;
      const { name: namespace } = oldObject.metadata;
      // The namespace's own annotation answers only for what could not be checked.
      const obstacles = (await obstaclesIn(namespace, signal)).filter(
        (obstacle) => 'crd' in obstacle || !mayBeDeleted(oldObject.metadata),
      );
      const showsNames = (crd: string): boolean => settingsFor(policy(), crd, userInfo).showObjectNames;
      const refusing = obstacles.filter(({ action }) => action === 'deny');
      if (refusing.length === 0) {
        const warnings = obstacles.map(
          (each) => `protectObjects would refuse this: ${sentence(each, namespace, showsNames)}`,
        );
        return { ...ADMIT, warnings: fitWarnings(warnings) };
      }
      return denial(refusing, namespace, showsNames);
    },
  };
}

/** The namespaced resources that the entries cover. Discovery has their served versions without the CRDs' schemas. */
async function protectedResources(api: Api, entries: ProtectionEntry[], signal: AbortSignal): Promise<ApiResource[]> {
  const crds = new Set((await listCrdNames(api, signal)).filter((crd) => entries.some((entry) => covers(entry, crd))));
  const groups = new Set([...crds].map((crd) => splitName(crd).group));
  const { resources, failed } = await discoverAll(api, { groups, signal });
  if (failed[0]) throw failed[0].error;
  return resources.filter((resource) => resource.namespaced && crds.has(resourceName(resource)));
}

async function protectedObjects(
  api: Api,
  resource: ApiResource,
  namespace: string,
  signal: AbortSignal,
): Promise<{ count: number; names: string[] }> {
  const found = { count: 0, names: [] as string[] };
  for await (const { objects } of listPages(api, resourcePath(resource, namespace), { metadataOnly: true, signal })) {
    for (const { metadata } of objects.filter((object) => !mayBeDeleted(object.metadata))) {
      if (++found.count <= MAX_NAMES) found.names.push(metadata.name);
    }
  }
  return found;
}

function mayBeDeleted({ annotations, deletionTimestamp }: ObjectMeta): boolean {
  return annotations?.[ALLOW_DELETE_ANNOTATION] === 'true' || Boolean(deletionTimestamp);
}

function denial(obstacles: Obstacle[], namespace: string, showsNames: (crd: string) => boolean): AdmissionResponse {
  const allow = (...target: string[]): string =>
    command('kubectl', 'annotate', ...target, `${ALLOW_DELETE_ANNOTATION}=true`, '--overwrite');
  const wayForward = (obstacle: Obstacle): string =>
    'crd' in obstacle
      ? `  To let them go, with their Secrets and volumes:  ${allow(obstacle.crd, '--all', '-n', namespace)}`
      : `  Try again, or to delete it unchecked:  ${allow('namespace', namespace)}`;
  const shown = obstacles.slice(0, MAX_CRDS);
  const lines = shown.flatMap((obstacle) => [sentence(obstacle, namespace, showsNames), wayForward(obstacle)]);
  const more = obstacles.length > MAX_CRDS ? [`... and ${obstacles.length - MAX_CRDS} more CRDs`] : [];
  const causes = shown.map((obstacle) => ({
    reason: 'crd' in obstacle ? RULE : 'check-incomplete',
    message: sentence(obstacle, namespace, showsNames),
  }));
  return deny(withoutRecreateTrigger([...lines, ...more].join('\n')), causes);
}

function sentence(obstacle: Obstacle, namespace: string, showsNames: (crd: string) => boolean): string {
  if (!('crd' in obstacle)) {
    return `namespace ${namespace} could not be checked for protected objects: ${obstacle.cause} [check-incomplete]`;
  }
  const { crd, count, names } = obstacle;
  const named = showsNames(crd) ? ` (${oneLine(names.join(', '))}${count > names.length ? ', ...' : ''})` : '';
  return `namespace ${namespace} holds ${numeral(count)} protected ${crd}${named} [${RULE}]`;
}
