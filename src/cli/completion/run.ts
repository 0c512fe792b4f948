import { type RootCommand, ShellCompDirective, script } from '@bomb.sh/tab';
import type { Command } from 'commander';
import { writeLines } from '../shared/output.ts';
import { type Slot, slotOf } from './slot.ts';

const NAME = 'crd-keeper';
const PATH_PLACEHOLDERS = ['file', 'folder', 'path', 'ref'];
const LOOKUP_MS = 3000;

export function printScript(shell: string): void {
  script(shell, NAME, NAME);
  // The other shells fall back to file names by themselves.
  if (shell === 'bash') writeLines(process.stdout, [`complete -o default -F __crd_keeper_complete ${NAME}`]);
}

/** The library knows commands, flags and their choices. Paths are left to the shell, and CRDs come from the cluster. */
export async function printCandidates(program: Command, tree: RootCommand, words: string[]): Promise<void> {
  const slot = slotOf(program, words);
  if (slot && PATH_PLACEHOLDERS.includes(slot.placeholder)) {
    writeLines(process.stdout, [`:${ShellCompDirective.ShellCompDirectiveDefault}`]);
  } else if (slot?.placeholder === 'crd') {
    writeLines(process.stdout, [...(await crdNames(slot)), `:${ShellCompDirective.ShellCompDirectiveNoFileComp}`]);
  } else {
    tree.parse(words);
  }
}

async function crdNames({ flags, typed }: Slot): Promise<string[]> {
  const [{ connect }, { listCrdNames }] = await Promise.all([
    import('../../client/api.ts'),
    import('../../cluster/crd-names.ts'),
  ]);
  const names = await listCrdNames(connect(flags), AbortSignal.timeout(LOOKUP_MS));
  // Bash expands the candidates, so only what can be a CRD's name is passed on.
  return names.filter((name) => /^[a-z0-9.-]+$/.test(name) && name.startsWith(typed));
}
