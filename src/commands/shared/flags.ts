import { type Command, Option } from 'commander';

export interface OutputFlags {
  output: 'text' | 'json';
}

export interface ClusterFlags extends OutputFlags {
  kubeconfig?: string;
  context?: string;
}

export interface WriteFlags extends ClusterFlags {
  dryRun?: boolean;
  yes?: boolean;
}

export function withOutput(command: Command): Command {
  const output = new Option('-o, --output <format>', 'format of the result').choices(['text', 'json']);
  return command.addOption(output.default('text'));
}

/** For a command that reads a cluster. */
export function withCluster(command: Command): Command {
  return withOutput(command)
    .option('--kubeconfig <file>', 'kubeconfig to use (default: as kubectl)')
    .option('--context <name>', 'kubeconfig context to use');
}

/** For a command that writes to a cluster. */
export function withWrites(command: Command): Command {
  return withCluster(command)
    .option('--dry-run', 'show what would be done, and change nothing')
    .option('-y, --yes', 'do not ask first');
}

/** Each example is the arguments after the program's name. */
export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText('after', ['\nExamples:', ...examples.map((line) => `  crd-keeper ${line}`)].join('\n'));
}

/** The parser of a flag that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
