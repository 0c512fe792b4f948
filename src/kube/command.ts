// Commands that are printed for the user to paste into a shell.
import { join } from 'shlex';
import { oneLine } from './text.ts';

const CONTEXT_FLAGS = { 'crd-keeper': '--context', kubectl: '--context', helm: '--kube-context' } as const;

interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
}

let chosen: ClusterChoice = {};

/** Every later command repeats the flags that chose this run's cluster. Without them it would act on the current one. */
export function aimCommandsAt({ kubeconfig, context }: ClusterChoice): void {
  chosen = { kubeconfig, context };
}

/** Words that a shell reads back as they are, whatever they hold. */
export function quoted(...words: string[]): string {
  return join(words.map(oneLine));
}

export function command(program: keyof typeof CONTEXT_FLAGS, ...args: string[]): string {
  const { kubeconfig, context } = chosen;
  const inFile = kubeconfig ? ['--kubeconfig', kubeconfig] : [];
  const inContext = context ? [CONTEXT_FLAGS[program], context] : [];
  return quoted(program, ...args, ...inFile, ...inContext);
}
