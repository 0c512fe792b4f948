import { Command } from 'commander';
import { withRecovery } from '../restore/command.ts';
import { withExamples } from '../shared/flags.ts';

export function rescueCommand(): Command {
  const command = new Command('rescue')
    .description(
      'Take back the delete of CRDs or objects that are stuck Terminating, and keep what they own. ' +
        'Stop their controller first. Safe to interrupt and run again.',
    )
    .argument('<crd...>', 'names of the CRDs')
    .requiredOption('--to <folder>', 'folder for the copies; give the same one to go on after an interruption')
    .action(async (names, flags) => (await import('./run.ts')).runRescue(names, flags));
  return withExamples(withRecovery(command), 'rescue cephclusters.ceph.rook.io --to ./backup');
}
