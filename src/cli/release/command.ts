import { Command } from 'commander';
import { withExamples, withWrites } from '../shared/flags.ts';
import { withInstallNamespace } from '../snapshots/command.ts';

export function releaseCommand(): Command {
  const command = new Command('release')
    .description('End the holds of CRDs now. The garbage collector then deletes what their lost objects owned.')
    .argument('<crd...>', 'names of CRDs, or patterns')
    .action(async (crds, flags) => (await import('./run.ts')).runRelease(crds, flags));
  return withExamples(
    withWrites(withInstallNamespace(command)),
    'release certificates.cert-manager.io',
    "release '*.strimzi.io' --dry-run",
  );
}
