import type { ControlPlane } from '../scripts/control-plane/control-plane.ts';
import { MERGE_PATCH } from '../src/client/api.ts';
import { corePath, subPath } from '../src/client/paths.ts';
import { poll } from '../src/client/poll.ts';

/** About what the leases of 200 nodes and their controllers write. */
const EVERY_MS = 50;

/**
 * Writes a ConfigMap until the result is called. No real cluster is quiet, and on etcd 3.5 a fresh list waits until the
 * watch cache has heard of the latest write to any resource.
 */
export async function startBackgroundWrites({ api }: ControlPlane): Promise<() => Promise<void>> {
  const configMaps = corePath('default', 'configmaps');
  await api.text({ method: 'POST', path: configMaps, body: { metadata: { name: 'background' } } });
  let stopped = false;
  const writing = (async () => {
    for await (const { number } of poll({ everyMs: EVERY_MS })) {
      if (stopped) return;
      const body = { data: { number: String(number) } };
      await api.text({ method: 'PATCH', path: subPath(configMaps, 'background'), body, contentType: MERGE_PATCH });
    }
  })();
  return () => {
    stopped = true;
    return writing;
  };
}
