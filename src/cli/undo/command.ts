import { Command } from 'commander';
import { withExamples, withWrites } from '../shared/flags.ts';
import { withInstallNamespace } from '../snapshots/command.ts';

export function undoCommand(): Command {
  const command = new Command('undo')
    .description('Bring back what a delete or an update of a CRD lost, from a snapshot. Safe to run again.')
    .argument('<crd>', 'name of the CRD')
    .option('--snapshot <id>', 'snapshot to use (default: the newest that holds something now missing)')
    .option('--overwrite', 'after a delete, replace objects that exist with other content')
    .option('--create-namespace', 'create the namespaces that restored objects need')
    .action(async (crd, flags) => (await import('./run.ts')).runUndo(crd, flags));
  return withExamples(
    withWrites(withInstallNamespace(command)),
    'undo certificates.cert-manager.io',
    'undo certificates.cert-manager.io --snapshot 20270131-120000-9f3c1a --dry-run',
  );
}
