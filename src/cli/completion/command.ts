import tab from '@bomb.sh/tab/commander';
import type { Command } from 'commander';
import { withExamples } from '../shared/flags.ts';

const SET_UP = `
Bash needs the package bash-completion. In zsh, put this after compinit in ~/.zshrc:
  source <(crd-keeper completion zsh)

To complete "kubectl crd-keeper" too, put an executable named kubectl_complete-crd_keeper on the PATH:
  #!/bin/sh
  exec crd-keeper complete -- "$@"`;

/** Adds `completion`, and the hidden `complete` that its scripts call. It reads the other commands, so call it last. */
export function addCompletion(program: Command): void {
  const tree = tab(program, { completionCommandName: 'completion' });
  const [completion, complete] = program.commands.slice(-2) as [Command, Command];
  withExamples(
    completion,
    'completion bash > ~/.local/share/bash-completion/completions/crd-keeper',
    'completion fish > ~/.config/fish/completions/crd-keeper.fish',
  )
    .addHelpText('after', SET_UP)
    .summary('print the script for shell completion')
    .description('Print the script with which a shell completes commands, flags, paths and the names of CRDs.')
    .action(async (shell) => (await import('./run.ts')).printScript(shell));
  withExamples(complete, 'complete -- check --out').action(async (words) =>
    (await import('./run.ts')).printCandidates(program, tree, words),
  );
}
