import { Command } from 'commander';
import { withCluster, withExamples } from '../shared/flags.ts';
import { withDeletes, withManifests } from './change-flags.ts';

export function checkCommand(): Command {
  const command = withDeletes(withManifests(new Command('check')))
    .description("Give the webhook's verdict on a change, without making it.")
    .option('--from <path...>', 'take the current CRDs and objects from files or a backup, not from a cluster')
    .option('--strict', 'treat every risky change as if it hit an object')
    .action(async (flags) => (await import('./run.ts')).runCheck(flags));
  return withExamples(
    withCluster(command),
    'check -f crds/',
    'check --delete certificates.cert-manager.io',
    'check -f new/crds --from old/crds --strict',
  );
}
