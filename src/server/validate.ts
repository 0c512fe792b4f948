import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Api } from '../client/api.ts';
import { ownersGone } from '../cluster/owners.ts';
import { helmOwner, releaseTitle } from '../kube/ownership.ts';
import type { Change, Crd } from '../kube/types.ts';
import { unrecordedStorage } from '../rules/objects-unmigrated.ts';
import type { Context } from '../verdict/approval-advice.ts';
import { denialCauses } from '../verdict/causes.ts';
import type { Decision } from '../verdict/decide.ts';
import { denialMessage, helmDenialWarnings, warningLines } from '../verdict/message.ts';
import type { Route } from './app.ts';
import { auditAnnotations, type Trail } from './audit-trail.ts';
import type { Call } from './call.ts';
import { isFromGit, isGarbageCollector } from './callers.ts';
import { ADMIT, type AdmissionResponse, deny } from './response.ts';
import { type AdmissionRequest, readCrdReview } from './review.ts';
import type { Reviewer } from './reviewer.ts';

/** The collector tries a denied delete again after 1,000 seconds at the latest. */
const COLLECTOR_RETRY_MS = 30 * 60_000;
/** About as long as one run of Helm takes to try all of a release's CRDs. */
const HELM_RUN_MS = 10_000;

export function validateRoute(api: Api, review: Reviewer, trail: Trail): Route<Crd> {
  // The server may not be allowed to read a CRD's owner, so it also remembers which CRDs the collector is after.
  const collected = new LRUCache<string, true>({ max: 1000, ttl: COLLECTOR_RETRY_MS });
  // Helm prints a warning as often as it comes, so only one CRD of a release carries the advice on that release.
  const advisedOn = new LRUCache<string, string>({ max: 1000, ttl: HELM_RUN_MS });

  async function contextOf({ change, approval }: Decision, { request, signal }: Call<Crd>): Promise<Context> {
    const { uid, ownerReferences } = change.before.metadata;
    if (change.type !== 'delete' || !approval || !ownerReferences) return {};
    const key = hash('sha256', JSON.stringify([uid, ownerReferences]));
    if (isGarbageCollector(request)) collected.set(key, true);
    if (collected.has(key)) return { ownersGone: true };
    try {
      return { ownersGone: await ownersGone(api, change.before.metadata, signal) };
    } catch {
      // The denial stands without this remark.
      return {};
    }
  }

  function responseTo(decision: Decision, request: AdmissionRequest<Crd>, context: Context): AdmissionResponse {
    const { verdict, change } = decision;
    if (verdict !== 'deny') return { ...ADMIT, warnings: warningLines(decision) };
    const message = denialMessage(decision, { ...context, fromGit: isFromGit(request, change.before) });
    const denial = deny(message, denialCauses(decision));
    const release = change.type === 'delete' && helmOwner(change.before.metadata);
    if (!release) return denial;
    const run = JSON.stringify([request.userInfo.username, releaseTitle(release)]);
    const { name } = change.before.metadata;
    if (!advisedOn.has(run)) advisedOn.set(run, name);
    return { ...denial, warnings: helmDenialWarnings(decision, context, advisedOn.get(run) === name) };
  }

  return {
    path: '/validate',
    read: readCrdReview,
    async handle(call): Promise<AdmissionResponse> {
      const change = changeOf(call.request);
      if (!change) return ADMIT;
      const decision = await review(change, call, { real: !call.request.dryRun, findings: unrecordedStorage(change) });
      // After the answer has gone.
      setImmediate(trail, decision, call.request);
      const response = responseTo(decision, call.request, await contextOf(decision, call));
      return { ...response, auditAnnotations: auditAnnotations([decision]) };
    },
  };
}

/** The name is taken from the old object, since a collection delete has none in the request. */
function changeOf({ operation, oldObject, object, subResource, userInfo }: AdmissionRequest<Crd>): Change | undefined {
  // The API server removes its finalizer only after the objects, even where nobody else could list them.
  if (operation === 'CREATE' || (subResource === 'status' && userInfo.username === 'system:apiserver'))
    return undefined;
  if (operation === 'UPDATE') return { type: 'update', before: oldObject, after: object };
  // Schemas are most of a CRD's size, and a delete would hold them for as long as its list takes.
  for (const version of oldObject.spec.versions) version.schema = undefined;
  return { type: 'delete', before: oldObject };
}
