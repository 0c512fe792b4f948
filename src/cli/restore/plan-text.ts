import { countOf } from '../../kube/text.ts';
import { kindsText, sumDependents, unlistedSentences } from '../../recovery/dependents.ts';
import type { Loss } from '../../recovery/loss.ts';
import {
  type LossPlan,
  mayLiftTransitionRules,
  mayLiftValidations,
  type RecoveryOptions,
} from '../../recovery/plan.ts';
import { countIn } from '../../recovery/restore/plan-objects.ts';
import { count, type Line, noteLines, table } from '../shared/output.ts';

const STOP_CONTROLLER =
  'Stop the controller of the Terminating objects first: while it runs it acts on the delete, and may destroy what they manage.';

const LIFTS_VALIDATIONS =
  "If an object already fails its own schema, that schema's validations are lifted for a moment, for every client.";
const LIFTS_RULES =
  'If a rule that uses oldSelf refuses a value, such rules are lifted for a moment, for every client.';

const OBJECTS_LISTED = 20;

export interface PlanWording<L extends Loss> {
  /** Where a loss's copy comes from. */
  title(loss: L): string;
  /** For a command that lets the user choose among the objects. */
  listsObjects?: boolean;
}

/** One loss gets a line for each step, and several get a line each. */
export function planLines(
  plans: LossPlan[],
  { folder, title, listsObjects }: RecoveryOptions & PlanWording<Loss>,
): Line[] {
  const detached = sumDependents(plans.flatMap(({ dependents }) => dependents ?? []));
  const detaching = detached.total > 0 ? `, detach ${kindsText(detached)}` : '';
  const releasing: Line[] = [
    `To release what is Terminating: save it to ${folder}${detaching}, and remove its finalizers.`,
    ...noteLines(unlistedSentences(detached.unlisted)),
    { text: STOP_CONTROLLER, tone: 'warning' },
  ];
  const warnings = plans.flatMap(({ rollback }) => rollback?.warnings ?? []);
  const after = [
    ...(listsObjects ? objectLines(plans) : []),
    ...noteLines(warnings.map((warning) => `with the old schema, ${warning}`)),
    ...(plans.some(mayLiftValidations) ? [LIFTS_VALIDATIONS] : []),
    ...(plans.some(mayLiftTransitionRules) ? [LIFTS_RULES] : []),
    ...(plans.some(({ stuck }) => stuck) ? releasing : []),
  ];
  const [only] = plans;
  if (only && plans.length === 1) {
    return [`${only.loss.crd}: ${title(only.loss)}. The plan:`, ...stepsOf(only).map((step) => `  ${step}`), ...after];
  }
  const rows = plans.map((plan) => [
    `  ${plan.loss.crd}`,
    stepsOf(plan).join('; '),
    plan.refusal ? '' : `(${title(plan.loss)})`,
  ]);
  return [`The plan for ${count(new Set(plans.map(({ loss }) => loss.crd)).size, 'CRD')}:`, ...table(rows), ...after];
}

function objectLines(plans: LossPlan[]): string[] {
  const names = plans.flatMap(({ saved, objects }) =>
    [...(objects?.states ?? [])].flatMap(([name, state]) =>
      state === 'missing' || state === 'recreated' ? [`${saved?.spec.names.kind} ${name}`] : [],
    ),
  );
  if (names.length === 0) return [];
  const more = names.length > OBJECTS_LISTED ? [`and ${names.length - OBJECTS_LISTED} more`] : [];
  return [
    'The objects, among which -n and --name choose:',
    ...[...names.sort().slice(0, OBJECTS_LISTED), ...more].map((name) => `  ${name}`),
  ];
}

function stepsOf({ saved, live, going, stuck, objects, harm, rollback }: LossPlan): string[] {
  if (!saved) return ['nothing can be done'];
  const [missing, recreated] = [countIn(objects, 'missing'), countIn(objects, 'recreated')];
  const wider = rollback?.widened ? ', keeping the newer fields too, because objects now use them' : '';
  const values = harm?.paths.join(', ') || 'the lost values';
  const steps = [
    stuck && `release ${going ? 'the CRD and ' : ''}${countOf(saved, stuck.objects.length)}`,
    going && !stuck && 'wait for the CRD to go',
    !live && 'create the CRD',
    rollback && `put the old schema back${wider}`,
    harm?.trimmed.length && `list ${harm.trimmed.join(' and ')} in status.storedVersions again`,
    missing && `restore ${countOf(saved, missing)}`,
    recreated && `fill in ${countOf(saved, recreated)} with a new uid`,
    harm?.objects && `return ${values} to ${countOf(saved, harm.objects)}, keeping edits made since`,
  ].filter((step) => typeof step === 'string');
  return steps.length > 0 ? steps : ['check the objects and their links'];
}
