import { countOf } from '../../kube/text.ts';
import type { UndoPlan } from '../../recovery/undo/plan.ts';
import type { Undone } from '../../recovery/undo/undo.ts';
import { restoredLines } from '../restore/output.ts';
import { count, type Line, noteLines } from '../shared/output.ts';

export function planLines({ snapshot, saved, live, restore, update, rollback }: UndoPlan): Line[] {
  const { id, crd, operation, reason, user, createdAt } = snapshot;
  const steps: string[] = [];
  if (!live) steps.push('create the CRD');
  if (rollback) {
    const wider = rollback.widened ? ', keeping the newer fields too, because objects now use them' : '';
    steps.push(`put the old schema back${wider}`);
  }
  if (update?.trimmed.length) steps.push(`list ${update.trimmed.join(' and ')} in status.storedVersions again`);
  if (restore?.objects) steps.push(`restore ${countOf(saved, restore.objects)}`);
  if (update?.objects) {
    const what = update.paths.length > 0 ? update.paths.join(', ') : 'the lost values';
    steps.push(`return ${what} to ${countOf(saved, update.objects)}, keeping edits made since`);
  }
  if (steps.length === 0) steps.push('check the objects against the snapshot, and finish whatever an earlier run left');
  return [
    `${crd}: snapshot ${id}, saved at ${createdAt} for the ${reason} ${operation} by ${user}. The plan:`,
    ...steps.map((step) => `  ${step}`),
    ...noteLines(rollback?.warnings.map((warning) => `with the old schema, ${warning}`) ?? []),
  ];
}

export function planJson({ live, restore, update, rollback }: UndoPlan): object {
  return {
    createCrd: !live,
    restoreObjects: restore?.objects ?? 0,
    schema: rollback ? { widened: rollback.widened, warnings: rollback.warnings } : undefined,
    storedVersions: update?.trimmed ?? [],
    returnValues: { objects: update?.objects ?? 0, paths: update?.paths ?? [] },
  };
}

export function undoneLines(plan: UndoPlan, { restored, values }: Undone, flags: { dryRun?: boolean }): Line[] {
  const { crd } = plan.snapshot;
  const lines: Line[] = [];
  if (plan.rollback && !flags.dryRun) {
    lines.push(
      `${crd}: the old schema is back`,
      ...noteLines(['if Helm or a GitOps tool applies this CRD, take the change back there too']),
    );
  }
  if (restored) lines.push(...restoredLines(restored, flags));
  if (restored?.restored) {
    lines.push(...noteLines(['no snapshot holds what these objects owned, such as Secrets and volumes']));
  }
  if (values) {
    const { written, intact, failures, notes } = values;
    lines.push(
      `${crd}: values returned to ${count(written, 'object')}, ${intact} still had theirs, ${failures.length} failed`,
      ...failures.map(({ object, cause }): Line => ({ text: `failed ${object}: ${cause}`, tone: 'bad' })),
      ...noteLines(notes),
    );
  }
  return restored ? lines : [...lines, ...noteLines(plan.copy.notes)];
}
