import { Command, Option } from 'commander';
import { withExamples, withWrites } from '../shared/flags.ts';

export function migrateCommand(): Command {
  const to = 'make this the storage version first, if no object of any of the CRDs would lose a value by it';
  const command = new Command('migrate')
    .description('Store every object of the CRDs at one version, so that the other versions can be removed.')
    .argument('[crd...]', "names of the CRDs, or patterns such as '*.strimzi.io'")
    .addOption(new Option('--to <version>', to).conflicts('all'))
    .option('--all', 'every CRD whose status.storedVersions has a version other than the storage version')
    .option('--drop-fields', 'also rewrite the objects that lose values by it')
    .option(
      '--backup <folder>',
      'folder for the copy that is made under a conversion webhook or --drop-fields',
      './backup',
    )
    .action(async (names, flags) => (await import('./run.ts')).runMigrate(names, flags));
  return withExamples(withWrites(command), "migrate '*.strimzi.io' --to v1", 'migrate --all --dry-run');
}
