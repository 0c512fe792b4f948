import { Command, Option } from 'commander';
import { withExamples, withWrites } from '../shared/flags.ts';

export function deleteCommand(): Command {
  const collect = new Option('--collect-dependents', 'detach none of what the objects own');
  const command = new Command('delete')
    .description(
      'Back up CRDs and their objects, approve their deletion, and delete them. The volume claims, Secrets, ConfigMaps ' +
        'and custom resources that the objects own are detached, and stay. Safe to interrupt and run again.',
    )
    .argument('<crd...>', 'names of the CRDs, or patterns')
    .requiredOption('--to <folder>', 'folder to add the copies to')
    .option('--keep-dependents', 'detach all that the objects own, workloads too')
    .addOption(collect.conflicts('keepDependents'))
    .option('--skip-unlisted', 'go ahead although some resources cannot be searched for dependents')
    .action(async (names, flags) => (await import('./run.ts')).runDelete(names, flags));
  return withExamples(
    withWrites(command),
    "delete '*.strimzi.io' --to ./backup",
    'delete clusters.postgresql.cnpg.io --to ./backup --keep-dependents',
  );
}
