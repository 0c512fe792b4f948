import { Command, InvalidArgumentError, Option } from 'commander';
import { withCluster, withContexts, withExamples } from '../shared/flags.ts';
import { withDeletes, withManifests, withPrintWaiver } from './change-flags.ts';

export function checkCommand(): Command {
  const base = new Option(
    '--base <path...>',
    'the input before the change: a CRD that only it has is judged as a delete, and only what differs is rendered',
  );
  const from = new Option(
    '--from <path...>',
    'take the current CRDs and objects from files or a backup, not from a cluster',
  );
  const command = withPrintWaiver(withDeletes(withManifests(new Command('check'))))
    .description("Give the server's verdict on a change, without making it.")
    .addOption(base.conflicts('delete'))
    .option('--allow-unrendered', 'only note a release or an application that has changed and cannot be rendered')
    .option('--enforce', 'judge as if nothing in the policy were in warn mode')
    .addOption(from.conflicts('contexts'))
    .option('--kube-version <version>', 'with --from: the Kubernetes version to judge for', kubeVersion)
    .option('--strict', 'treat every risky change as if it hit an object')
    .action(async (flags) => (await import('./run.ts')).runCheck(flags));
  return withExamples(
    withContexts(withCluster(command, ['markdown', 'github', 'sarif'])),
    'check -f crds/',
    'check -k overlays/prod --base ../main/overlays/prod -o github',
    "check -f clusters/prod --base ../main/clusters/prod --contexts 'prod-*' --enforce",
    'check --delete certificates.cert-manager.io',
    'check -f crds/ --print-waiver > waiver.yaml',
    'check -f new/crds --base old/crds --from old/crds --strict',
  );
}

function kubeVersion(value: string): string {
  if (!/^v?1\.\d+(\.\d+([-+][\w.+-]+)?)?$/.test(value))
    throw new InvalidArgumentError('Write it like 1.32 or v1.32.3.');
  return value;
}
