import type { Check, Hit } from '../impact/check.ts';
import { writtenAt } from '../impact/written-at.ts';
import { findVersion, servedVersions, storedVersions } from '../kube/crd.ts';
import { migratedWriters } from '../kube/migrated-writers.ts';
import { isManagedByHelm } from '../kube/ownership.ts';
import { recentlyServed } from '../kube/served-since.ts';
import type { Crd } from '../kube/types.ts';
import { NOT_SERVED, NOT_STORED, setVersions, version } from './example.ts';
import type { Advice, Facts, Rule } from './rule.ts';
import { strandedAdvice, strandedSentence } from './stranded.ts';
import { writtenBy } from './wording.ts';

const id = 'served-version-dropped';

export const servedVersionDropped: Rule<typeof id> = {
  id,
  default: 'deny',
  summary: 'a served version is removed or set to `served: false`',
  checks(change): Check<typeof id>[] {
    if (change.type !== 'update') return [];
    const dropped = servedVersions(change.before).filter((name) => !findVersion(change.after, name)?.served);
    const risks = dropped.map(
      (name): Hit<typeof id> => ({ rule: id, version: name, writers: migratedWriters(change.before, name) }),
    );
    // Certain, because the objects do not show who only reads them.
    return dropped.length > 0 ? [{ ...writtenAt(id, dropped), risks, certain: true }] : [];
  },
  excuses({ count, version = '', stranded }, { change, servedVersions: setting, now }): boolean {
    if (stranded) return stranded.type !== 'stuck-release';
    if (count !== 0 || change.type !== 'update' || servedVersions(change.after).length === 0) return false;
    return setting === 'in-use' || isHelmRollback(change.before, version, now);
  },
  sentence(facts): string {
    const { change, crd, version, would, stranded } = facts;
    if (stranded) return strandedSentence(stranded, facts);
    const isLast = change.type === 'update' && servedVersions(change.after).length === 0;
    const unreachable = isLast ? ' and leaves no version to reach the objects by' : '';
    return `${crd} ${would} stop serving ${version}, which breaks its clients${unreachable}${evidence(facts)}`;
  },
  advice(facts): Advice[] {
    const { before, version = '', count, progress, stranded } = facts;
    if (stranded) return [strandedAdvice(stranded, facts)];
    if (!findVersion(before, version)?.deprecated) {
      return [{ text: 'Keep the version served, with "deprecated: true", until its clients have moved.' }];
    }
    if (count !== 0 || !progress.complete) return [{ text: 'Keep the version served until its clients have moved.' }];
    const use =
      migratedWriters(before, version).length > 0
        ? 'Make sure that those writers have moved'
        : 'Make sure that "crd-keeper audit" shows no readers';
    return [{ text: `${use}. With "servedVersions: in-use" in the policy, such a version can go with a warning.` }];
  },
  example: {
    versions: [version('v1'), version('v1beta1', {}, NOT_STORED)],
    request: setVersions(version('v1'), version('v1beta1', {}, NOT_SERVED)),
  },
};

/** Nobody is there to approve the rollback of a failed `helm upgrade --atomic`, and so young a version has no clients. */
function isHelmRollback(crd: Crd, version: string, now: number): boolean {
  const wasUsed = storedVersions(crd).includes(version) || migratedWriters(crd, version).length > 0;
  return isManagedByHelm(crd.metadata) && !wasUsed && recentlyServed(crd, now).has(version);
}

function evidence({ before, version = '', count, objects, writers, progress }: Facts): string {
  if (count) return `: ${objects} ${count === 1 ? 'was' : 'were'} written at it${writtenBy(writers)}`;
  if (count === undefined || !progress.complete) return '';
  return migratedWriters(before, version).length > 0
    ? `: objects were written at it until "crd-keeper migrate" moved them${writtenBy(writers)}`
    : ': no object was written at it, but clients may read there';
}
