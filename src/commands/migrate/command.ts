import { Command } from 'commander';
import { withExamples, withWrites } from '../shared/flags.ts';

export function migrateCommand(): Command {
  const command = new Command('migrate')
    .description("Move a CRD's objects to its storage version, so that the other versions can be removed.")
    .argument('<crd>', 'name of the CRD')
    .option('--drop-fields', 'also rewrite objects that have fields which the storage version lacks')
    .action(async (name, flags) => (await import('./run.ts')).runMigrate(name, flags));
  return withExamples(withWrites(command), 'migrate certificates.cert-manager.io');
}
