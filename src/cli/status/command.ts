import { Command } from 'commander';
import { withCluster, withContexts, withExamples } from '../shared/flags.ts';

export function statusCommand(): Command {
  const command = new Command('status')
    .description('Show whether the server is guarding, what it is denying, what was lost, and what is open.')
    .argument('[crd...]', 'only these CRDs; * stands for any text')
    .option('--print-waiver', 'print only the waiver for what is being denied')
    .action(async (crds, flags) => (await import('./run.ts')).runStatus(crds, flags));
  return withExamples(
    withContexts(withCluster(command)),
    'status',
    "status --contexts 'prod-*'",
    "status '*.strimzi.io' --print-waiver",
  );
}
