import pMap from 'p-map';
import { messageOf } from '../util/errors.ts';
import { selectNames } from '../util/patterns.ts';
import { type ClusterOptions, listContexts } from './kubeconfig.ts';

/** Most of the time goes in waiting for each cluster's answers. */
const CLUSTERS_AT_ONCE = 20;

export interface FleetOptions extends ClusterOptions {
  /** Names or patterns of the kubeconfig's contexts. */
  contexts?: string[];
}

/** What one cluster gave, or why it gave nothing. */
export type ContextOutcome<T> = { context: string } & (
  | { result: T; error?: never }
  | { result?: never; error: string }
);

/** Does `work` for every context that matches, several at a time. One that fails does not stop the others. */
export function inEachContext<T>(
  { contexts = [], ...options }: FleetOptions,
  work: (cluster: ClusterOptions & { context: string }) => Promise<T>,
): Promise<ContextOutcome<T>[]> {
  const ask = async (context: string): Promise<ContextOutcome<T>> => {
    try {
      return { context, result: await work({ ...options, context }) };
    } catch (error) {
      return { context, error: messageOf(error) };
    }
  };
  const names = selectNames(contexts, listContexts(options), 'context in the kubeconfig');
  return pMap(names, ask, { concurrency: CLUSTERS_AT_ONCE });
}
