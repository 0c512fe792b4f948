import { text } from 'node:stream/consumers';
import { type Api, MERGE_PATCH } from '../client/api.ts';
import { crdPath } from '../client/paths.ts';
import { APPROVAL_ANNOTATION } from '../kube/names.ts';
import { messageOf } from '../util/errors.ts';
import { readDenial } from './denial.ts';
import { GUARD_UNREACHABLE } from './install.ts';

/** No policy accepts an approval that lasts this long, so the server objects to it however it is set up. */
export const OVERLONG_APPROVAL = `update.${'0'.repeat(24)}.9999-01-01T00:00:00Z`;

/** `unchecked`: the change went through and nothing objected. `unreachable` has the API server's own words. */
export type ProbeResult = { outcome: 'answered' | 'unchecked' } | { outcome: 'unreachable'; cause: string };

/** Finds out whether the server answers, with a dry run on this CRD. It works also where the webhook fails open. */
export async function probeServer(api: Api, crdName: string): Promise<ProbeResult> {
  try {
    const response = await api.stream({
      method: 'PATCH',
      path: crdPath(crdName),
      contentType: MERGE_PATCH,
      query: { dryRun: 'All' },
      body: { metadata: { annotations: { [APPROVAL_ANNOTATION]: OVERLONG_APPROVAL } } },
    });
    await text(response);
    // In warn mode the objection is a warning.
    return { outcome: response.headers.warning?.includes('[approval-refused]') ? 'answered' : 'unchecked' };
  } catch (error) {
    if (readDenial(error)) return { outcome: 'answered' };
    if (GUARD_UNREACHABLE.test(messageOf(error)))
      return { outcome: 'unreachable', cause: withoutSecretPath(messageOf(error)) };
    throw error;
  }
}

/** The API server's words have the webhook's URL, and a command's output often ends up in a CI log. */
function withoutSecretPath(message: string): string {
  return message.replace(/\/[0-9a-f]{32}(?=\?timeout=)/, '/...');
}
