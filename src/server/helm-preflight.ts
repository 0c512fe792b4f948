import pMap from 'p-map';
import type { Api } from '../client/api.ts';
import { findCrd } from '../cluster/crds.ts';
import type { Secret } from '../helm/release.ts';
import type { ReleaseCrds } from '../helm/release-crds.ts';
import { newerOf, staleness } from '../helm/stale.ts';
import { removedStoredVersions } from '../kube/change.ts';
import type { Manifest } from '../kube/documents/manifest.ts';
import { predict } from '../kube/documents/predict.ts';
import { clip, oneLine, withoutRecreateTrigger } from '../kube/text.ts';
import type { Update } from '../kube/types.ts';
import { staleCrd } from '../rules/stale-crd.ts';
import { messageOf } from '../util/errors.ts';
import { denialCauses } from '../verdict/causes.ts';
import type { Decision } from '../verdict/decide.ts';
import { denialMessage, fitWarnings } from '../verdict/message.ts';
import type { Finding } from '../verdict/report.ts';
import type { Route } from './app.ts';
import { auditAnnotations, type Trail } from './audit-trail.ts';
import type { Call } from './call.ts';
import { isFromGit } from './callers.ts';
import { ADMIT, type AdmissionResponse, deny } from './response.ts';
import { readSecretReview } from './review.ts';
import type { Reviewer } from './reviewer.ts';

const CONCURRENCY = 4;
const MAX_DENIALS = 10;
/** A CRD whose turn came with less time left will have more when Helm writes it, so not finishing is no veto. */
const FAIR_MS = 4000;

export interface PreflightDependencies {
  api: Api;
  readRelease(secret: Secret, deadline: number): Promise<ReleaseCrds>;
  review: Reviewer;
  trail: Trail;
}

/**
 * Helm stores a pending release before it changes anything, so refusing that Secret is a clean veto.
 * What cannot be checked here is admitted with a warning: each CRD is still judged when Helm writes it.
 */
export function helmPreflightRoute({ api, readRelease, review, trail }: PreflightDependencies): Route<Secret> {
  async function judgeUpdate(manifest: Manifest, call: Call<Secret>): Promise<Decision[]> {
    const before = await findCrd(api, manifest.crd.metadata.name, call.signal);
    if (!before) return [];
    const isHurried = call.deadline - Date.now() < FAIR_MS;
    const update: Update = { type: 'update', before, after: predict(manifest, before).after };
    const decision = await review(update, call, { real: false, findings: refusalsOf(update) });
    if (decision.verdict !== 'deny') return [decision];
    if (isHurried && decision.rulings.every(({ rule, action }) => rule === 'check-incomplete' || action === 'warn')) {
      throw new Error('there was no time for every CRD');
    }
    const { namespace, labels } = call.request.object.metadata;
    trail(decision, call.request, `${namespace}/${labels?.name}`);
    return [decision];
  }

  async function warnIfStale({ crd }: Manifest, { request, signal }: Call<Secret>): Promise<string[]> {
    const { name } = crd.metadata;
    const live = await findCrd(api, name, signal);
    const reason = staleness(crd, live);
    if (!reason) return [];
    const newer = newerOf(crd, live, { downgraded: request.object.metadata.labels?.status === 'pending-rollback' });
    return [`${oneLine(staleCrd.sentence({ crd: name, reason, newer }))} [${staleCrd.id}]`];
  }

  return {
    path: '/validate/helm-release',
    read: readSecretReview,
    failsOpen: true,
    async handle(call): Promise<AdmissionResponse> {
      const { operation, object } = call.request;
      if (operation !== 'CREATE') return ADMIT;
      const unchecked = new Set<string>();
      const skip = (error: unknown): never[] => {
        unchecked.add(`the Helm preflight was incomplete: ${clip(oneLine(messageOf(error)), 300)} [check-incomplete]`);
        return [];
      };
      const each = async <T>(
        crds: Manifest[],
        work: (crd: Manifest, call: Call<Secret>) => Promise<T[]>,
      ): Promise<T[]> => (await pMap(crds, (crd) => work(crd, call).catch(skip), { concurrency: CONCURRENCY })).flat();

      const none = (error: unknown): ReleaseCrds => ({ templated: skip(error), folder: [] });
      const { templated, folder } = await readRelease(object, call.deadline).catch(none);
      const [decisions, stale] = await Promise.all([each(templated, judgeUpdate), each(folder, warnIfStale)]);
      // Other decisions are recorded, and their warnings shown, when Helm writes the CRD.
      const denials = decisions.filter(({ verdict }) => verdict === 'deny');
      return {
        ...(denials.length > 0
          ? deny(vetoMessage(denials, call), denials.slice(0, MAX_DENIALS).flatMap(denialCauses))
          : ADMIT),
        warnings: fitWarnings([...unchecked, ...stale].map(withoutRecreateTrigger)),
        auditAnnotations: auditAnnotations(decisions),
      };
    },
  };
}

/** The API server would refuse the CRD halfway through the release, whatever has been approved. */
function refusalsOf({ before, after }: Update): Finding[] {
  const removed = removedStoredVersions(before, after);
  return removed.length > 0 ? [{ rule: 'stored-version-removed', version: removed.join(', '), samples: [] }] : [];
}

function vetoMessage(denials: Decision[], { request }: Call<Secret>): string {
  const more = denials.length > MAX_DENIALS ? [`... and ${denials.length - MAX_DENIALS} more CRDs`] : [];
  const messages = denials
    .slice(0, MAX_DENIALS)
    .map((denial) => denialMessage(denial, { fromGit: isFromGit(request, denial.change.before) }));
  return ['the release was stopped before Helm changed anything:', ...messages, ...more].join('\n');
}
