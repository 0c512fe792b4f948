import { type Command, Option } from 'commander';
import type { CheckRequest } from '../../check/request.ts';
import { collect, type OutputFlags } from '../shared/flags.ts';

export interface ChangeFlags extends CheckRequest, OutputFlags {}

const FILES = ['filename', 'kustomize'];

/** The flags that name new CRDs, and the policy to judge them under. */
export function withManifests(command: Command): Command {
  const forChart = (flags: string, description: string): Option =>
    new Option(flags, `with --chart: ${description}`).conflicts([...FILES, 'delete']);
  return command
    .option('-f, --filename <path...>', 'files or folders that hold CRDs, or - for stdin')
    .option('-k, --kustomize <folder...>', 'kustomizations to render and take the CRDs from')
    .addOption(new Option('--chart <ref>', 'a Helm chart to take the CRDs from').conflicts([...FILES, 'delete']))
    .addOption(forChart('--version <version>', 'its version'))
    .addOption(forChart('--repo <url>', 'its repository'))
    .addOption(forChart('--values <file>', 'a values file (repeatable)').argParser(collect))
    .addOption(forChart('--set <key=value>', 'a value (repeatable)').argParser(collect))
    .addOption(forChart('--release <name>', 'the release (default: the one that owns the CRDs)'))
    .addOption(forChart('-n, --namespace <name>', "the release's namespace"))
    .option('--allow-empty', 'succeed if the input holds no CRD')
    .option('--policy <file>', "policy to use instead of the cluster's")
    .option('--require-policy', "fail instead of using the default policy, if the cluster's cannot be read");
}

export function withDeletes(command: Command): Command {
  return command.addOption(new Option('--delete <crd...>', 'CRDs to be deleted').conflicts(FILES));
}

export function withPrintWaiver(command: Command): Command {
  return command.option(
    '--print-waiver',
    'print the narrowest waiver that lets the change through, and change nothing',
  );
}
