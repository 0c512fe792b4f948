import { command } from '../../kube/command.ts';
import { unexplainedWaivers } from '../../verdict/waivers.ts';
import type { ClusterCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';

export const guardDown: ClusterCheck = {
  subject: "crd-keeper's server",
  run({ guard: { install }, server }): AuditFinding[] {
    if (server.state === 'missing') {
      const fix = 'Install it from manifests/install.yaml or the Helm chart';
      return [{ id: 'guard-missing', message: 'crd-keeper is not installed, so no CRD is protected', fix }];
    }
    if (server.state !== 'not-answering' || typeof install !== 'object') return [];
    if (install.edit) {
      return [
        {
          id: 'guard-not-answering',
          message: `crd-keeper's webhooks were edited, so some changes of CRDs do not reach its server: ${install.edit}`,
          // Applying the manifests again would leave a field that they do not have.
          fix: "Make them as they are in crd-keeper's chart or manifests",
          command: command('kubectl', 'edit', 'validatingwebhookconfiguration', install.name),
        },
      ];
    }
    return [
      {
        id: 'guard-not-answering',
        message: `crd-keeper is registered but its server does not answer: ${server.cause}`,
        fix: 'Look at its pods',
        command: command('kubectl', 'logs', '-n', install.namespace, `deployment/${install.name}`),
      },
    ];
  },
};

export const policyInvalid: ClusterCheck = {
  subject: 'the policy',
  run({ guard: { install, problem }, note }): AuditFinding[] {
    if (typeof install !== 'object' || !problem) return [];
    if (problem.kind === 'invalid') {
      return [{ id: 'policy-invalid', message: problem.text, fix: 'Correct it: the server ignores it until then' }];
    }
    note(`the policy is not known, because ${problem.text}`);
    return [];
  },
};

export const waiverUnexplained: ClusterCheck = {
  subject: 'waivers',
  run: ({ guard: { policy, configMap }, now }) =>
    (policy ? unexplainedWaivers(policy, now) : []).map(({ crds, rules }) => ({
      id: 'waiver-unexplained',
      message: `the waiver of ${rules.join(' and ')} on ${crds.join(', ')} lifts nothing, because its reason is still the placeholder`,
      fix: `Say why the change is safe, wherever ConfigMap ${configMap} is deployed from`,
    })),
};
