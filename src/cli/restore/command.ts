import { Command } from 'commander';
import { collect, withExamples, withWrites } from '../shared/flags.ts';

export function restoreCommand(): Command {
  const command = new Command('restore')
    .description('Create the CRDs and objects of a backup. Safe to interrupt and run again.')
    .argument('<folder...>', "a backup's folder, one CRD's folder in it, or one copy")
    .option('-n, --namespace <name>', 'only the objects in this namespace (repeatable)', collect)
    .option('--name <name>', 'only the objects with this NAME or NAMESPACE/NAME (repeatable)', collect)
    .option('--overwrite', 'replace objects that exist with other content or another status')
    .option('--newest', 'use the newest copy although an earlier one has objects that are now missing')
    .option('--other-cluster', 'use copies that were made in another cluster')
    .action(async (folders, flags) => (await import('./run.ts')).runRestore(folders, flags));
  return withExamples(
    withRecovery(command),
    'restore ./backup',
    'restore ./backup/issuers.cert-manager.io --dry-run',
    'restore ./backup -n shop --name checkout --create-namespace',
  );
}

/** The flags that `undo`, `restore` and `rescue` share. */
export function withRecovery(command: Command): Command {
  return withWrites(
    command
      .option('--create-namespace', 'create the namespaces that are missing')
      .option('--skip-unlisted', 'go ahead although some resources cannot be searched for dependents'),
  );
}
