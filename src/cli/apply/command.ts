import { Command } from 'commander';
import { withManifests } from '../check/change-flags.ts';
import { withExamples, withWrites } from '../shared/flags.ts';

export function applyCommand(): Command {
  const command = withManifests(new Command('apply'))
    .description('Check the CRDs in files or a chart, apply all or none, and wait until they are served.')
    .action(async (flags) => (await import('./run.ts')).runApply(flags));
  return withExamples(withWrites(command), 'apply -f crds/', 'apply --chart traefik/traefik --version 37.1.0');
}
