import { Command } from 'commander';
import { withExamples, withWrites } from '../shared/flags.ts';

export function restoreCommand(): Command {
  const command = new Command('restore')
    .description('Create the CRDs and objects of a backup. Safe to interrupt and run again.')
    .argument('<folder>', "a backup's folder, one CRD's folder in it, or one copy")
    .option('--overwrite', 'replace objects that exist with other content')
    .action(async (folder, flags) => (await import('./run.ts')).runRestore(folder, flags));
  return withExamples(withWrites(command), 'restore ./backup', 'restore ./backup/issuers.cert-manager.io --dry-run');
}
