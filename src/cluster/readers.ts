import { createInterface } from 'node:readline';
import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { apiPath } from '../client/paths.ts';
import { numeral } from '../kube/text.ts';
import type { Crd } from '../kube/types.ts';

/** What one API server has counted at one version of a CRD. The counts name no client. */
export interface Readers {
  /** Gets, lists and finished watches since the API server started. */
  requests: number;
  /** Watches that are open now. */
  watches: number;
}

export type ReadersAt = (crd: Crd, version: string) => Readers;

const SAMPLE = /^apiserver_(request_total|longrunning_requests)\{(.*)\} (\S+)$/;
const READS = ['GET', 'LIST', 'WATCH'];

/** Reads the API server's metrics. Undefined if the user may not, or if a proxy does not pass them on. */
export async function countReaders(api: Api): Promise<ReadersAt | undefined> {
  const counts = new Map<string, Readers>();
  const countsAt = (key: string): Readers => counts.get(key) ?? { requests: 0, watches: 0 };
  try {
    const input = await api.stream({ path: apiPath`/metrics`, accept: 'text/plain' });
    for await (const line of createInterface({ input })) {
      const [, metric, labels = '', value] = SAMPLE.exec(line) ?? [];
      const label = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`).exec(labels)?.[1] ?? '';
      if (!metric || !READS.includes(label('verb'))) continue;
      const key = `${label('resource')}.${label('group')}/${label('version')}`;
      const readers = countsAt(key);
      readers[metric === 'request_total' ? 'requests' : 'watches'] += Number(value);
      counts.set(key, readers);
    }
  } catch (error) {
    if (hasCode(error, 403, 404)) return undefined;
    throw error;
  }
  return (crd, version) => countsAt(`${crd.metadata.name}/${version}`);
}

export function hasReaders({ requests, watches }: Readers): boolean {
  return requests + watches > 0;
}

/** Such as "v1 has 2 open watches, and 40 reads since the API server started". */
export function readersSentence(version: string, readers: Readers | undefined): string {
  if (!readers)
    return `whether anything reads at ${version} is not known, since you may not get the API server's /metrics`;
  if (!hasReaders(readers)) return `nothing has read at ${version} since the API server started`;
  const watches = `${numeral(readers.watches)} open ${readers.watches === 1 ? 'watch' : 'watches'}`;
  const requests = `${numeral(readers.requests)} ${readers.requests === 1 ? 'read' : 'reads'}`;
  return `${version} has ${watches}, and ${requests} since the API server started`;
}
