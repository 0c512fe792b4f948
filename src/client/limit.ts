import { semaphore } from '../util/semaphore.ts';
import type { Api, ApiRequest } from './api.ts';

/** After this long a request gives up its place and goes on. A hanging conversion webhook can hold one for 30 seconds. */
const SLOW_MS = 2000;

/** The same client, with at most this many requests in flight. Streams are not counted, since a watch stays open. */
export function limitRequests(api: Api, atOnce: number): Api {
  const takePlace = semaphore(atOnce);

  async function inTurn<T>(send: () => Promise<T>): Promise<T> {
    const giveUpPlace = await takePlace();
    const timer = setTimeout(giveUpPlace, SLOW_MS);
    try {
      return await send();
    } finally {
      clearTimeout(timer);
      giveUpPlace();
    }
  }

  return {
    ...api,
    text: (request) => inTurn(() => api.text(request)),
    json: <T>(request: ApiRequest) => inTurn(() => api.json<T>(request)),
  };
}
