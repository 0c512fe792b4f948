import type { Api } from '../client/api.ts';
import { hasCode, ifFound, isConversionFailure } from '../client/errors.ts';
import { type ListOptions, type ListPage, listPages, METADATA, peek } from '../client/list.ts';
import { collectionPath, corePath, subPath } from '../client/paths.ts';
import { doubling, poll } from '../client/poll.ts';
import { readableVersions, usesConversionWebhook } from '../kube/crd.ts';
import type { Crd, KubeObject, ServiceReference } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { SAMPLES } from '../verdict/report.ts';
import type { Listing, ObjectCount, ObjectSource, Page } from '../verdict/source.ts';
import { lastWriteOf } from './last-write.ts';
import { SchemaLag } from './schema-lag.ts';

/** A hanging conversion webhook holds a list for 30 s. After this long, other versions are tried. */
const CONVERSION_PATIENCE = '2s';
/** Any page may turn out to need a call to the conversion webhook for each of its objects. */
const LARGEST_CONVERTED_PAGE = 250;
/** The API server routes to a new CRD or version a moment after it reports it. */
const ROUTING_ATTEMPTS = 6;

/** What a caller may choose about how pages are read. */
export type Paging = Pick<ListOptions<KubeObject>, 'budget' | 'oneAhead' | 'onRetry'>;

export function clusterSource(api: Api, paging: Paging = {}): ObjectSource {
  return {
    count: (crd, signal) => count(api, crd, signal),
    pages: (crd, listing, signal) => pages(api, crd, listing, { ...paging, signal }),
    hasService: (service, signal) => hasService(api, service, signal),
    lastWrite: (crd, metadata, signal) => lastWriteOf(api, crd, metadata, signal),
  };
}

async function count(api: Api, crd: Crd, signal?: AbortSignal): Promise<ObjectCount> {
  const versions = versionsToTry(crd);
  const ask = (version: string, limit: number, timeout?: string): Promise<ObjectCount> =>
    onceRouted(() => peek(api, { path: collectionPath(crd, version), query: { limit, timeout }, signal }));

  try {
    return await ask(versions[0], SAMPLES, usesConversionWebhook(crd) ? CONVERSION_PATIENCE : undefined);
  } catch (error) {
    if (!hasCode(error, 500, 504)) throw explain(error, crd, signal);
  }
  try {
    // One object can be read without conversion, at whichever version it is stored.
    return await Promise.any(versions.map((version) => ask(version, 1)));
  } catch (error) {
    const { errors } = error as AggregateError;
    // An empty collection has nothing to convert.
    if (errors.some(isConversionFailure)) return { sample: [] };
    throw explain(errors[0], crd, signal);
  }
}

async function* pages(api: Api, crd: Crd, listing: Listing, options: ListOptions<KubeObject>): AsyncGenerator<Page> {
  const { signal } = options;
  const { metadataOnly, paths } = listing;
  const [version, ...others] = listing.version ? [listing.version] : versionsToTry(crd);
  const onRetry = (error: unknown): void => options.onRetry?.(explain(error, crd));
  const largestPage = usesConversionWebhook(crd) ? LARGEST_CONVERTED_PAGE : undefined;
  let rest: AsyncGenerator<ListPage<KubeObject>> | undefined;
  const firstPage = async (at: string): Promise<Page & { version: string }> => {
    rest = listPages(api, collectionPath(crd, at), { ...options, metadataOnly, largestPage, onRetry });
    return { ...(await rest.next()).value, version: at };
  };
  try {
    const lag = new SchemaLag(api, crd, { paths, signal, onWait: onRetry });
    if (!metadataOnly) await lag.waitForCurrentSchema();
    let started = onceRouted(() => firstPage(version));
    for (const other of others) {
      started = started.catch((error) => (isConversionFailure(error) ? firstPage(other) : Promise.reject(error)));
    }
    const first = await started;
    yield await lag.confirm(first);
    for await (const page of rest ?? []) yield await lag.confirm({ ...page, version: first.version });
  } catch (error) {
    throw explain(error, crd, signal);
  } finally {
    await rest?.return(undefined);
  }
}

async function hasService(api: Api, { namespace, name }: ServiceReference, signal?: AbortSignal): Promise<boolean> {
  const path = subPath(corePath(namespace, 'services'), name);
  return (await ifFound(api.text({ path, accept: METADATA, signal }))) !== undefined;
}

function versionsToTry(crd: Crd): [string, ...string[]] {
  const [first, ...others] = readableVersions(crd);
  if (!first) throw new Error('no version is served, so its objects cannot be listed');
  return [first, ...others];
}

async function onceRouted<T>(request: () => Promise<T>): Promise<T> {
  for await (const { number } of poll({ everyMs: doubling(30) })) {
    if (number === ROUTING_ATTEMPTS) break;
    try {
      return await request();
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
    }
  }
  return request();
}

/** The same failure in words that a denial or a log may show. */
export function explain(error: unknown, crd: Crd, signal?: AbortSignal): Error {
  if (signal?.aborted && !hasCode(error, 429)) return new Error(messageOf(signal.reason), { cause: error });
  let cause = messageOf(error);
  if (hasCode(error, 403)) cause = `the permission to list ${crd.metadata.name} is missing (${cause})`;
  if (hasCode(error, 429)) cause = `the API server is throttling requests (${cause})`;
  // A conversion webhook's own words may quote an object.
  if (isConversionFailure(error)) {
    cause = cause.includes('webhook')
      ? 'the conversion webhook failed'
      : 'an object is stored at a version that the CRD no longer has';
  }
  return new Error(cause, { cause: error });
}
