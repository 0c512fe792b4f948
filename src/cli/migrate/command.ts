import { Command } from 'commander';
import { withExamples, withWrites } from '../shared/flags.ts';

export function migrateCommand(): Command {
  const command = new Command('migrate')
    .description("Move a CRD's objects to its storage version, so that the other versions can be removed.")
    .argument('[crd...]', 'names of the CRDs')
    .option('--all', 'every CRD whose status.storedVersions has a version other than the storage version')
    .option('--drop-fields', 'also rewrite objects that have fields which the storage version lacks')
    .action(async (names, flags) => (await import('./run.ts')).runMigrate(names, flags));
  return withExamples(withWrites(command), 'migrate certificates.cert-manager.io', 'migrate --all --dry-run');
}
