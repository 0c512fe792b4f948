import { type Command, InvalidArgumentError, Option } from 'commander';
import parseDuration from 'parse-duration';
import type { ClusterOptions } from '../../client/kubeconfig.ts';
import { aimCommandsAt } from '../../kube/command.ts';

/** Every command has the first two. */
export type OutputFormat = 'text' | 'json' | 'markdown' | 'github' | 'sarif';

export interface OutputFlags {
  output: OutputFormat;
}

export interface ClusterFlags extends OutputFlags, ClusterOptions {}

export interface WriteFlags extends ClusterFlags {
  dryRun?: boolean;
  yes?: boolean;
}

export function withOutput(command: Command, moreFormats: OutputFormat[] = []): Command {
  const output = new Option('-o, --output <format>', 'format of the result').choices(['text', 'json', ...moreFormats]);
  return command.addOption(output.default('text'));
}

/** For a command that reads a cluster. */
export function withCluster(command: Command, moreFormats: OutputFormat[] = []): Command {
  return withOutput(command, moreFormats)
    .option('--kubeconfig <file>', 'kubeconfig to use (default: as kubectl)')
    .option('--context <name>', 'kubeconfig context to use')
    .option('--as <user>', 'user or service account to impersonate')
    .option('--as-group <group>', 'group to impersonate, with --as (repeatable)', collect)
    .hook('preAction', (running) => aimCommandsAt(running.opts()));
}

/** For a command that can ask a whole fleet. */
export function withContexts(command: Command): Command {
  const description = "ask every kubeconfig context that matches, such as 'prod-*' (repeatable)";
  return command.addOption(new Option('--contexts <pattern>', description).argParser(collect).conflicts('context'));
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

/** The parser of a duration, which it gives in milliseconds. */
export function duration(text: string): number {
  const milliseconds = /^(0|(\d+(\.\d+)?(ms|s|m|h|d))+)$/.test(text) ? parseDuration(text) : null;
  if (milliseconds === null) throw new InvalidArgumentError('Expected a duration such as 90s or 24h.');
  return milliseconds;
}
