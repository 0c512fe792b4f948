import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { withoutLogins } from '../util/logins.ts';
import { readText } from './read-input.ts';

export class MissingTool extends Error {}

/** What a program on the PATH prints. `args` starts with its subcommand, and no shell sees them. */
export async function runTool(program: string, args: string[], cwd?: string): Promise<string> {
  const title = `${program} ${args[0]}`;
  const child = spawn(program, args, { cwd, stdio: ['inherit', 'pipe', 'pipe'] });
  try {
    await once(child, 'spawn');
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ENOENT'
      ? new MissingTool(`this needs ${program} on the PATH`)
      : error;
  }
  const [output, errors, [code]] = await Promise.all([
    readText(`the output of ${title}`, child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  if (code !== 0) throw new Error(`${title} failed: ${withoutLogins(errors).replace(/^error: /im, '')}`);
  return output;
}

/** Only the user can open the folder, so it may hold a release's values. */
export async function inScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'crd-keeper-'));
  try {
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
