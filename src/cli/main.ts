#!/usr/bin/env node
import { CommanderError } from 'commander';
import { messageOf } from '../util/errors.ts';
import { EXIT } from '../util/exit.ts';
import { createProgram } from './program.ts';
import { printable } from './shared/printable.ts';

// The Kubernetes client's dependencies use modules that Node 24 deprecates, which a user can do nothing about.
process.noDeprecation = true;

function fail(error: unknown): never {
  // Help and the version have been printed by now, and so has the help that stands in for a missing command.
  if (error instanceof CommanderError && (error.exitCode === 0 || error.code === 'commander.help')) {
    process.exit(error.exitCode === 0 ? EXIT.ok : EXIT.error);
  }
  const message = messageOf(error).replace(/^error: /, '');
  process.stderr.write(`error: ${printable(message.trim().replace(/\s*\n\s*/g, ' '))}\n`);
  process.exit(EXIT.error);
}

// Node's own exit code for a crash is 1, which here means "denied".
process.on('uncaughtException', fail);
await createProgram(process.argv[1]).parseAsync().catch(fail);
