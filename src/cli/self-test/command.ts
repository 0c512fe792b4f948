import { Command } from 'commander';
import { withCluster, withExamples } from '../shared/flags.ts';

export function selfTestCommand(): Command {
  const command = new Command('self-test')
    .description('Check, with a temporary CRD, that the API server reaches the server. `helm test` runs this.')
    .action(async (flags) => (await import('./run.ts')).runSelfTest(flags));
  return withExamples(withCluster(command), 'self-test');
}
