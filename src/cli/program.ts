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
import { rescueCommand } from './rescue/command.ts';
import { restoreCommand } from './restore/command.ts';
import { selfTestCommand } from './self-test/command.ts';
import { serveCommand } from './serve/command.ts';
import { snapshotsCommand } from './snapshots/command.ts';
import { undoCommand } from './undo/command.ts';

/** Each command loads its work with a dynamic import, so that `serve` does not pay for the others. */
const COMMANDS: (() => Command)[] = [
  checkCommand,
  applyCommand,
  approveCommand,
  auditCommand,
  serveCommand,
  migrateCommand,
  backupCommand,
  restoreCommand,
  deleteCommand,
  rescueCommand,
  snapshotsCommand,
  undoCommand,
  helmCommand,
  certsCommand,
  selfTestCommand,
];

export function createProgram(executable = ''): Command {
  const program = new Command(basename(executable).startsWith('kubectl-') ? 'kubectl crd-keeper' : 'crd-keeper')
    .description('Stop changes to CustomResourceDefinitions from destroying or stranding live objects.')
    .version(manifest.version)
    // Or else `apply --version` would be taken for the program's own.
    .enablePositionalOptions();
  for (const command of COMMANDS) program.addCommand(command());
  addCompletion(program);
  throwUsageErrors(program);
  return program;
}

/** Leaves the printing and the exit code to `main`. Commander does not pass these settings on to added commands. */
function throwUsageErrors(command: Command): void {
  command.exitOverride().configureOutput({ outputError: () => {} });
  command.commands.forEach(throwUsageErrors);
}
