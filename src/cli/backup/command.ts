import { Command } from 'commander';
import { withCluster, withExamples } from '../shared/flags.ts';

/** For a command that has to save a copy, and was given no folder. */
export const DEFAULT_FOLDER = './backup';

export function backupCommand(): Command {
  const command = new Command('backup')
    .description('Save CRDs and their objects. Earlier copies in the folder are kept.')
    .argument('[crd...]', 'names of the CRDs, or patterns')
    .option('--all', 'every CRD in the cluster')
    .requiredOption('--to <folder>', 'folder to add the copies to')
    .action(async (names, flags) => (await import('./run.ts')).runBackup(names, flags));
  return withExamples(withCluster(command), "backup '*.cert-manager.io' --to ./backup", 'backup --all --to ./backup');
}
