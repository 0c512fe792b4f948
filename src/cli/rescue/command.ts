import { Command } from 'commander';
import { withExamples, withWrites } from '../shared/flags.ts';

export function rescueCommand(): Command {
  const command = new Command('rescue')
    .description(
      'Take back the delete of a CRD that is stuck Terminating, and keep what its objects own. ' +
        'Stop their controller first. Safe to interrupt and run again.',
    )
    .argument('<crd>', 'name of the CRD')
    .requiredOption('--to <folder>', 'folder for the copy; give the same one to go on after an interruption')
    .option('--skip-unlisted', 'go ahead although some resources cannot be searched for dependents')
    .action(async (name, flags) => (await import('./run.ts')).runRescue(name, flags));
  return withExamples(withWrites(command), 'rescue cephclusters.ceph.rook.io --to ./backup');
}
