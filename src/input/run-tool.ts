import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { readText } from './read-input.ts';

/** What a program on the PATH prints, or undefined if there is no such program. `args` starts with its subcommand. */
export async function runTool(program: string, args: string[]): Promise<string | undefined> {
  const title = `${program} ${args[0]}`;
  const child = spawn(program, args, { stdio: ['inherit', 'pipe', 'pipe'] });
  try {
    await once(child, 'spawn');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
  const [output, errors, [code]] = await Promise.all([
    readText(`the output of ${title}`, child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  if (code !== 0) throw new Error(`${title} failed: ${errors.replace(/^error: /im, '')}`);
  return output;
}
