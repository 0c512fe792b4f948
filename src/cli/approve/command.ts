import { Command } from 'commander';
import { withDeletes, withManifests, withPrintWaiver } from '../check/change-flags.ts';
import { withExamples, withWrites } from '../shared/flags.ts';

export function approveCommand(): Command {
  const command = withPrintWaiver(withDeletes(withManifests(new Command('approve'))))
    .description('Show what a denied change would lose, back that up, and let the change through.')
    .option('--to <folder>', 'folder for the backup', './backup')
    .option('--no-backup', 'approve without a backup')
    .action(async (flags) => (await import('./run.ts')).runApprove(flags));
  return withExamples(withWrites(command), 'approve -f crds/', 'approve --delete certificates.cert-manager.io');
}
