import { hasCode } from '../client/errors.ts';
import { APPROVAL_TOKEN_CAUSE, RETRY_CAUSE, type StatusCause } from '../kube/causes.ts';
import { APPROVAL_ANNOTATION } from '../kube/names.ts';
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
  const causes = error.status.details?.causes ?? lines.flatMap(causesInLine);
  const messageFor = (wanted: string): string | undefined => causes.find(({ reason }) => reason === wanted)?.message;
  const reasons = new Set(causes.flatMap(({ reason }) => reason ?? []));
  return {
    lines,
    rules: [...reasons].filter((reason) => reason !== APPROVAL_TOKEN_CAUSE && reason !== RETRY_CAUSE),
    approvalToken: messageFor(APPROVAL_TOKEN_CAUSE),
    retry: messageFor(RETRY_CAUSE),
  };
}

const TOKEN_LINE = new RegExp(`^ +kubectl annotate .*${APPROVAL_ANNOTATION}=([\\w.:-]+)'?$`);
const DENYING_LINE = /^(?!also: ).* \[([a-z-]+)\]$/;

/** A server of release 0.1.0 sends no causes, so they are taken from its sentences. */
function causesInLine(line: string): StatusCause[] {
  const token = TOKEN_LINE.exec(line)?.[1];
  if (token) return [{ reason: APPROVAL_TOKEN_CAUSE, message: token }];
  const reason = DENYING_LINE.exec(line)?.[1];
  const asksForRetry = reason === 'check-incomplete' && line.includes('try again');
  return asksForRetry ? [{ reason }, { reason: RETRY_CAUSE, message: line }] : [{ reason }];
}
