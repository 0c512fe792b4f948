import { setTimeout as sleep } from 'node:timers/promises';
import { readableVersions, usesConversionWebhook } from '../kube/crd.ts';
import type { Crd, ServiceReference } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { SAMPLES } from '../verdict/report.ts';
import type { ObjectCount, ObjectSource, Page, Reading } from '../verdict/source.ts';
import type { Api } from './api.ts';
import { hasCode, ifFound } from './errors.ts';
import { listPages, METADATA, peek } from './list.ts';
import { collectionPath, corePath, subPath } from './paths.ts';

/** A hanging conversion webhook holds a list for 30 s. After this long, other versions are tried. */
const CONVERSION_PATIENCE = '2s';
/** The API server routes to a new CRD or version a moment after it reports it. */
const ROUTING_PAUSES_MS = [25, 100, 250, 600];

export function clusterSource(api: Api): ObjectSource {
  return {
    count: (crd, signal) => count(api, crd, signal),
    pages: (crd, reading, signal) => pages(api, crd, reading, signal),
    hasService: (service, signal) => hasService(api, service, signal),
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

async function* pages(api: Api, crd: Crd, reading: Reading, signal?: AbortSignal): AsyncGenerator<Page> {
  const [version, ...others] = reading.version ? [reading.version] : versionsToTry(crd);
  const start = async (at: string): Promise<{ first: Page; rest: AsyncGenerator<Page> }> => {
    const rest = listPages(api, collectionPath(crd, at), { metadataOnly: reading.metadataOnly, signal });
    return { first: { ...(await rest.next()).value, version: at }, rest };
  };
  try {
    let started = onceRouted(() => start(version));
    for (const other of others) {
      started = started.catch((error) => (isConversionFailure(error) ? start(other) : Promise.reject(error)));
    }
    const { first, rest } = await started;
    yield first;
    yield* rest;
  } catch (error) {
    throw explain(error, crd, signal);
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
  for (const pause of ROUTING_PAUSES_MS) {
    try {
      return await request();
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
      await sleep(pause);
    }
  }
  return request();
}

function isConversionFailure(error: unknown): boolean {
  return hasCode(error, 500) && /conversion webhook for|request to convert CR/.test(error.message);
}

function explain(error: unknown, crd: Crd, signal?: AbortSignal): Error {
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
