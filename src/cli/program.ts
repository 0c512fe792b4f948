import { basename } from 'node:path';
import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { applyCommand } from './apply/command.ts';
import { approveCommand } from './approve/command.ts';
import { auditCommand } from './audit/command.ts';
import { backupCommand } from './backup/command.ts';
import { certsCommand } from './certs/command.ts';
import { checkCommand } from './check/command.ts';
import { addCompletion } from './completion/command.ts';
import { deleteCommand } from './delete/command.ts';
import { helmCommand } from './helm/command.ts';
import { migrateCommand } from './migrate/command.ts';
import { releaseCommand } from './release/command.ts';
import { rescueCommand } from './rescue/command.ts';
import { restoreCommand } from './restore/command.ts';
import { selfTestCommand } from './self-test/command.ts';
import { serveCommand } from './serve/command.ts';
import { withExamples } from './shared/flags.ts';
import { snapshotsCommand } from './snapshots/command.ts';
import { statusCommand } from './status/command.ts';
import { undoCommand } from './undo/command.ts';

/**
 * The help's groups, with what people need most first, and each command with its line there. A command loads its work
 * with a dynamic import, so that `serve` does not pay for the others.
 */
const GROUPS: Record<string, [create: () => Command, summary: string][]> = {
  'Start here:': [
    [statusCommand, 'show what is being denied, and what was lost'],
    [checkCommand, 'judge a change before it is made'],
    [undoCommand, 'bring back what was lost'],
    [auditCommand, "find what needs attention in the cluster's CRDs"],
  ],
  'Change CRDs safely:': [
    [applyCommand, 'check CRDs, and apply all or none'],
    [approveCommand, 'back up, and let a denied change through'],
    [migrateCommand, 'move objects to a new API version'],
    [deleteCommand, 'delete CRDs, and keep a copy'],
    [helmCommand, 'have a Helm uninstall keep its CRDs'],
  ],
  'Keep and recover data:': [
    [backupCommand, 'save CRDs and their objects in a folder'],
    [restoreCommand, 'create them again from that folder'],
    [snapshotsCommand, 'list the copies that the server has saved'],
    [rescueCommand, 'take back a delete that is stuck Terminating'],
    [releaseCommand, 'end a hold, and let go of what it kept'],
  ],
  'Set up:': [
    [serveCommand, 'run the admission webhook'],
    [selfTestCommand, 'check that the API server reaches it'],
    [certsCommand, 'write certificates for running it from files'],
  ],
};

export function createProgram(executable = ''): Command {
  const program = new Command(basename(executable).startsWith('kubectl-') ? 'kubectl crd-keeper' : 'crd-keeper')
    .description('Stop changes to CustomResourceDefinitions from destroying or stranding live objects.')
    .version(manifest.version)
    // Or else `apply --version` would be taken for the program's own.
    .enablePositionalOptions();
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const [create, summary] of commands) program.addCommand(create().summary(summary));
  }
  addCompletion(program);
  program.helpCommand('help [command]', "show a command's flags and examples");
  // Each command's own help has its arguments.
  program.configureHelp({ subcommandTerm: (command) => command.name() });
  withExamples(
    program,
    'status',
    'check -f crds/',
    'undo',
    "migrate '*.strimzi.io' --to v1",
    "audit --contexts 'prod-*'",
  );
  throwUsageErrors(program);
  return program;
}

/** Leaves the printing and the exit code to `main`. Commander does not pass these settings on to added commands. */
function throwUsageErrors(command: Command): void {
  command.exitOverride().configureOutput({ outputError: () => {} });
  command.commands.forEach(throwUsageErrors);
}
