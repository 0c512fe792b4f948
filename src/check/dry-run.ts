import { ApiError } from '../client/errors.ts';
import { type Denial, readDenial } from '../cluster/denial.ts';
import { lacksPermission, retryWhileChecking } from '../cluster/failures.ts';
import { GUARD_UNREACHABLE } from '../cluster/install.ts';
import { clip } from '../kube/text.ts';

/** What the cluster says to a dry run of the write. */
export interface ClusterAnswer {
  /** Absent if the API server did not get as far as validating. */
  refusals?: string[];
  /** By crd-keeper's server. */
  denial?: Denial;
  /** Something else that would stop the real write. */
  obstacle?: string;
}

/**
 * The API server's own validation comes before any validating webhook. If crd-keeper's server is still scanning, its
 * answer is ignored, unless `patient` asks to wait for the scan.
 */
export async function askCluster(
  dryRun: () => Promise<unknown>,
  { patient }: { patient?: boolean },
): Promise<ClusterAnswer> {
  try {
    await (patient ? retryWhileChecking(dryRun) : dryRun());
    return { refusals: [] };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const denial = readDenial(error);
    if (!denial) return interpret(error);
    return { refusals: [], denial: patient || denial.retry === undefined ? denial : undefined };
  }
}

function interpret(error: ApiError): ClusterAnswer {
  const { code, message, status } = error;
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
