import type { Logger } from 'pino';
import type { Api } from '../client/api.ts';
import { followCollection } from '../client/follow.ts';
import { CRDS } from '../client/paths.ts';
import { messageOf } from '../util/errors.ts';

/** The cluster's CRDs, from one watch that the grant and the holds share. */
export class KnownCrds {
  /** The UID of each, by its name. Undefined while the watch does not follow them. */
  uids?: Map<string, string | undefined>;
  readonly #listeners: (() => void)[] = [];

  constructor(api: Api, log: Logger, signal: AbortSignal) {
    void followCollection(
      api,
      { path: CRDS, metadataOnly: true, select: ({ metadata }) => metadata.uid },
      {
        onValue: (uids) => {
          this.uids = uids;
          for (const listener of this.#listeners) listener();
        },
        onError: (error) => {
          this.uids = undefined;
          log.debug({ problem: messageOf(error) }, 'the watch on CRDs failed');
        },
        signal,
      },
    );
  }

  /** The listener is called once they have been listed, and whenever one comes or goes. */
  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }
}
