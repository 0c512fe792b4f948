import { serveWebhook } from './webhook-server.ts';

/**
 * A conversion webhook on loopback. `convert` gets an object's spec and the version that is wanted.
 * Set `state` to `dead` or `hanging` to break it. `before(objects)` may delay a call, or edit its objects.
 */
export async function startConverter(convert = (spec) => spec) {
  const converter = { state: 'working' };
  const { clientConfig, stop } = await serveWebhook(async ({ objects, desiredAPIVersion: apiVersion }) => {
    if (converter.state === 'dead') return undefined;
    if (converter.state === 'hanging') return new Promise(() => {});
    await converter.before?.(objects);
    const convertedObjects = objects.map((object) => ({
      ...object,
      apiVersion,
      spec: convert(object.spec, apiVersion.split('/')[1]),
    }));
    return { result: { status: 'Success' }, convertedObjects };
  });
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
  return Object.assign(converter, { conversion, stop });
}
