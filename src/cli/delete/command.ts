import { Command } from 'commander';
import { withExamples, withWrites } from '../shared/flags.ts';

export function deleteCommand(): Command {
  const command = new Command('delete')
    .description('Back up a CRD and its objects, approve its deletion, and delete it. Safe to interrupt and run again.')
    .argument('<crd>', 'name of the CRD')
    .requiredOption('--to <folder>', 'folder to add the copy to')
    .option('--keep-dependents', 'first detach what the objects own, so that it is not deleted with them')
    .option('--skip-unlisted', 'go ahead although some resources cannot be searched for dependents')
    .action(async (name, flags) => (await import('./run.ts')).runDelete(name, flags));
  return withExamples(withWrites(command), 'delete clusters.postgresql.cnpg.io --to ./backup --keep-dependents');
}
