/**
 * A change removes a CRD, and the tool that applies it leaves the CRD in place but deletes the objects of it that it
 * held. The server never sees a delete of the CRD, so it neither denies that nor takes a snapshot.
 */
import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { findGuard } from '../cluster/guard.ts';
import { ALLOW_DELETE_ANNOTATION, covers, readProtection } from '../cluster/protection.ts';
import { deletedAmong } from '../input/dropped-objects.ts';
import { command } from '../kube/command.ts';
import type { KubeObject, ObjectMeta } from '../kube/types.ts';
import type { Advice, Facts } from '../rules/rule.ts';
import { judge } from '../verdict/judge.ts';
import type { ObjectCount } from '../verdict/source.ts';
import type { Baseline } from './baselines.ts';
import type { Checked } from './check.ts';
import type { KeptCrd } from './deletions.ts';

/** Judges it as a delete of the CRD that hits only those objects. Undefined if none of them goes. */
export async function checkKept(baseline: Baseline, kept: KeptCrd): Promise<Checked | undefined> {
  const { api, objects, policy, user, now } = baseline;
  const { live, origin } = kept;
  const crd = live.metadata.name;
  const isDeleted = deletedAmong(kept.objects, live);
  if (!isDeleted) return undefined;
  const isProtected = api !== undefined && (await protectsObjects(api, crd));
  const goes = (metadata: ObjectMeta): boolean =>
    isDeleted(metadata) && (!isProtected || metadata.annotations?.[ALLOW_DELETE_ANNOTATION] === 'true');
  const count = async (): Promise<ObjectCount> => {
    const sample: KubeObject[] = [];
    for await (const page of objects.pages(live, { metadataOnly: true }))
      sample.push(...page.objects.filter(({ metadata }) => goes(metadata)));
    return { total: sample.length, sample };
  };
  // Without a uid no approval is offered, which would let the whole CRD be deleted.
  const before = { ...live, metadata: { ...live.metadata, uid: undefined } };
  const decision = await judge({ type: 'delete', before }, { ...objects, count }, { policy, user, now });
  if (decision.report.total === 0 || decision.rulings.length === 0) return undefined;
  return { crd, operation: 'delete', origin, kept, decision, refusals: [], advice: [], warnings: [], notes: [] };
}

/** False if that may not be read. */
async function protectsObjects(api: Api, crd: string): Promise<boolean> {
  const { name } = await findGuard(api);
  const entries = await readProtection(api, name).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    return [];
  });
  return entries.some((entry) => entry.action === 'deny' && covers(entry, crd));
}

export function keptSentence({ origin }: KeptCrd, { objects }: Facts): string {
  return `the CRD stays, but ${origin.installer} would delete ${objects}, with no hold and no snapshot`;
}

export function keptAdvice({ live, objects }: KeptCrd): Advice[] {
  return [
    { text: `To keep those objects, first deploy them with the annotation ${objects.keepAnnotation}.` },
    {
      text: 'To let them go, first drop them in a change that keeps the CRD. To take a copy',
      command: command('crd-keeper', 'backup', live.metadata.name, '--to', './backup'),
    },
  ];
}
