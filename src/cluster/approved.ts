import type { Api } from '../client/api.ts';
import { ifFound } from '../client/errors.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import { APPROVAL_ANNOTATION } from '../kube/names.ts';
import { patchCrd } from './crds.ts';
import { type Denial, readDenial } from './denial.ts';
import { retryWhileChecking } from './failures.ts';

/** An update or a delete of one CRD. */
export type CrdWrite = (options: { dryRun: boolean }) => Promise<unknown>;

/** Whether a denial is one to approve. */
type Approves = (denial: Denial) => boolean;

/** Well formed, but it approves nothing. */
const EXPIRED_TOKEN = `update.${'0'.repeat(24)}.2000-01-01T00:00:00Z`;

/**
 * Rehearses `write`, and returns the approval that it needs, if any. Rejects with the denial if no approval lifts it,
 * or if the user is not an approver.
 */
export async function approvalFor(
  api: Api,
  crd: string,
  write: CrdWrite,
  approves: Approves = () => true,
): Promise<string | undefined> {
  try {
    await retryWhileChecking(() => write({ dryRun: true }));
    return undefined;
  } catch (error) {
    const denial = readDenial(error);
    const token = denial?.approvalToken;
    if (!token || !approves(denial)) throw error;
    await annotate(api, crd, token, { dryRun: true });
    return token;
  }
}

/**
 * Makes `write`, with an approval if it needs one, and returns that approval. None is left open afterwards.
 * With `hasOwnCopy`, it also goes ahead where the server cannot make a snapshot, which no dry run shows.
 */
export async function writeApproved(
  api: Api,
  crd: string,
  write: CrdWrite,
  approves: Approves = () => true,
  { hasOwnCopy = false } = {},
): Promise<string | undefined> {
  let token = await approvalFor(api, crd, write, approves);
  const attempt = async (): Promise<void> => {
    if (token) await annotate(api, crd, token);
    await retryWhileChecking(() => write({ dryRun: false }));
  };
  try {
    await attempt().catch((error: unknown) => {
      const denial = readDenial(error);
      if (!hasOwnCopy || !denial?.approvalToken || !denial.rules.includes('snapshot-failed')) throw error;
      token = denial.approvalToken;
      return attempt();
    });
    return token;
  } finally {
    if (token) await ifFound(annotate(api, crd, null));
  }
}

/** Rejects unless the user may update the CRD and approve its changes. */
export async function requireApprover(api: Api, crd: string): Promise<void> {
  await annotate(api, crd, EXPIRED_TOKEN, { dryRun: true });
}

function annotate(api: Api, crd: string, token: string | null, { dryRun = false } = {}): Promise<unknown> {
  const patch = { metadata: { annotations: { [APPROVAL_ANNOTATION]: token } } };
  return patchCrd(api, crd, patch, { fieldManager: FIELD_MANAGER, dryRun });
}
