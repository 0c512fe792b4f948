import { connect } from '../../client/api.ts';
import { type Hold, keepsDependents } from '../../recovery/holds/format.ts';
import { listHolds, releaseHolds } from '../../recovery/holds/holds.ts';
import { installNamespace } from '../../recovery/snapshots/find.ts';
import { EXIT } from '../../util/exit.ts';
import { matches } from '../../util/patterns.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { dryRunLines, finish, type Line } from '../shared/output.ts';

export async function runRelease(patterns: string[], flags: WriteFlags & { namespace?: string }): Promise<void> {
  const api = connect(flags);
  const namespace = flags.namespace ?? (await installNamespace(api));
  const all = await listHolds(api, namespace);
  let released = all.filter(({ crd }) => matches(patterns, crd));
  // Only the release of what lost objects owned can cost data.
  const plan = released.filter(keepsDependents).flatMap(planLines);
  if (plan.length > 0) await confirm(flags, api, plan);
  const crds = released.map(({ crd }) => crd);
  if (!flags.dryRun) released = await releaseHolds(api, namespace, crds);

  const unheld = patterns.filter((pattern) => !crds.some((crd) => matches([pattern], crd)));
  const lines = [
    ...released.map(({ crd }) => `${crd}: ${flags.dryRun ? 'would be released' : 'released'}`),
    ...unheld.map((pattern) => `${pattern}: no hold in the namespace ${namespace} ("crd-keeper status" lists them)`),
    ...dryRunLines(flags),
  ];
  const data = { namespace, dryRun: Boolean(flags.dryRun), released: released.map(holdJson) };
  finish(flags, { kind: 'ReleaseResult', data, lines, exitCode: EXIT.ok });
}

export function holdJson(hold: Hold): object {
  const { crd, callers, deleting, lost } = hold;
  const dependentsUntil = keepsDependents(hold) ? (lost ?? deleting)?.until : undefined;
  return { crd, callers, dependentsUntil, recreated: Boolean(lost?.recreated) };
}

function planLines({ crd, lost }: Hold): Line[] {
  const plan = `${crd}: let the garbage collector delete the volume claims, Secrets, ConfigMaps and custom resources of its objects that have gone`;
  if (!lost?.recreated) return [plan];
  const text = `  A lost object exists again, and may be using its old volume. "crd-keeper undo ${crd}" keeps that.`;
  return [plan, { text, tone: 'warning' }];
}
