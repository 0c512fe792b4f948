import { servedVersions, storageVersion } from '../kube/crd.ts';
import { memoize } from '../kube/json.ts';
import { APPROVAL_ANNOTATION } from '../kube/names.ts';
import { helmOwner } from '../kube/ownership.ts';
import { command, oneLine } from '../kube/text.ts';
import type { Crd } from '../kube/types.ts';
import type { ApprovalState } from './approval.ts';
import type { Decision } from './decide.ts';
import type { Ruling } from './rulings.ts';

/** A remark, or the purpose of a command. */
export interface Advice {
  text: string;
  command?: string;
}

/** What is known about a denial beyond its decision. */
export interface Context {
  ownersGone?: boolean;
}

type Adviser = (crd: Crd, ruling: Ruling, decision: Decision) => Advice[];

const backup: Adviser = ({ metadata }) => [
  { text: 'To keep a copy', command: command('crd-keeper', 'backup', metadata.name, '--to', './backup') },
];
const migrate: Adviser = ({ metadata }) => [
  { text: 'To move the objects off that version first', command: command('crd-keeper', 'migrate', metadata.name) },
];
const repair: Adviser = ({ metadata }, { samples: [sample] }) => {
  const [name, namespace] = sample?.split('/').reverse() ?? [];
  const edit = name && command('kubectl', 'edit', `${metadata.name}/${name}`, ...(namespace ? ['-n', namespace] : []));
  return [edit ? { text: 'To fix the objects first', command: edit } : { text: 'Fix the objects first.' }];
};

const ADVISERS: Partial<Record<Ruling['rule'], Adviser>> = {
  'objects-deleted': (crd, ruling, decision) => (ruling.count === 0 ? [] : backup(crd, ruling, decision)),
  'cleanup-skipped': ({ metadata }) => {
    const columns = 'custom-columns=NAMESPACE:.metadata.namespace,NAME:.metadata.name,FINALIZERS:.metadata.finalizers';
    return [{ text: 'To see what holds them', command: command('kubectl', 'get', metadata.name, '-A', '-o', columns) }];
  },
  'served-version-dropped': () => [
    { text: 'Keep the version served, with "deprecated: true", until its clients have moved.' },
  ],
  'fields-pruned': backup,
  'minor-fields-pruned': backup,
  'objects-stuck': repair,
  'objects-invalid': repair,
  'apply-broken': migrate,
  'objects-unmigrated': migrate,
  'stored-version-removed': (crd, ...rest) => [
    { text: 'Go through a release that keeps that version, and stores another.' },
    ...migrate(crd, ...rest),
  ],
  'check-incomplete': incomplete,
};

/** The safe ways forward from a denial. `approvalAdvice` gives the other one. */
export const advice = memoize((decision: Decision): Advice[] => {
  const { change, rulings } = decision;
  const denials = rulings.filter(({ action }) => action === 'deny');
  const all = denials.flatMap((ruling) => ADVISERS[ruling.rule]?.(change.before, ruling, decision) ?? []);
  const distinct = all.filter(({ text }, index) => all.findIndex((other) => other.text === text) === index);
  return [...distinct, ...(change.type === 'delete' ? helmAdvice(change.before) : [])];
});

const UNUSABLE: Partial<Record<ApprovalState, string>> = {
  expired: 'The approval on this CRD has expired.',
  'too-long': 'The approval on this CRD expires later than approvals.maxAge allows.',
  'other-change': 'The approval on this CRD is for another change.',
};

/** Ends with the command that approves the change. */
export function approvalAdvice({ change, approval }: Decision, { ownersGone }: Context): Advice[] {
  if (!approval) return [];
  const { users = [], groups = [] } = approval.approvers;
  const approvers = oneLine([...users, ...groups.map((group) => `group ${group}`)].join(', '));
  const remarks = [
    UNUSABLE[approval.state],
    ownersGone && 'Its owner is gone: the garbage collector will delete it as soon as it is approved.',
    approvers && `Only these may approve: ${approvers}.`,
  ];
  const annotation = `${APPROVAL_ANNOTATION}=${approval.token}`;
  const annotate = command('kubectl', 'annotate', 'crd', change.before.metadata.name, '--overwrite', annotation);
  return [...remarks.flatMap((text) => (text ? { text } : [])), { text: 'To go ahead', command: annotate }];
}

function incomplete(crd: Crd, _: Ruling, { change, report }: Decision): Advice[] {
  if (report.gap?.running) return [];
  const { name } = crd.metadata;
  if (servedVersions(crd).length === 0) {
    const index = crd.spec.versions.findIndex((version) => version.name === storageVersion(crd));
    const patch = JSON.stringify([{ op: 'replace', path: `/spec/versions/${index}/served`, value: true }]);
    const serve = command('kubectl', 'patch', 'crd', name, '--type=json', '-p', patch);
    return [{ text: 'To serve a version again', command: serve }];
  }
  return change.type === 'delete'
    ? [{ text: 'To check with your own credentials', command: command('crd-keeper', 'check', '--delete', name) }]
    : [{ text: 'To check with your own credentials, give the new CRD to "crd-keeper check -f".' }];
}

function helmAdvice({ metadata }: Crd): Advice[] {
  const release = helmOwner(metadata);
  if (!release) return [];
  const target = command(release.name, '-n', release.namespace);
  // Without a revision, Helm would go back to the one before. No double quotes: Helm escapes them in a warning.
  const revision = `$(helm get all ${target} --template '{{.Release.Version}}')`;
  return [
    {
      text: oneLine(
        `Helm release ${release.namespace}/${release.name} owns this CRD. An uninstall still deletes the objects that the release itself holds.`,
      ),
    },
    { text: 'To let the uninstall finish and keep the CRD', command: `crd-keeper helm keep ${target}` },
    { text: 'To undo a failed uninstall', command: `helm rollback ${target} ${revision}` },
  ];
}
