import pLimit from 'p-limit';
import type { Api, ApiRequest } from './api.ts';

/** The same client, with at most this many requests in flight. Streams are not counted, since a watch stays open. */
export function limitRequests(api: Api, atOnce: number): Api {
  const limit = pLimit(atOnce);
  return {
    ...api,
    text: (request) => limit(() => api.text(request)),
    json: <T>(request: ApiRequest) => limit(() => api.json<T>(request)),
  };
}
