import { hasCode } from '../client/errors.ts';
import { APPROVAL_TOKEN_CAUSE, RETRY_CAUSE } from '../kube/causes.ts';
import { DENIED_BY_GUARD } from './install.ts';

/** A denial by crd-keeper's server, as a client receives it. */
export interface Denial {
  /** The message, for people. */
  lines: string[];
  /** The ids of the rules that deny, each once. Those that only warn are left out. */
  rules: string[];
  approvalToken?: string;
  /** Present if the same request may pass later. It says how far the server has got. */
  retry?: string;
}

/** Undefined if the error is anything else. */
export function readDenial(error: unknown): Denial | undefined {
  if (!hasCode(error, 403)) return undefined;
  const [, message] = error.message.split(DENIED_BY_GUARD);
  if (!message) return undefined;
  const lines = message.split('\n');
  const causes = error.status.details?.causes ?? [];
  const messageFor = (wanted: string): string | undefined => causes.find(({ reason }) => reason === wanted)?.message;
  const reasons = new Set(causes.flatMap(({ reason }) => reason ?? []));
  return {
    lines,
    rules: [...reasons].filter((reason) => reason !== APPROVAL_TOKEN_CAUSE && reason !== RETRY_CAUSE),
    approvalToken: messageFor(APPROVAL_TOKEN_CAUSE),
    retry: messageFor(RETRY_CAUSE),
  };
}
