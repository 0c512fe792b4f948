import { Command } from 'commander';
import { DEFAULT_NAME, DEFAULT_NAMESPACE } from '../../kube/names.ts';
import { collect, withExamples, withOutput } from '../shared/flags.ts';

export function certsCommand(): Command {
  const command = new Command('certs')
    .description('Write a CA certificate and a serving pair, for running the server from files.')
    .option('--dir <folder>', 'folder to write to', 'certs')
    .option('--name <name>', "name of the webhook's Service", DEFAULT_NAME)
    .option('-n, --namespace <name>', "namespace of the webhook's Service", DEFAULT_NAMESPACE)
    .option('--host <name>', 'a further DNS name or IP address to cover (repeatable)', collect)
    .option('--force', 'replace files that exist')
    .action(async (flags) => (await import('./run.ts')).runCerts(flags));
  return withExamples(withOutput(command), 'certs', 'certs --dir /tmp/certs --host localhost --host 127.0.0.1');
}
