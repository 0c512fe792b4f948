import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import type { Api } from '../client/api.ts';
import { corePath, subPath } from '../client/paths.ts';
import { parseExact, stringifyExact } from '../kube/documents/exact-json.ts';
import type { Crd, KubeObject } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';

const PATIENCE_MS = 15_000;

/** The webhook cannot be called from here, although the API server may well reach it. */
export class WebhookOutOfReach extends Error {}

interface ConversionReview {
  response?: { convertedObjects?: KubeObject[]; result?: { message?: string } };
}

/**
 * Asks the CRD's conversion webhook itself. No request to the API server shows an object after it has been at a
 * version that is not the storage version.
 */
export async function convert(api: Api, crd: Crd, object: KubeObject, version: string): Promise<KubeObject> {
  const reviewVersions = crd.spec.conversion?.webhook?.conversionReviewVersions ?? [];
  const review = stringifyExact({
    apiVersion: `apiextensions.k8s.io/${reviewVersions.find((name) => ['v1', 'v1beta1'].includes(name))}`,
    kind: 'ConversionReview',
    request: { uid: randomUUID(), desiredAPIVersion: `${crd.spec.group}/${version}`, objects: [object] },
  });
  const { response } = await send(api, crd, review)
    .then((answer) => parseExact<ConversionReview>(answer))
    .catch((error: unknown) => Promise.reject(new WebhookOutOfReach(messageOf(error))));
  const converted = response?.convertedObjects?.[0];
  if (converted) return converted;
  throw new Error(`the conversion webhook cannot convert to ${version}: ${response?.result?.message}`);
}

/** A Service is reached through the API server's proxy. */
async function send(api: Api, { spec }: Crd, body: string): Promise<string> {
  const { service, url = '', caBundle } = spec.conversion?.webhook?.clientConfig ?? {};
  const signal = AbortSignal.timeout(PATIENCE_MS);
  if (service) {
    const { namespace, name, port = 443, path = '' } = service;
    const steps = [`https:${name}:${port}`, 'proxy', ...path.split('/').filter(Boolean)];
    return api.text({ method: 'POST', path: subPath(corePath(namespace, 'services'), ...steps), body, signal });
  }
  const ca = caBundle ? Buffer.from(caBundle, 'base64') : undefined;
  const outgoing = request(url, { method: 'POST', headers: { 'content-type': 'application/json' }, ca, signal });
  const [response] = await once(outgoing.end(body), 'response');
  if (response.statusCode !== 200) throw new Error(`it answered ${response.resume().statusCode}`);
  return text(response);
}
