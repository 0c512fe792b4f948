import { Command } from 'commander';
import { collect, withExamples, withWrites } from '../shared/flags.ts';

export function restoreCommand(): Command {
  const command = new Command('restore')
    .description('Create the CRDs and objects of a backup. Safe to interrupt and run again.')
    .argument('<folder>', "a backup's folder, one CRD's folder in it, or one copy")
    .option('-n, --namespace <name>', 'only the objects in this namespace (repeatable)', collect)
    .option('--name <name>', 'only the objects with this NAME or NAMESPACE/NAME (repeatable)', collect)
    .option('--create-namespace', 'create the namespaces that are missing')
    .option('--overwrite', 'replace objects that exist with other content or another status')
    .action(async (folder, flags) => (await import('./run.ts')).runRestore(folder, flags));
  return withExamples(
    withWrites(command),
    'restore ./backup',
    'restore ./backup/issuers.cert-manager.io --dry-run',
    'restore ./backup -n shop --name checkout --create-namespace',
  );
}
