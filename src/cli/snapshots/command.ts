import { Command } from 'commander';
import { withCluster, withExamples } from '../shared/flags.ts';

export function snapshotsCommand(): Command {
  const command = new Command('snapshots')
    .description('List the snapshots that the server has saved, or write one out as a backup.')
    .argument('[crd]', 'list only those of this CRD')
    .option('--snapshot <id>', 'only this snapshot')
    .option('--to <folder>', "write out that snapshot, or all those of the CRD's last loss, as a backup in this folder")
    .action(async (crd, flags) => (await import('./run.ts')).runSnapshots(crd, flags));
  return withExamples(
    withCluster(withInstallNamespace(command)),
    'snapshots',
    'snapshots certificates.cert-manager.io --to ./backup',
  );
}

export function withInstallNamespace(command: Command): Command {
  return command.option('-n, --namespace <name>', "crd-keeper's own namespace (default: that of the install)");
}
