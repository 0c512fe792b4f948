import type { Api, ApiRequest } from '../../cluster/api.ts';
import { ApiError } from '../../cluster/errors.ts';
import { isStillChecking, lacksPermission, retryWhileChecking } from '../../cluster/failures.ts';
import { DENIED_BY_GUARD, GUARD_UNREACHABLE } from '../../cluster/install.ts';
import { APPROVAL_ANNOTATION } from '../../kube/names.ts';
import { clip } from '../../kube/text.ts';

const TOKEN_IN_DENIAL = new RegExp(`^ +kubectl annotate .*${APPROVAL_ANNOTATION}=([\\w.:-]+)'?$`, 'm');

export interface Answer {
  /** Absent if the API server did not get as far as validating. */
  refusals?: string[];
  /** The lines of a denial by crd-keeper's webhook. */
  denial?: string[];
  /** The approval that the webhook offers, which fits its own policy and clock. */
  webhookToken?: string;
  /** Something else that would stop the real write. */
  obstacle?: string;
}

/** What the API server says to the write. Its own validation comes before any validating webhook. */
export async function dryRun(api: Api, request: ApiRequest, patient: boolean): Promise<Answer> {
  const send = (): Promise<string> => api.text({ ...request, query: { ...request.query, dryRun: 'All' } });
  try {
    await (patient ? retryWhileChecking(send) : send());
    return { refusals: [] };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const answer = interpret(error);
    return !patient && isStillChecking(error) ? { ...answer, denial: undefined } : answer;
  }
}

function interpret(error: ApiError): Answer {
  const { code, message, status } = error;
  const [, denial] = message.split(DENIED_BY_GUARD);
  if (denial) return { refusals: [], denial: denial.split('\n'), webhookToken: TOKEN_IN_DENIAL.exec(denial)?.[1] };
  if (GUARD_UNREACHABLE.test(message)) {
    return { refusals: [], obstacle: `crd-keeper's webhook does not answer, so the write would fail: ${message}` };
  }
  if (lacksPermission(error) || ![400, 403, 413, 422].includes(code)) {
    return { obstacle: `the API server could not be asked to validate it: ${message}` };
  }
  const causes = (status.details?.causes ?? []).filter((cause) => cause.field);
  // A cause may print a whole schema as the invalid value, and then the reason.
  const brief = causes.map(
    (cause) => `${cause.field}: ${cause.message?.replace(/^Invalid value: .{200,}[}\]]: /s, '')}`,
  );
  return { refusals: (brief.length > 0 ? brief : [message]).map((refusal) => clip(refusal, 1000)) };
}

/** Whether the webhook denies only because it could not tell. Its warnings begin with "also". */
export function isOnlyIncomplete(denial: string[]): boolean {
  const rules = denial.flatMap((line) => /^(?!also: ).* \[([a-z-]+)\]$/.exec(line)?.[1] ?? []);
  return rules.length > 0 && rules.every((rule) => rule === 'check-incomplete');
}
