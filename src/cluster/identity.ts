import type { Api } from '../client/api.ts';
import { apiPath } from '../client/paths.ts';

/** Who the API server takes the caller to be. Every authenticated user may ask. */
export async function whoAmI(api: Api): Promise<{ username?: string; groups?: string[] }> {
  const review = await api.json<{ status: { userInfo: { username?: string; groups?: string[] } } }>({
    method: 'POST',
    path: apiPath`/apis/authentication.k8s.io/v1/selfsubjectreviews`,
    body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
  });
  return review.status.userInfo;
}
