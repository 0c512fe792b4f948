import { command } from '../../kube/command.ts';
import { hasCondition, namesNeverAccepted } from '../../kube/crd.ts';
import type { Crd } from '../../kube/types.ts';
import type { CrdCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';

export const notEstablished: CrdCheck = {
  subject: 'whether it is established',
  run(crd): AuditFinding[] {
    const edit = command('kubectl', 'edit', 'crd', crd.metadata.name);
    const refusal = whyNot(crd, 'NamesAccepted');
    if (refusal) {
      const effect = namesNeverAccepted(crd) ? 'it serves no objects' : 'it keeps the names that it had';
      return [
        {
          id: 'names-refused',
          message: `its names were refused, so ${effect}: ${refusal}`,
          fix: 'Change the name that clashes, here or in the other CRD of its group',
          command: edit,
        },
      ];
    }
    if (hasCondition(crd, 'Established')) return [];
    const cause = whyNot(crd, 'Established') ?? 'the API server has not looked at it yet';
    return [
      {
        id: 'not-established',
        message: `it is not established, so kubectl does not know its kind, though it may hold objects: ${cause}`,
        fix: 'If this lasts, its conversion caBundle is usually a placeholder. Run what injects it, or set it yourself',
        command: edit,
      },
    ];
  },
};

/** The API server's words, if the condition is false. */
function whyNot({ status }: Crd, type: string): string | undefined {
  const found = status?.conditions?.find((condition) => condition.type === type && condition.status === 'False');
  return found && (found.message || found.reason);
}
