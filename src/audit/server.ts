import type { Api } from '../client/api.ts';
import { hasCode, ifFound } from '../client/errors.ts';
import { lacksPermission } from '../cluster/failures.ts';
import { probeServer } from '../cluster/probe.ts';
import type { Cluster, ServerState } from './check.ts';

/** A server that hangs holds each probe for the whole timeout of a webhook that fails open. */
const MAX_PROBES = 10;

export async function serverState({ api, guard, everyCrd, note }: Omit<Cluster, 'server'>): Promise<ServerState> {
  const { install } = guard;
  if (install === 'unknown') throw new Error('the permission to list validatingwebhookconfigurations is missing');
  if (install === 'absent') return { state: 'missing' };
  if (install.edit) return { state: 'not-answering', cause: install.edit };
  const isNarrowed = install.conditions.length > 0;
  if (isNarrowed)
    note(`what the webhook's match conditions (${install.conditions.join(', ')}) exempt is not protected`);
  if (!install.hasCaBundle) return { state: 'not-answering', cause: 'it has no caBundle yet' };

  try {
    // CRDs of different groups are tried, since a match condition may exempt some.
    const ofGroups = new Map(everyCrd.map(({ spec, metadata }) => [spec.group, metadata.name]));
    const state = await probeSome(api, [...ofGroups.values()], isNarrowed ? MAX_PROBES : 1);
    if (state.state === 'untested') note('there is no CRD with which to test whether the server answers');
    return state;
  } catch (error) {
    if (!lacksPermission(error)) throw error;
    note('whether the server answers was not tested, because that takes the permission to patch CRDs (as a dry run)');
    return { state: 'untested' };
  }
}

/**
 * Gives up once `most` dry runs have gone through unchecked. A CRD that has just been deleted is passed over, and so is
 * one whose update something else refuses, as a platform may for its own CRDs.
 */
async function probeSome(api: Api, crds: string[], most: number): Promise<ServerState> {
  const unchecked: string[] = [];
  const refusals: unknown[] = [];
  for (const name of crds) {
    const result = await ifFound(probeServer(api, name)).catch((error: unknown) => {
      if (lacksPermission(error) || !hasCode(error, 400, 403, 422)) throw error;
      refusals.push(error);
      return undefined;
    });
    if (result?.outcome === 'answered') return { state: 'guarding' };
    if (result?.outcome === 'unreachable') return { state: 'not-answering', cause: result.cause };
    if (result) unchecked.push(name);
    if (unchecked.length === most || refusals.length === MAX_PROBES) break;
  }
  if (unchecked.length === 0 && refusals.length > 0) throw refusals[0];
  if (unchecked.length === 0) return { state: 'untested' };
  return { state: 'not-answering', cause: `a dry run on ${unchecked.join(', ')} went through unchecked` };
}
