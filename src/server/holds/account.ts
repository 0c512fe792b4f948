import pLimit from 'p-limit';
import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { followObject } from '../../client/follow.ts';
import { corePath } from '../../client/paths.ts';
import type { KubeObject } from '../../kube/types.ts';
import { type Hold, holdsAccountName, parseHolds } from '../../recovery/holds/format.ts';
import { changeHolds } from '../../recovery/holds/holds.ts';

interface WaitingEdit {
  apply(holds: Map<string, Hold>): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** The ServiceAccount that has the holds, as one replica follows and changes it. */
export class HoldsAccount {
  /** As the watch last showed them. Undefined until it has. */
  holds?: Hold[];
  readonly #api: Api;
  readonly #account: { name: string; namespace: string };
  readonly #inTurn = pLimit(1);
  readonly #waiting: WaitingEdit[] = [];

  constructor(api: Api, install: { name: string; namespace: string }) {
    this.#api = api;
    this.#account = { name: holdsAccountName(install.name), namespace: install.namespace };
  }

  follow(onChange: () => void, signal: AbortSignal): void {
    const { name, namespace } = this.#account;
    const onValue = (account?: KubeObject): void => {
      this.holds = [...parseHolds(account?.metadata.annotations).values()];
      onChange();
    };
    // A delete that cannot set its hold reports why. With no right to read them, this server has set none.
    const onError = (error: unknown): void => {
      if (hasCode(error, 403)) this.holds ??= [];
    };
    void followObject(this.#api, corePath(namespace, 'serviceaccounts'), name, { onValue, onError, signal });
  }

  /**
   * `edit` changes a CRD's hold in place, as it is stored now, and may run several times. The edits that gather during
   * one write all go in the next, since a hundred CRDs may be deleted at once.
   */
  change<T>(crd: string, edit: (hold: Hold) => T): Promise<T> {
    const apply = (holds: Map<string, Hold>): T => {
      const hold = holds.get(crd) ?? { crd, callers: [] };
      holds.set(crd, hold);
      return edit(hold);
    };
    return new Promise((resolve, reject) => {
      this.#waiting.push({ apply, resolve, reject });
      void this.#inTurn(() => this.#write(this.#waiting.splice(0)));
    });
  }

  async #write(batch: WaitingEdit[]): Promise<void> {
    if (batch.length === 0) return;
    try {
      const results = await changeHolds(this.#api, this.#account, (holds) => batch.map(({ apply }) => apply(holds)));
      for (const [index, { resolve }] of batch.entries()) resolve(results[index]);
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
  }
}
