import { hasCode, ifFound } from '../../client/errors.ts';
import { corePath, MUTATING_WEBHOOKS, subPath } from '../../client/paths.ts';
import type { Install } from '../../cluster/install.ts';
import { isGrantable } from '../../cluster/rbac.ts';
import {
  enforcingBinding,
  grantName,
  isEnforced,
  limitsName,
  readGrantedCrds,
  readListedGroups,
} from '../../cluster/server-rights.ts';
import { command, quoted } from '../../kube/command.ts';
import { holdsAccountName } from '../../recovery/holds/format.ts';
import type { Cluster, ClusterCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';

const UNREAD = 'so it cannot judge their deletion or a risky change';
const REINSTALL = "Upgrade crd-keeper's chart, or apply its manifests again";
/** Applying the manifests would leave a field that they do not have. */
const REBIND = "Delete the binding if it is there. Then upgrade crd-keeper's chart, or apply its manifests again";

export const guardCannotRead = installCheck("the server's rights", 'ClusterRoles', async (install, cluster) => {
  const listed = await readListedGroups(cluster.api, install.name);
  return listed ? beyondList(listed, cluster) : beyondGrant(install, cluster);
});

export const guardLimitsMissing = installCheck(
  "the server's limits",
  'admission policies',
  async ({ name }, { api }) => {
    if (await isEnforced(api, limitsName(name))) return [];
    return [
      {
        id: 'guard-limits-missing',
        message: `the ValidatingAdmissionPolicy ${limitsName(name)} or its binding is missing or was edited, so nothing holds the server's rights to their purpose`,
        fix: REBIND,
      },
    ];
  },
);

export const guardHoldsMissing = installCheck(
  'the holds',
  'admission policies or ServiceAccounts',
  async ({ name, namespace }, { api }) => {
    const holds = holdsAccountName(name);
    const finding = (cause: string, fix: string): AuditFinding[] => [
      { id: 'guard-holds-missing', message: `${cause}, so no hold keeps objects or what they own`, fix },
    ];
    const account = (await enforcingBinding(api, holds))?.spec.paramRef;
    if (account?.name !== holds || account.namespace !== namespace) {
      return finding(`the ValidatingAdmissionPolicy ${holds} or its binding is missing or was edited`, REBIND);
    }
    if (await ifFound(api.json({ path: subPath(corePath(namespace, 'serviceaccounts'), holds) }))) return [];
    return finding(`the ServiceAccount ${namespace}/${holds} is missing`, REINSTALL);
  },
);

export const guardMutationMissing = installCheck(
  'the mutating webhooks',
  'MutatingWebhookConfigurations',
  async ({ name }, { api }) => {
    if (await ifFound(api.json({ path: subPath(MUTATING_WEBHOOKS, name) }))) return [];
    const message = `the MutatingWebhookConfiguration ${name} is missing, so Helm's CRDs are not kept, approvals are not used up, and a move of a conversion webhook is not checked`;
    return [{ id: 'guard-missing', message, fix: REINSTALL }];
  },
);

/** A check of the install, which few who may audit have the permission for. */
function installCheck(
  subject: string,
  needed: string,
  inspect: (install: Install, cluster: Cluster) => Promise<AuditFinding[]>,
): ClusterCheck {
  return {
    subject,
    async run(cluster): Promise<AuditFinding[]> {
      const { install } = cluster.guard;
      if (typeof install !== 'object') return [];
      return inspect(install, cluster).catch((error: unknown) => {
        if (!hasCode(error, 403)) throw error;
        cluster.note(`${needed} may not be read, so ${subject} were not checked`);
        return [];
      });
    },
  };
}

/** For an install with a list in `rbac.apiGroups`. */
function beyondList(listed: string[], { crds, everyCrd, note }: Cluster): AuditFinding[] {
  if (listed.includes('*')) {
    note('rbac.apiGroups is ["*"], so the server may read every Secret. With [], it reads only the objects of CRDs');
    return [];
  }
  // The value is for the whole cluster, even if only some CRDs are audited.
  const groups = [...new Set([...listed, ...everyCrd.map(({ spec }) => spec.group)])].sort();
  return crds
    .filter(({ spec }) => !listed.includes(spec.group))
    .map(({ metadata, spec }) => ({
      id: 'guard-cannot-read',
      crd: metadata.name,
      message: `the server may not read the objects of group ${spec.group}, ${UNREAD}`,
      fix: `Upgrade crd-keeper's chart with ${quoted('--set', `rbac.apiGroups={${groups.join(',')}}`)}`,
    }));
}

/** For an install that follows the cluster's CRDs. */
async function beyondGrant({ name, namespace }: Install, { api, crds, note }: Cluster): Promise<AuditFinding[]> {
  const granted = await readGrantedCrds(api, name);
  if (!granted) note("the server's ClusterRoles are not the chart's, so its rights were not checked");
  const missing = crds.filter(({ metadata }) => granted && !granted.has(metadata.name));
  return missing.map(({ metadata, spec }): AuditFinding => {
    const unread = { id: 'guard-cannot-read', crd: metadata.name } as const;
    if (!isGrantable(metadata.name)) {
      const message = `the server may not grant itself the objects of ${spec.group}, which is named as Kubernetes' own groups are, ${UNREAD}`;
      return { ...unread, message, fix: "Bind a ClusterRole with list and watch on it to the server's ServiceAccount" };
    }
    return {
      ...unread,
      message: `the server has not added its objects to ClusterRole ${grantName(name)}, ${UNREAD}`,
      fix: 'Unless the CRD was created a moment ago, see why in its log',
      command: command('kubectl', 'logs', '-n', namespace, `deployment/${name}`),
    };
  });
}
