import { postAt } from '../../scripts/control-plane/post-review.ts';

export { postAt };

/** A review as the API server sends it. With no `object`, it is a delete. */
export const reviewOf = (oldObject, object = null, rest = {}) => ({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  request: {
    uid: 'r1',
    operation: object ? 'UPDATE' : 'DELETE',
    userInfo: { username: 'u' },
    oldObject,
    object,
    ...rest,
  },
});

/** Posts straight to a route of a guard that the test started, with the secret that the API server would use. */
export async function post(guard, body, target = '/validate?timeout=10s') {
  const [route] = target.split('?');
  return postAt(guard, body, target.replace(route, await guard.pathOf(route)));
}
