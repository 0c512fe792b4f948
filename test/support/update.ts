import { ApiError } from '../../src/client/errors.ts';
import { crdPath } from '../../src/client/paths.ts';
import { getCrd } from './cluster.ts';

const rulesIn = (text) => [...new Set([...text.matchAll(/\[([a-z]+(?:-[a-z]+)+)\]/g)].map(([, id]) => id))].sort();

/** Replaces a CRD's spec. `text` is the denial or the warnings, and `rules` are the ids that it names. */
export async function updateCrd(plane, crd) {
  const body = { ...(await getCrd(plane, crd)), spec: crd.spec };
  try {
    const response = await plane.api.stream({ method: 'PUT', path: crdPath(crd.metadata.name), body });
    response.resume();
    const text = response.headers.warning ?? '';
    return { code: response.statusCode, text, rules: rulesIn(text) };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // The API server's own controllers write to a CRD after each change.
    if (error.code === 409) return updateCrd(plane, crd);
    return { code: error.code, text: error.message, rules: rulesIn(error.message) };
  }
}
