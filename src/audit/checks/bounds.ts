import { command } from '../../kube/command.ts';
import { BOUNDS_MUST_FIT_SINCE, unfitBounds } from '../../schema/unfit-bounds.ts';
import type { CrdCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';

const NAMED = 5;

/** It goes by the schema alone, so that it is found before the cluster is upgraded. */
export const boundUnfit: CrdCheck = {
  subject: 'the bounds of its numbers',
  run(crd): AuditFinding[] {
    const fields = unfitBounds(crd).map(
      ({ path, version, keyword, format }) => `${path} at ${version} (its ${keyword} is no ${format})`,
    );
    if (fields.length === 0) return [];
    const more = fields.length > NAMED ? ` and ${fields.length - NAMED} more` : '';
    return [
      {
        id: 'bound-unfit',
        message: `from Kubernetes 1.${BOUNDS_MUST_FIT_SINCE} on, every value is invalid in ${fields.slice(0, NAMED).join(', ')}${more}`,
        fix: 'Upgrade the operator before the cluster, or widen the format or correct the bound yourself',
        command: command('kubectl', 'edit', 'crd', crd.metadata.name),
      },
    ];
  },
};
