import { text } from 'node:stream/consumers';
import { type Api, MERGE_PATCH } from '../client/api.ts';
import { crdPath } from '../client/paths.ts';
import { APPROVAL_ANNOTATION } from '../kube/names.ts';
import { readDenial } from './denial.ts';

/** No policy accepts an approval that lasts this long, so the server objects to it however it is set up. */
const OVERLONG_APPROVAL = `update.${'0'.repeat(24)}.9999-01-01T00:00:00Z`;

/**
 * Whether the server answers a dry run on this CRD. An error from the API server, such as a failed call, is thrown.
 * Silence means that the change went through unchecked.
 */
export async function answersProbe(api: Api, crdName: string): Promise<boolean> {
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
    return response.headers.warning?.includes('[approval-refused]') ?? false;
  } catch (error) {
    if (readDenial(error)) return true;
    throw error;
  }
}
