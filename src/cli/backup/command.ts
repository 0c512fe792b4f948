import { Command } from 'commander';
import { withCluster, withExamples } from '../shared/flags.ts';

export function backupCommand(): Command {
  const command = new Command('backup')
    .description('Save CRDs and their objects. Earlier copies in the folder are kept.')
    .argument('[crd...]', 'names of the CRDs')
    .option('--all', 'every CRD in the cluster')
    .requiredOption('--to <folder>', 'folder to add the copies to')
    .action(async (names, flags) => (await import('./run.ts')).runBackup(names, flags));
  return withExamples(
    withCluster(command),
    'backup certificates.cert-manager.io issuers.cert-manager.io --to ./backup',
    'backup --all --to ./backup',
  );
}
