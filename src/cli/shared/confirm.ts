import { createInterface } from 'node:readline';
import type { Api } from '../../client/api.ts';
import type { WriteFlags } from './flags.ts';
import { type Line, writeLines } from './output.ts';

/** Returns if the command may go on, and throws if not. `plan` says what is about to happen. */
export async function confirm({ yes, dryRun }: WriteFlags, { server, context }: Api, plan: Line[]): Promise<void> {
  if (yes || dryRun) return;
  if (!process.stdin.isTTY || process.stdin.readableEnded) {
    throw new Error('there is no terminal to ask on: pass --yes to go ahead, or --dry-run to see what would be done');
  }
  writeLines(process.stderr, [...plan, `The cluster is ${server}${context ? `, in the context ${context}` : ''}.`]);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    terminal.on('close', () => resolve('')).question('Go ahead? [y/N] ', resolve);
  });
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error('cancelled: nothing was changed');
}
