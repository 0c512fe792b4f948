import { Command } from 'commander';
import { withCluster, withExamples } from '../shared/flags.ts';

export function auditCommand(): Command {
  const command = new Command('audit')
    .description("List the cluster's CRDs with their objects, owners and protection, and what needs attention.")
    .action(async (flags) => (await import('./run.ts')).runAudit(flags));
  return withExamples(withCluster(command), 'audit', 'audit -o json');
}
