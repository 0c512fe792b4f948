import { Command, Option } from 'commander';
import { SEVERITIES } from '../../audit/finding.ts';
import { collect, withCluster, withContexts, withExamples } from '../shared/flags.ts';

export function auditCommand(): Command {
  const command = new Command('audit')
    .description("Find what needs attention in the cluster's CRDs, and list their objects, owners and protection.")
    .option('--crd <pattern>', 'look only at these CRDs; * stands for any text (repeatable)', collect)
    .option('--only <findings>', 'report only these findings: ID, CRD or ID:CRD (repeatable)', collect)
    .option('--ignore <findings>', 'suppress these findings: ID, CRD or ID:CRD (repeatable)', collect)
    .addOption(new Option('--severity <level>', 'least severe findings to report').choices(SEVERITIES))
    .option('--no-table', 'leave the table of CRDs out of the text')
    .action(async (flags) => (await import('./run.ts')).runAudit(flags));
  return withExamples(
    withContexts(withCluster(command)),
    'audit',
    "audit --crd '*.cert-manager.io'",
    "audit --contexts 'prod-*'",
    "audit --no-table --severity medium --ignore 'owner-gone:*.example.com'",
  );
}
