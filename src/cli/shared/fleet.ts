import type { Api } from '../../client/api.ts';
import type { ContextOutcome } from '../../client/contexts.ts';
import { quoted } from '../../kube/command.ts';
import { type Line, table } from './output.ts';

/** Which cluster a result is about. A pod's own account has no context. */
export interface ClusterName {
  context?: string;
  server: string;
}

export function clusterName({ context, server }: Api): ClusterName {
  return { context, server };
}

export function clusterTitle({ context, server }: ClusterName): string {
  return context ?? server;
}

/** A `kubectl` or `crd-keeper` command, made to run in each of these contexts and not in the current one. */
export function inContexts(pasted: string, contexts: string[] = []): string {
  if (contexts.length === 0) return pasted;
  if (contexts.length === 1) return `${pasted} ${quoted('--context', ...contexts)}`;
  return `for context in ${quoted(...contexts)}; do ${pasted} --context "$context"; done`;
}

/** A row for each cluster, and below them why some gave no result. */
export function clusterTable<T>(
  outcomes: ContextOutcome<T>[],
  columns: string[],
  cellsOf: (result: T) => string[],
): Line[] {
  const rows = outcomes.map(({ context, result }) => [context, ...(result ? cellsOf(result) : ['failed'])]);
  const failures = outcomes.flatMap(({ context, error }): Line[] =>
    error === undefined ? [] : [{ text: `${context}: ${error}`, tone: 'bad' }],
  );
  return [...table([['CLUSTER', ...columns], ...rows]), ...(failures.length > 0 ? ['', ...failures] : [])];
}

/** The entries of `clusters` in a fleet's JSON. */
export function clustersJson<T extends object>(outcomes: ContextOutcome<T>[]): object[] {
  return outcomes.map(({ context, result, error }) => ({ context, error, ...result }));
}
