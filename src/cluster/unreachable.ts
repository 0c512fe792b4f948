import type { Api } from '../client/api.ts';
import { apiPath } from '../client/paths.ts';
import { command } from '../kube/command.ts';

/** What the API server's words for a failed call most often mean. */
const CAUSES: [RegExp, string][] = [
  [
    /x509: certificate is (valid for .*, not |not valid for any names)/,
    "Something else answers on the pod's port. On EKS Fargate and with hostNetwork, the kubelet has 10250: set the chart's port to another, such as 9443.",
  ],
  [
    /Address is not allowed/,
    "The API server has no route to pods, as on EKS with an overlay network: set the chart's hostNetwork, and a free port.",
  ],
  [
    /context deadline exceeded|i\/o timeout|Client\.Timeout/,
    "A firewall, security group or NetworkPolicy may be dropping the API server's calls to the pod's port. Private GKE allows only 443 and 10250.",
  ],
  [
    /could not find the requested resource/,
    "The server does not know the path that was called. Check that its image has the chart's version.",
  ],
];

interface ServerDeployment {
  status: { readyReplicas?: number; conditions?: { type: string; message: string }[] };
}

/** The likely cause, with its remedy, of the API server's failure to call one of the webhooks. */
export async function whyUnreachable(api: Api, failure: string): Promise<string | undefined> {
  const [, name, namespace] = /"https:\/\/([\w-]+)\.([\w-]+)\.svc:/.exec(failure) ?? [];
  const known = CAUSES.find(([words]) => words.test(failure))?.[1];
  return known ?? (name && namespace ? whyNoReplica(api, name, namespace) : undefined);
}

async function whyNoReplica(api: Api, name: string, namespace: string): Promise<string | undefined> {
  const path = apiPath`/apis/apps/v1/namespaces/${namespace}/deployments/${name}`;
  // The failure is reported with or without its cause.
  const deployment = await api.json<ServerDeployment>({ path }).catch(() => undefined);
  if (!deployment || deployment.status.readyReplicas) return undefined;
  const refusal = deployment.status.conditions?.find(({ type }) => type === 'ReplicaFailure')?.message;
  if (!refusal) {
    return `No replica is ready. On EKS Fargate, the chart's port must not be the kubelet's 10250. To see why: ${command('kubectl', 'logs', '-n', namespace, `deployment/${name}`)}`;
  }
  const remedy = /runAs(User|Group)|fsGroup/.test(refusal)
    ? " OpenShift assigns these ids itself: take them out of the chart's podSecurityContext."
    : '';
  return `The cluster refuses the server's pods (${refusal}).${remedy}`;
}
