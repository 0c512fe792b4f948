import { Command } from 'commander';
import { withExamples, withWrites } from '../shared/flags.ts';

export function helmCommand(): Command {
  const keep = new Command('keep')
    .description('Mark the CRDs of a Helm release to be kept, so that an uninstall succeeds and leaves them.')
    .argument('[release]', 'name of the release')
    .option('-n, --namespace <name>', "namespace of the release (default: the context's)")
    .option('--all', "every release but Flux's: in all namespaces, or in the one given")
    .action(async (release, flags) => (await import('./run.ts')).runHelmKeep(release, flags));
  const example = 'helm keep cert-manager -n cert-manager';
  const helm = new Command('helm').description('Make Helm releases safe for their CRDs.');
  return withExamples(helm.addCommand(withExamples(withWrites(keep), example, 'helm keep --all')), example);
}
